//! Scene files. Whatever is accepted must load, and export as files that are accepted in turn.

use std::fs;

use dive_core::{EntityId, Instant, Peer};
use dive_scenes::{Error, ErrorKind, Format, Limits, Scene, encode};

use crate::loner::loner;
use crate::sample::{Edited, accepted};

const GLTF: &[u8] = include_bytes!("../../extras/scenes/samples/everything.gltf");
const WORLD: &[u8] = include_bytes!("../../extras/scenes/samples/room.toml");
const DUMP: &[u8] = br#"{"path":"/a/b","id":"884a1fef386a26fa00000000","types":["a3dl:object3D.box"],"order":5}
{"path":"/a","group":"g","bounds":[0,0,0,1,1,1],"props":{"k":[{"ref":"884a1fef386a26fa00000000"}]}}"#;
const VRML: &[u8] = b"#VRML V2.0 utf8\nEXTERNPROTO P [] \"p.wrl#P\" Inline { url [\"a\" \"b\"] }";
const STUDIO: &[u8] =
    b"MM\x20\0\0\0==\x1a\0\0\0\xff\xaf\x14\0\0\0\0\xa2\x0e\0\0\0\0\xa3\x08\0\0\0a\0";

/// Reads one of the samples, edited.
pub fn read_scene(input: &Edited) {
    let samples = [
        ("a.gltf", GLTF),
        ("a.toml", WORLD),
        ("a.json", DUMP),
        ("a.wrl", VRML),
        ("a.3ds", STUDIO),
        ("a.obj", b"mtllib a.mtl \\\n b.mtl # c\nv 0 0 0"),
        ("a.mtl", b"map_Kd -o 1 2 -bm 3 ..\\a b.png\nbump C:/c.png"),
        ("a.glb", b"glTF\x02\0\0\0\x30\0\0\0\x1c\0\0\0JSON{\"asset\":{\"version\":\"2.0\"}} "),
    ];
    let (name, bytes) = input.of(&samples);
    let read = if name == "a.mtl" { as_materials(&bytes) } else { Scene::parse(name, bytes) };
    accepted(read).inspect(round_trip);
}

/// Materials are read only for a model, and only from a folder.
fn as_materials(bytes: &[u8]) -> Result<Scene, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.mtl"), bytes).unwrap();
    fs::write(folder.path().join("a.obj"), "mtllib a.mtl\nv 0 0 0").unwrap();
    Scene::open(folder.path().join("a.obj"), Limits::default())
}

fn loaded(scene: &Scene) -> Peer {
    let mut peer = loner();
    scene.load(&mut peer.edit(Instant::ZERO), "/").unwrap();
    peer
}

fn round_trip(scene: &Scene) {
    let peer = loaded(scene);
    let bytes = |peer: &Peer, format| encode(peer.world(), EntityId::ROOT, format).unwrap().bytes;
    let copy = loaded(&Scene::parse("a.toml", bytes(&peer, Format::World)).unwrap());
    assert!(bytes(&copy, Format::World) == bytes(&peer, Format::World));
    if let Err(error) = Scene::parse("a.glb", bytes(&peer, Format::Glb)) {
        assert_eq!(error.kind(), ErrorKind::TooLarge, "{error}");
    }
}
