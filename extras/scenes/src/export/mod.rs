//! A world, or a part of one, as a file.

mod document;
mod fields;
mod geometry;
mod materials;
mod meshes;
mod motion;
mod nodes;
mod shapes;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use dive_core::{EntityId, World};
use tempfile::{NamedTempFile, TempPath};

use crate::error::{Error, ErrorKind, Result, Warnings};
use crate::world_file;

/// What a scene can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Binary glTF: what can be drawn.
    Glb,
    /// The same as JSON, with its data within it.
    Gltf,
    /// A world file: every lasting entity, exactly.
    World,
}

impl Format {
    /// The format that a file's extension names. Any but another format's means a world file.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = extension_of(path);
        match &*extension {
            "glb" => Ok(Self::Glb),
            "gltf" => Ok(Self::Gltf),
            "json" | "jsonl" | "obj" | "3ds" | "wrl" | "wrz" | "vrml" | "x3d" | "fbx" | "stl"
            | "ply" | "dae" | "usd" | "usdz" | "csv" | "tsv" | "tum" | "bvh" => {
                Err(Error::invalid(format_args!(
                    "cannot export as .{extension}, only as .glb, .gltf or a world file (.toml)"
                )))
            }
            _ => Ok(Self::World),
        }
    }
}

fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The content of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded {
    /// All of it.
    pub bytes: Vec<u8>,
    /// What it could not hold, a line each.
    pub warnings: Vec<String>,
}

/// Encodes what is under `top`, as seen from there.
pub fn encode(world: &World, top: EntityId, format: Format) -> Result<Encoded> {
    let missing = dive_core::Error::NoSuchEntity;
    let top = world.entity(top).ok_or_else(|| Error::new(ErrorKind::World(missing), missing))?;
    let warnings = Warnings::default();
    for stub in top.subtree().filter(|entity| entity.is_stub()) {
        warnings.about(stub, "its group is not joined, so what is under it is left out");
    }
    let bytes = match format {
        Format::World => world_file::write(top, &warnings)?.into_bytes(),
        Format::Glb => nodes::document(world, top, &warnings).into_glb()?,
        Format::Gltf => nodes::document(world, top, &warnings).into_gltf(),
    };
    Ok(Encoded { bytes, warnings: warnings.into_lines() })
}

/// Writes what is under `top` in the [format](Format::of) that `path` names, and returns the
/// warnings. A `.toml`, `.glb` or `.gltf` file is replaced at once, or not at all, and no other is.
pub fn export(world: &World, top: EntityId, path: &Path) -> Result<Vec<String>> {
    let is_scene = matches!(&*extension_of(path), "toml" | "glb" | "gltf");
    if !is_scene && path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
        let why = format_args!("{} exists, and is no .toml, .glb or .gltf file", path.display());
        return Err(Error::new(ErrorKind::File, why));
    }
    let Encoded { bytes, warnings } = encode(world, top, Format::of(path)?)?;
    replace(path, &bytes).map(|()| warnings).map_err(|error| {
        Error::new(ErrorKind::File, error).within(format_args!("cannot write {}", path.display()))
    })
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A pipe or a device is to be written to, and a link to be followed, and neither replaced.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // Opened here, it gets the permissions of any new file. `tempfile` could name it, but keeps the
    // handle of a C program's main thread for ever.
    let draft = path.with_file_name(format!(".dive{:016x}", getrandom::u64()?));
    let mut file =
        NamedTempFile::from_parts(fs::File::create_new(&draft)?, TempPath::try_from_path(draft)?);
    old.iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}
