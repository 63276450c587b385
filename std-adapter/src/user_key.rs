//! The secret from which one user's world keys and tokens derive.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use dive_core::{MasterToken, Ticket, WorldKey};
use hkdf::Hkdf;
use sha2::Sha256;

use crate::bounded::read_secret;
use crate::key_changes::Change;
use crate::{Error, private};

const FILE_NAME: &str = "user.key";
/// A last line of that file, so that a copy of it alone cannot bring void keys back.
const HAS_CHANGES: &str = "needs changed-keys";

/// These keep apart what is derived from the same secret.
const WORLD_KEY_SALT: &[u8] = b"dive world key 1";
const MASTER_TOKEN_SALT: &[u8] = b"dive master token 1";
const CHANGED_KEY_SALT: &[u8] = b"dive changed key 1";
/// A proxy would derive the old token too from the user's master token.
const CHANGED_TOKEN_SALT: &[u8] = b"dive changed token 1";

/// One user's secret. Programs that share it meet in sealed worlds by name alone.
#[derive(Clone)]
pub struct UserKey {
    secret: [u8; 32],
    pub(crate) changes: Vec<Change>,
}

impl UserKey {
    /// Reads this user's key, making it at first use.
    pub fn load() -> Result<Self, Error> {
        Self::load_from(&Self::directory()?)
    }

    /// Reads the key in `directory`, making it at first use. An existing file is never replaced.
    pub fn load_from(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(FILE_NAME);
        let key = load_secret(directory, &path, ["make the user key", "read the user key"])?;
        let (secret, has_changes) = key.ok_or(Error::CorruptUserKey(path))?;
        Ok(Self { secret, changes: Change::read_all(directory, has_changes)? })
    }

    /// Notes in the key's file that there is now a record of changes.
    pub(crate) fn note_changes(directory: &Path) -> io::Result<()> {
        let path = directory.join(FILE_NAME);
        if read_secret(&path)?.trim_ascii().ends_with(HAS_CHANGES.as_bytes()) {
            return Ok(());
        }
        let mut file = File::options().append(true).open(path)?;
        file.write_all(format!("\n{HAS_CHANGES}\n").as_bytes()).and_then(|()| file.sync_all())
    }

    /// Where the key lives: `dive` under `$XDG_CONFIG_HOME`, or else under the platform's
    /// directory for configuration.
    pub fn directory() -> Result<PathBuf, Error> {
        let base = env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
            .or_else(dirs::config_dir);
        Ok(base.ok_or(Error::NoConfigDirectory)?.join("dive"))
    }

    /// What a proxy needs to admit this user's worlds. It reveals nothing about their keys.
    pub fn master_token(&self) -> MasterToken {
        MasterToken::from_bytes(self.derive(MASTER_TOKEN_SALT, ""))
    }

    /// The ticket of this user's sealed world called `name`, with its token. It reveals nothing
    /// about any other.
    pub fn ticket(&self, name: &str) -> Result<Ticket, Error> {
        let first = Ticket::sealed(name, self.first_key(name))?;
        let changed = self.derive_changed(CHANGED_KEY_SALT, name).map(WorldKey::from_bytes);
        let key = changed.unwrap_or_else(|| self.first_key(name));
        Ok(self.add_token(Ticket::sealed(name, key)?.with_id_of(&first)))
    }

    fn first_key(&self, name: &str) -> WorldKey {
        WorldKey::from_bytes(self.derive(WORLD_KEY_SALT, name))
    }

    pub(crate) fn add_token(&self, ticket: Ticket) -> Ticket {
        let changed =
            self.derive_changed(CHANGED_TOKEN_SALT, ticket.name()).map(MasterToken::from_bytes);
        ticket.with_token_of(changed.unwrap_or_else(|| self.master_token()))
    }

    /// From the last change of the world called `name`, if it has had any.
    fn derive_changed(&self, purpose: &[u8], name: &str) -> Option<[u8; 16]> {
        let change = self.changes.iter().rfind(|change| change.world == name)?;
        Some(self.derive(&[purpose, &change.salt].concat(), name))
    }

    fn derive(&self, salt: &[u8], name: &str) -> [u8; 16] {
        let mut derived = [0; 16];
        Hkdf::<Sha256>::new(Some(salt), &self.secret)
            .expand(name.as_bytes(), &mut derived)
            .expect("HKDF-SHA256 can give 16 bytes");
        derived
    }
}

impl fmt::Debug for UserKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UserKey(..)")
    }
}

/// Reads the 32 bytes in a key's file, making that if there is none, and whether [`HAS_CHANGES`]
/// follows them. `None` means that it holds something else.
pub(crate) fn load_secret(
    directory: &Path,
    path: &Path,
    [making, reading]: [&'static str; 2],
) -> Result<Option<([u8; 32], bool)>, Error> {
    let text = match read_secret(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create(directory, path).map_err(Error::file(making, path))?;
            read_secret(path)
        }
        other => other,
    };
    let (text, mut key) = (text.map_err(Error::file(reading, path))?, [0; 32]);
    let before_note = text.trim_ascii().strip_suffix(HAS_CHANGES.as_bytes());
    let digits = before_note.unwrap_or(&text).trim_ascii();
    // The decoder's own message would quote part of the file.
    Ok(hex::decode_to_slice(digits, &mut key).ok().map(|()| (key, before_note.is_some())))
}

/// Puts a new key at `path`, whole or not at all, unless another process gets there first.
fn create(directory: &Path, path: &Path) -> io::Result<()> {
    private::make_directory(directory)?;

    let mut key = [0; 32];
    getrandom::fill(&mut key)?;
    match private::create(path, |file| writeln!(file, "{}", hex::encode(key))) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
