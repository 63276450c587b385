//! Scene files
//!
//! Loading gives a world its initial state, from a world file, a dump, glTF 2.0, OBJ, 3DS or VRML97:
//! see docs/scenes.md. Peers that load one file get one scene, and loading it again undoes no edit
//! or deletion. A library that was built without the `scenes` feature has none of this chapter.

use alloc::boxed::Box;
use alloc::ffi::CString;
use alloc::string::String;
use core::cell::RefCell;
use core::mem::{MaybeUninit, offset_of};
use core::time::Duration;

use dive_scenes::{Error, ErrorKind, Limits, Scene};
use libc::{c_char, size_t};

use crate::boundary::{Growable, give, offer, required, string};
use crate::config::chosen;
use crate::failure::{Failure, Outcome, guard};
use crate::id::dive_id;
use crate::peer::{dive_peer, edit, read};
use crate::result::*;

/// A file that has been read and checked, and can be loaded into any number of worlds.
pub struct dive_scene(Scene);

/// How much a scene may take, with the files that it refers to. Growable. Zero is the default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_scene_limits {
    /// The most bytes that are read, and the most that they may unpack to: 256 MiB.
    pub bytes: u64,
    /// How long downloading may last: a minute.
    pub time: u64,
}

// SAFETY: it holds only integers.
unsafe impl Growable for dive_scene_limits {
    const FIRST_SIZE: usize = offset_of!(Self, time) + size_of::<u64>();
}

std::thread_local! {
    static WARNINGS: RefCell<CString> = RefCell::default();
}

fn keep(warnings: &[String]) {
    let text: String = warnings.iter().flat_map(|warning| [warning, "\n"]).collect();
    let _ = WARNINGS.try_with(|kept| kept.replace(CString::new(text).unwrap_or_default()));
}

fn open(location: &str, limits: Limits) -> Outcome<Scene> {
    Ok(Scene::open(location, limits).inspect(|scene| keep(scene.warnings()))?)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let result = match error.kind() {
            ErrorKind::World(refusal) => return refusal.into(),
            ErrorKind::File => DIVE_ERROR_SCENE_FILE,
            ErrorKind::Outside => DIVE_ERROR_SCENE_OUTSIDE,
            ErrorKind::TimedOut => DIVE_ERROR_SCENE_TIMED_OUT,
            ErrorKind::TooLarge => DIVE_ERROR_SCENE_TOO_LARGE,
            ErrorKind::Occupied => DIVE_ERROR_SCENE_OCCUPIED,
            _ => DIVE_ERROR_SCENE_INVALID,
        };
        Self::because(result, error)
    }
}

/// Reads a file, or a `file`, `http` or `https` URL, and loads it under the entity at `path`, which
/// is made if need be: "/" is the root. The peer is not polled meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_load(
    peer: Option<&mut dive_peer>,
    location: *const c_char,
    path: *const c_char,
) -> dive_result {
    edit(peer, |editor| {
        let (location, path) = (string(location)?, string(path)?);
        Ok(open(location, Limits::default())?.load(editor, path).map(drop)?)
    })
}

/// The reading half of `dive_load`, which needs no peer and so can run on any thread. `limits` may
/// be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_scene_open(
    location: *const c_char,
    limits: *const dive_scene_limits,
    limits_size: size_t,
    scene: Option<&mut MaybeUninit<*mut dive_scene>>,
) -> dive_result {
    guard(|| {
        give(scene, || {
            let theirs = dive_scene_limits::load(limits, limits_size)?;
            let mut limits = Limits::default();
            limits.bytes = chosen(theirs.bytes).unwrap_or(limits.bytes);
            limits.time = chosen(theirs.time).map_or(limits.time, Duration::from_micros);
            Ok(Box::into_raw(Box::new(dive_scene(open(string(location)?, limits)?))))
        })
    })
}

/// The loading half of `dive_load`. `added` gets how many entities it made, `skipped` how many it
/// left out as destroyed or moved, and `stale` how many values stay as an earlier load made them,
/// although the scene differs. Any may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_scene_load(
    scene: Option<&dive_scene>,
    peer: Option<&mut dive_peer>,
    path: *const c_char,
    added: Option<&mut MaybeUninit<size_t>>,
    skipped: Option<&mut MaybeUninit<size_t>>,
    stale: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    edit(peer, |editor| {
        let loaded = required(scene)?.0.load(editor, string(path)?)?;
        offer(added, loaded.added);
        offer(skipped, loaded.skipped);
        offer(stale, loaded.stale);
        Ok(())
    })
}

/// Frees a scene. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_scene_free(scene: *mut dive_scene) {
    if !scene.is_null() {
        drop(Box::from_raw(scene));
    }
}

/// Writes what is under `top` as glTF, if `file` ends in .glb or .gltf, or else as a world file.
/// The file is replaced at once, or not at all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_export(
    peer: Option<&dive_peer>,
    top: dive_id,
    file: *const c_char,
) -> dive_result {
    read(peer, |peer| {
        keep(&dive_scenes::export(peer.world(), top.into(), string(file)?.as_ref())?);
        Ok(())
    })
}

/// What was missing from the scene that this thread last read or exported: lines that each end in a
/// newline, or "". It is never NULL, and lasts until the thread reads or exports another.
#[unsafe(no_mangle)]
pub extern "C" fn dive_last_warnings() -> *const c_char {
    WARNINGS.try_with(|kept| kept.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
