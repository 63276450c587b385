//! Files that only this user can read. On Windows they have their directory's permissions.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

/// Makes a directory and any above it. One that exists is left as it is.
pub(crate) fn make_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options for writing.
pub(crate) fn file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Makes a file whole or not at all, and fails if there is one already.
pub(crate) fn create(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    Ok(draft(path, write)?.persist_noclobber(path).map(drop)?)
}

/// Puts a whole file in the place of another, so that a crash leaves one or the other.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    draft(path, write)?.persist(path)?;
    path.parent().map_or(Ok(()), sync_directory)
}

/// A temporary file beside `path`, on disk. `tempfile` could name it, but asks for the thread's
/// handle to do so, which on a C program's main thread is never freed.
fn draft(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let path = path.with_file_name(format!(".draft.{:016x}", getrandom::u64()?));
    let opened = file().create_new(true).open(&path)?;
    let mut draft = NamedTempFile::from_parts(opened, TempPath::try_from_path(path)?);
    write(draft.as_file_mut())?;
    draft.as_file().sync_all().map(|()| draft)
}

/// Puts a directory's names on disk. Windows has no such call.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}

/// Takes away whatever others may do with a file.
#[cfg(feature = "store")]
#[cfg_attr(not(unix), expect(unused_variables))]
pub(crate) fn restrict(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = path.metadata()?.permissions().mode();
        if mode & 0o077 != 0 {
            // A file system without modes refuses, and so does another user's file.
            let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700));
        }
    }
    Ok(())
}
