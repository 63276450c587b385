//! Files that the tests write, and servers that they start on 127.0.0.1, into worlds with no network.

mod animations;
mod export;
mod gltf;
mod links;
mod models;
mod reach;
mod world_files;

use std::fs;
use std::path::PathBuf;

use dive_core::{Config, Editor, Entity, EntityId, Instant, Peer, Seed, Ticket, Value};
use dive_scenes::{Error, ErrorKind, Format, Limits, Scene, encode};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

const ROOM: &str = include_str!("../../samples/room.toml");
const EVERYTHING: &str = include_str!("../../samples/everything.gltf");

struct Place(Peer);

impl Place {
    fn new() -> Self {
        let (ticket, seed) =
            (Ticket::open("test").unwrap(), Seed::from_device(b"test", 1).unwrap());
        Self(Peer::new(Config::new(ticket), seed, Instant::ZERO).unwrap())
    }

    fn of(scene: &Scene) -> Self {
        let mut place = Self::new();
        scene.load(&mut place.edit(), "/").unwrap();
        place
    }

    #[track_caller]
    fn with(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::of(&Scene::parse(name, bytes.into()).unwrap())
    }

    fn edit(&mut self) -> Editor<'_> {
        self.0.edit(Instant::ZERO)
    }

    #[track_caller]
    fn at(&self, path: &str) -> Entity<'_> {
        self.0.world().find(path).unwrap_or_else(|| panic!("no {path}"))
    }

    #[track_caller]
    fn get(&self, path: &str, key: &str) -> Value {
        self.at(path).property(key).unwrap_or_else(|| panic!("no {key} at {path}"))
    }

    fn json(&self, path: &str, key: &str) -> Json {
        json!(dive_scenes::json::ValueJson(&self.get(path, key)))
    }

    fn reference(&self, path: &str) -> Value {
        Value::reference(self.at(path).id())
    }

    fn names(&self, path: &str) -> Vec<&str> {
        self.at(path).children().map(Entity::name).collect()
    }

    fn export(&self, format: Format) -> dive_scenes::Encoded {
        encode(self.0.world(), EntityId::ROOT, format).unwrap()
    }
}

/// A temporary folder with these files in it.
fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn open(location: impl Into<PathBuf>) -> Result<Scene, Error> {
    Scene::open(location.into(), Limits::default())
}

#[track_caller]
fn assert_refused(outcome: Result<Scene, Error>, kind: ErrorKind, cause: &str) {
    let Err(error) = outcome else { panic!("accepted, and not refused for {cause}") };
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?} is not {cause}");
}

/// The numbers of an array of floats.
fn floats(array: &Value) -> Vec<f32> {
    let Value::Map(array) = array else { panic!("{array:?}") };
    let (Value::Bytes(data), true) = (&array["data"], array["type"] == "f32".into()) else {
        panic!("{array:?}");
    };
    data.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}
