//! The name server and its clients, on real sockets.

mod announcement;
mod lookup;
mod server;
mod station;

pub use announcement::Announcement;
pub(crate) use lookup::locate;
pub use lookup::{find_world, list_worlds};
pub use server::{NameHost, load_entries};
