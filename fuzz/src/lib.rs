//! What the fuzz targets do with their input. A broken promise is a panic.

mod edit;
mod heard;
mod message;
mod parcel;
mod records;
mod round_trip;
mod script;
mod subject;
mod view;
mod words;

pub use round_trip::round_trip;
pub use script::Script;
