//! What the fuzz targets do with their input. A broken promise is a panic.

mod backbone;
mod edit;
mod firmware;
mod forgery;
mod heard;
mod inquiry;
mod line;
mod loner;
mod message;
mod motion;
mod pages;
mod parcel;
mod post;
mod private;
mod records;
mod round_trip;
mod sample;
mod scene;
mod script;
mod sound;
mod subject;
mod text;
mod tracking;
mod view;
mod words;

// Where the borrowed files look for each other.
use private::{http, values};

pub use backbone::Backbone;
pub use firmware::Firmware;
pub use forgery::Forgery;
pub use inquiry::Inquiry;
pub use line::Line;
pub use motion::read_motion;
pub use pages::Damage;
pub use round_trip::round_trip;
pub use sample::Edited;
pub use scene::read_scene;
pub use script::Script;
pub use sound::Concert;
pub use text::read_text;
