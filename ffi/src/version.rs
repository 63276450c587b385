//! The version

use core::ffi::c_char;

/// The version of the library that is running, such as "0.1.0". It lasts for ever. `DIVE_VERSION`
/// is that of the header.
#[unsafe(no_mangle)]
pub extern "C" fn dive_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
