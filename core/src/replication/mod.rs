//! Keeping replicas alike: what to send, what to repair, and how to catch up.
//!
//! There are two layers. Numbered updates and their [`repair`] are fast, but see only what live
//! senders have lately sent. The [`backstop`] compares whole replicas, and heals everything else.

mod apply;
mod backstop;
mod catch_up;
mod donor;
mod flush;
mod membership;
mod outbox;
mod pull;
pub(crate) mod repair;

pub use catch_up::Status;
pub use flush::FlushStatus;
pub(crate) use membership::{Membership, Replica};
pub(crate) use outbox::Outbox;
