//! The viewer's files. They are read once, so no request ever names a path on disk.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
const INDEX: &str = "index.html";
const MEDIA_TYPES: [(&str, &str); 5] = [
    ("html", "text/html; charset=utf-8"),
    ("css", "text/css; charset=utf-8"),
    ("js", "text/javascript; charset=utf-8"),
    ("svg", "image/svg+xml"),
    ("wasm", "application/wasm"),
];

/// A build of the viewer.
pub struct Files(BTreeMap<String, (&'static str, Vec<u8>)>);

impl Files {
    /// The build in the folder that `DIVE_VIEWER` names, or else in `dive/viewer` among the user's
    /// data, where `node viewer/build.js install` puts it.
    pub fn installed() -> Result<Self, Error> {
        let named = env::var_os("DIVE_VIEWER").filter(|name| !name.is_empty()).map(PathBuf::from);
        let usual = || Some(dirs::data_dir()?.join("dive").join("viewer"));
        Self::read(&named.or_else(usual).ok_or_else(|| Error::NotInstalled("~".into()))?)
    }

    /// The build in a folder, which must be of this crate's version.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let failed = |path: &Path, cause| Error::File { path: path.into(), cause };
        let path = folder.join("version");
        let version = fs::read_to_string(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => Error::NotInstalled(folder.into()),
            _ => failed(&path, cause),
        })?;
        if version.trim() != VERSION {
            let version = version.trim().into();
            return Err(Error::OtherVersion { folder: folder.into(), version });
        }
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder).map_err(|cause| failed(folder, cause))? {
            let entry = entry.map_err(|cause| failed(folder, cause))?;
            let path = entry.path();
            let kind = MEDIA_TYPES.iter().find(|(end, _)| path.extension() == Some(end.as_ref()));
            if let (Some((_, media_type)), Ok(name)) = (kind, entry.file_name().into_string()) {
                let bytes = fs::read(&path).map_err(|cause| failed(&path, cause))?;
                files.insert(name, (*media_type, bytes));
            }
        }
        Ok(Self(files))
    }

    /// A file's media type and bytes.
    pub(crate) fn get(&self, name: &str) -> Option<(&'static str, &[u8])> {
        let (media_type, bytes) = self.0.get(if name.is_empty() { INDEX } else { name })?;
        Some((media_type, bytes))
    }
}

/// Cargo keeps the source that it installed from. A package has none of the viewer's.
pub(crate) fn how_to_install() -> String {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    let script = source.map(|source| source.join("viewer").join("build.js"));
    let (place, script) = match script.filter(|script| script.is_file()) {
        Some(script) => (String::new(), format!("{script:?}")),
        None => (format!(" in a checkout of libdive {VERSION}"), "viewer/build.js".into()),
    };
    format!(
        "run `rustup target add wasm32-unknown-unknown && node {script} install`{place}, with \
         Node 20.19 or later, or name the folder of a build in DIVE_VIEWER"
    )
}
