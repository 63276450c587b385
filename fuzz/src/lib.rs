//! What the fuzz targets do with their input. A broken promise is a panic.

mod backbone;
mod edit;
mod firmware;
mod heard;
mod inquiry;
mod line;
mod message;
mod parcel;
mod post;
mod records;
mod round_trip;
mod scene;
mod script;
mod subject;
mod tracking;
mod view;
mod words;

pub use backbone::Backbone;
pub use firmware::Firmware;
pub use inquiry::Inquiry;
pub use line::Line;
pub use round_trip::round_trip;
pub use scene::read_scene;
pub use script::Script;
