//! The record of which of the user's worlds have had their keys changed.
//!
//! One file, beside the user key, has a line for each change. The line holds both what the new key
//! derives from and who is shut out, so nobody can know of the one without the other.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime};

use dive_core::Ticket;

use crate::Error;
use crate::bounded::read_at_most;

pub(crate) const FILE: &str = "changed-keys";
const MAX_FILE: u64 = 16 << 20;
const NOBODY: &str = "-";

/// Whom a certificate is for, as a hash of its subject. A renewed certificate has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subject(pub(crate) [u8; 16]);

/// One line of the file.
#[derive(Clone)]
pub(crate) struct Change {
    /// Random and not a count, so that losing the file never leads to a key that was used before.
    pub(crate) salt: [u8; 16],
    pub(crate) at: SystemTime,
    pub(crate) shut_out: Vec<Subject>,
    pub(crate) world: String,
}

impl Change {
    fn parse(line: &str) -> Option<Self> {
        let bytes = |digits: &str| hex::decode(digits).ok()?.try_into().ok();
        let mut fields = line.splitn(4, ' ');
        let salt = bytes(fields.next()?)?;
        let at = Duration::from_micros(fields.next()?.parse().ok()?);
        let subjects = fields.next()?.split(',').filter(|&digits| digits != NOBODY);
        let shut_out = subjects.map(|digits| bytes(digits).map(Subject)).collect::<Option<_>>()?;
        let world = Ticket::open(fields.next()?).ok()?.name().into();
        Some(Self { salt, at: SystemTime::UNIX_EPOCH.checked_add(at)?, shut_out, world })
    }

    /// Reads every change. A damaged or lost file is an error, since the old keys would come back.
    pub(crate) fn read_all(directory: &Path, is_needed: bool) -> Result<Vec<Self>, Error> {
        let path = directory.join(FILE);
        let text = match read_at_most(&path, MAX_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return if is_needed {
                    Err(Error::CorruptKeyChanges(path))
                } else {
                    Ok(Vec::new())
                };
            }
            read => read.map_err(Error::file("read the changes of keys", &path))?,
        };
        let text = str::from_utf8(&text).ok().filter(|text| text.ends_with('\n'));
        let lines = text.map(|text| text.trim_start_matches('\u{feff}').lines());
        let changes =
            lines.and_then(|all| all.filter(|l| !l.is_empty()).map(Self::parse).collect());
        changes.ok_or(Error::CorruptKeyChanges(path))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        let subjects = Vec::from_iter(self.shut_out.iter().map(|subject| hex::encode(subject.0)));
        let subjects = if subjects.is_empty() { NOBODY.into() } else { subjects.join(",") };
        writeln!(f, "{} {micros} {subjects} {}", hex::encode(self.salt), self.world)
    }
}
