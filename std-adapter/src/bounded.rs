//! Reading a whole file, unless it is too large to be the right one.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// More than a key or a ticket can need, and little enough to refuse a wrong file quickly.
const MAX_SECRET_FILE: u64 = 4096;

/// Reads a file that should hold one short line.
pub(crate) fn read_secret(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(path, MAX_SECRET_FILE)
}

pub(crate) fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut file = File::open(path)?.take(limit + 1);
    file.read_to_end(&mut text)?;
    match file.limit() {
        0 => Err(ErrorKind::FileTooLarge.into()),
        _ => Ok(text),
    }
}
