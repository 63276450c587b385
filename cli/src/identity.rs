//! The user's identity, which only commands that do what the user types are given. One that acts
//! on what the network says could be made to sign it.

use std::io::Write;

use anyhow::Result;
use dive_std::{Host, has_identity, load_identity};

use crate::output::{self, json_line, note};

/// `dive identity`.
pub(crate) fn print(json: bool) -> Result<()> {
    let (identity, mut out) = (load_identity()?.identity().to_string(), output::stdout());
    if json {
        json_line(&mut out, &identity)?
    } else {
        writeln!(out, "{identity}")?
    }
    Ok(out.flush()?)
}

/// Has a peer act for the user, and makes the user's key if there is none.
pub(crate) fn assume(host: &mut Host) -> Result<()> {
    if host.peer().identity().is_none() {
        host.set_identity(load_identity()?);
    }
    Ok(())
}

/// The same if the user has a key. One that cannot be read stops only what needs it.
pub(crate) fn assume_any(host: &mut Host) {
    if let Some(Err(error)) = has_identity().then(|| assume(host)) {
        note(format_args!("dive: {error:#}"));
    }
}
