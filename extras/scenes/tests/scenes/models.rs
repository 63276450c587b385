use std::io::Write;

use flate2::write::GzEncoder;

use super::*;

/// The files that a model carries, and its warnings.
fn carried(files: &[(&str, &[u8])]) -> (Vec<String>, String) {
    let folder = folder(&[files, &[("unrelated.png", b"no")]].concat());
    let scene = open(folder.path().join(files[0].0)).unwrap();
    let place = Place::of(&scene);
    assert!(place.at("/m").has_type("a3dl:object3D.model") && place.0.world().len() == 1);
    let names = place.at("/m").keys().filter_map(|key| key.strip_prefix("file:"));
    (names.map(Into::into).collect(), scene.warnings().join("\n"))
}

fn chunk(id: u16, body: &[u8]) -> Vec<u8> {
    [&id.to_le_bytes()[..], &(body.len() as u32 + 6).to_le_bytes(), body].concat()
}

#[test]
fn an_obj_carries_its_materials_and_their_textures() {
    let obj = b"\xef\xbb\xbfmtllib .\\lib\\my things.mtl\r\n# mtllib unrelated.png\r\nv 0 0 0\r\nMTLLIB a.mtl \\\r\n b.mtl";
    let mtl =
        b"map_Kd -o 1 2 -bm 0.5 ..\\tex\\Old Wood.PNG # oak\n\tbump\t\"1#.png\"\nmap_d gone.png\n\
        map_Ks C:\\art\\caf\xe9.png\nmap_d gone.png\nmap_aat on\nKd 1 1 1";
    let (names, warnings) = carried(&[
        ("m.obj", obj),
        ("lib/my things.mtl", mtl),
        ("a.mtl", b""),
        ("b.mtl", b""),
        ("tex/old wood.png", b"1"),
        ("lib/1#.png", b"2"),
        ("café.png", b"3"),
    ]);
    let wanted = [
        "C:/art/café.png",
        "a.mtl",
        "b.mtl",
        "lib/1#.png",
        "lib/my things.mtl",
        "tex/Old Wood.PNG",
    ];
    assert_eq!(names, wanted);
    assert_eq!(warnings, "missing \"lib/gone.png\": there is no such file");
}

#[test]
fn a_3ds_carries_the_maps_of_its_materials() {
    let map = |id, name: &[u8]| chunk(id, &[chunk(0x30, b"d\0"), chunk(0xa300, name)].concat());
    let material =
        [chunk(0xa000, b"unrelated.png\0"), map(0xa200, b"WOOD.JPG\0"), map(0xa230, b"B.TGA\0")];
    let file = chunk(0x4d4d, &chunk(0x3d3d, &chunk(0xafff, &material.concat())));
    let (names, warnings) = carried(&[("m.3DS", &file), ("wood.jpg", b"1")]);
    assert_eq!((&names[..], warnings.contains("B.TGA")), (&["WOOD.JPG".to_owned()][..], true));
    assert_eq!(Place::with("m.3ds", file.clone()).get("/m", "data"), file[..].into());
    assert_refused(Scene::parse("m.3ds", file[..40].into()), ErrorKind::Invalid, "cut short");
}

#[test]
fn vrml_carries_what_it_shows_and_not_where_it_leads() {
    let world = br#"#VRML V2.0 utf8
        # url "unrelated.png"
        EXTERNPROTO Door [ field MFString url ] [ "urn:door", "door.wrl#Door" ]
        Anchor { children Inline{url"sub/part.wrz"} url "unrelated.png" }
        WorldInfo { info "url \"unrelated.png\"" }
        Script { url "javascript: function f() { }" }
        Background { backUrl [ "gone.png" "a%20b.png" "unrelated.png" ] topUrl "http://127.0.0.1:9/x.png" }"#;
    let mut part = GzEncoder::new(Vec::new(), Default::default());
    part.write_all(
        br#"#VRML V2.0
        ImageTexture { url ".\t.png" } Inline { url "part.wrz" }"#,
    )
    .unwrap();
    let (names, warnings) = carried(&[
        ("m.wrl", world),
        ("door.wrl", b"#VRML V2.0"),
        ("sub/part.wrz", &part.finish().unwrap()),
        ("sub/t.png", b"1"),
        ("a b.png", b"2"),
    ]);
    assert_eq!(names, ["a%20b.png", "door.wrl", "sub/part.wrz", "sub/t.png"]);
    assert!(warnings.lines().count() == 1 && warnings.contains("x.png"), "{warnings}");
}

#[test]
fn what_is_no_model_is_refused() {
    for (name, text, cause) in [
        ("m.obj", "<html>", "no vertices"),
        ("m.3ds", "<html>", "not a 3D Studio"),
        ("m.wrl", "#VRML V1.0 ascii", "not VRML97"),
        ("m.wrl", "#VRML V2.0\nShape {", "cut short"),
    ] {
        assert_refused(Scene::parse(name, text.into()), ErrorKind::Invalid, cause);
    }
    let mut bomb = GzEncoder::new(Vec::new(), Default::default());
    bomb.write_all(&vec![b' '; 2 << 20]).unwrap();
    let folder = folder(&[("m.wrz", &bomb.finish().unwrap())]);
    let outcome =
        Scene::open(folder.path().join("m.wrz"), Limits::new(1 << 20, Limits::default().time));
    assert_refused(outcome, ErrorKind::TooLarge, "limit of 1 MiB");
}
