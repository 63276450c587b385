use dive_core::{Bounds, DVec3, GroupId, Quat, Vec3};

use super::*;

const DUMP: &str = r#"{"path":"/a","id":"400000000000000000000001","order":9,"group":null,"stub":false}
{"path":"/a/x","id":"400000000000000000000004","props":{"to":{"ref":"400000000000000000000003"}}}
{"path":"/a~400000000000000000000003","id":"400000000000000000000003","order":10,"scale":[1,2,3]}
{"path":"/b","types":["t"],"order":-4,"group":"g","bounds":[0,0,0,1,1,1],"props":{"N":1.0}}
{"path":"/me","ephemeral":true}
"#;

fn parse(bytes: impl Into<Vec<u8>>) -> Result<Scene, Error> {
    Scene::parse("file", bytes.into())
}

#[test]
fn a_hand_written_file_gives_what_it_says() {
    let place = Place::with("room.toml", ROOM);
    assert_eq!(
        place.names("/room"),
        ["floor", "table", "tree", "sign", "door", "lamp", "entrance"]
    );
    let table = place.at("/room/table");
    assert_eq!(table.position(), DVec3::new(0.0, 0.4, 0.0));
    assert!((table.rotation() * Vec3::X).abs_diff_eq(Vec3::NEG_Z, 1e-6));
    assert_eq!(table.group(), GroupId::named("room"));
    let corner = DVec3::new(5.0, 3.0, 5.0);
    assert_eq!(place.at("/room").bounds(), Some(Bounds::new(-corner.with_y(0.0), corner)));
    assert_eq!(place.get("/room/table", "material"), place.reference("/materials/wood"));
    let grain = place.reference("/materials/wood/grain");
    assert_eq!(place.get("/materials/wood", "colour_texture"), grain);
    assert_eq!(place.at("/room/door").types().count(), 2);
    assert_eq!(place.get("/room/sign/words", "text"), "Welcome\nto the room".into());
}

#[test]
fn a_dump_keeps_order_namesakes_groups_and_references() {
    let scene = parse(DUMP).unwrap();
    assert_eq!(scene.warnings(), ["ephemeral entities left out: 1"]);
    let place = Place::of(&scene);
    assert_eq!(place.names("/"), ["b", "a", "a"]);
    let second = place.at("/").children().last().unwrap();
    assert_eq!(second.scale(), Vec3::new(1.0, 2.0, 3.0));
    assert_eq!(place.get("/a/x", "to"), Value::reference(second.id()));
    assert_eq!((place.get("/b", "N"), place.at("/b").carried_group()), (1.0.into(), Some("g")));
}

#[test]
fn files_as_people_save_them_read_as_clean_ones() {
    let state = |bytes: Vec<u8>| Place::with("file", bytes).export(Format::World);
    for clean in [ROOM, DUMP] {
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut texts = vec![
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("\u{feff}{clean}"),
            format!("\n# title\n\n{}", clean.replace("}\n", "}  \n\n\t# note\n")),
            clean.replace(" = ", "\t=\t").replace("\n[", "\n\t["),
            clean.replace("position", "Position").replace("type", "TYPE").replace("path", "PATH"),
            clean.trim_end().into(),
            format!("; it'''s\n  // \"a\n{clean}"),
            clean.replace("\"order\":10", "\"order\":10.0"),
        ];
        if clean == DUMP {
            let array = format!("[\n{}\n]", Vec::from_iter(DUMP.lines()).join(",\n"));
            texts.extend([format!("{{\"ok\":{array}}}"), array]);
            texts.push(Vec::from_iter(DUMP.lines().rev()).join("\n"));
        }
        for bytes in texts.into_iter().map(String::into_bytes).chain([utf16]) {
            assert_eq!(state(bytes.clone()), state(clean.into()), "{}", bytes.escape_ascii());
        }
    }
    let child_first = "['/a/b']\n['/a']\nbounds = [0, 0, 0, 1, 1, 1]\ngroup = 'g'";
    assert_eq!(Place::with("file", child_first).at("/a/b").group(), GroupId::named("g"));
    assert_eq!(parse("").unwrap().warnings(), ["it has no entity in it"]);
}

#[test]
fn semicolons_part_items_and_end_lines_but_text_keeps_them() {
    let texts = "a = 'x;\\'\nb = \"\\\";\"\nc = '''\n; d;\n// e''''\n";
    let clean = format!("['/a']\n{texts}k = [[1, 2], {{ x = 1.5, y = 'z' }}]\nn = 1\n");
    let loose = format!("['/a'];\n{texts}k = [[1;2], {{ x = 1.5; y = 'z' }}]; # '\nn = 1;");
    let [clean, loose] = [clean, loose].map(|text| Place::with("file", text));
    assert_eq!(loose.export(Format::World), clean.export(Format::World));
    let texts = ["a", "b", "c"].map(|key| loose.get("/a", key));
    assert_eq!(texts, ["x;\\", "\";", "; d;\n// e'"].map(Value::from));
}

#[test]
fn a_text_that_would_parse_to_much_is_refused_unparsed() {
    // Each is cut short or wrong at its end, which only parsing would find.
    for (start, part, end) in [
        ("{\"asset\":{\"version\":\"2.0\"},\"nodes\":[", "{},", "0]}"),
        ("{\"path\":7,\"props\":{\"k\":[", "{},", "0]}}"),
        ("['/a']\nk = [", "0,", ""),
        ("['/a']\n", "a.b=1\n", "="),
        ("", "[a.b]\n", "="),
    ] {
        let folder = folder(&[("f", [start, &part.repeat(150_000), end].concat().as_bytes())]);
        let limits = Limits::new(1 << 20, Limits::default().time);
        assert_refused(Scene::open(folder.path().join("f"), limits), ErrorKind::TooLarge, "1 MiB");
    }
}

#[test]
fn a_long_file_reads_as_a_short_one_does() {
    let filler = String::from_iter((0..3_000).map(|n| format!("['/f/{n}']\nk = [\n[{n}],\n]\n")));
    let [ahead, apart, dotted] = [
        "['/a']\nto.ref = '/z'\n@['/z']",
        "['/a']\n@['/z']\n[\"\\u002fa\".to]\nref = '/z'",
        "'/a'.k = 1\n@['/z']\n['/a'.to]\nref = '/z'",
    ];
    for text in [ahead, apart, dotted] {
        let place = Place::of(&parse(text.replace('@', &filler)).unwrap());
        assert_eq!(place.get("/a", "to"), Value::reference(place.at("/z").id()));
        assert_eq!(place.at("/f").children().len(), 3_000);
    }
    for (end, cause) in [
        ("['/f/0']", "line 12001: not TOML: duplicate key"),
        ("['/z']\nk = ", "line 12002: not TOML"),
        ("['z']", "line 12001: \"z\" is no entity"),
        ("['/z']\nposition = 1", "line 12002: position"),
    ] {
        assert_refused(parse(filler.clone() + end), ErrorKind::Invalid, cause);
    }
}

#[test]
fn a_changed_file_counts_the_values_that_stay_as_they_were_loaded() {
    let file = |n| {
        let rotation = format!("{{ axis = [0, 1, 0], degrees = {n} }}");
        let text =
            format!("['/a']\nposition = [{n}, 0, 0]\nrotation = {rotation}\nj = {n}\nk = {n}");
        parse(text + "\nsame.ref = '.'").unwrap()
    };
    let mut place = Place::of(&file(1));
    let id = place.at("/a").id();
    place.edit().set_property(id, "k", &9.into()).unwrap();
    assert_eq!([1, 2].map(|n| file(n).load(&mut place.edit(), "/").unwrap().stale), [0, 3]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let deep = format!("['/a']\nk = {}{}", "[".repeat(40), "]".repeat(40));
    let deeper = format!("['/a']\nk = {}", "[".repeat(100_000));
    for (text, cause) in [
        ("\n[/room]", "line 2: not TOML"),
        ("[/room]", "a path goes in quotes"),
        ("; it's\n['/a']\nposition = [1,5; 2]", "line 3: not TOML"),
        ("['/a']\nposition = [1; 2,5]", "line 2: not TOML"),
        ("['/a']\nj = 1; k = 2", "line 2: not TOML"),
        ("[room]", "line 1: \"room\" is no entity"),
        ("['/a']\n\nposition = [1, 2]", "line 3: position: it is [x, y, z]"),
        ("['/a']\nrotation = [0, 0, 0, 0]", "line 2: rotation: a zero quaternion"),
        ("['/a']\nscale = 1e60", "line 2: scale: numbers must be finite"),
        ("['/a']\nworld = 'dive:000102030405060708090a0b0c0d0e0f@w'", "line 2: world: "),
        ("['/a']\nk = nan", "line 2: k: numbers must be finite"),
        ("['/a']\nk.ref = '/b'", "line 2: k: this file has no entity /b"),
        ("['/a']\nbounds = [0, 0, 0, 1, 1, 1]", "needs a group"),
        ("['/']\ngroup = 'g'", "the root cannot carry a group"),
        ("['/a']\n['/a/']", "line 2: /a/ is given twice"),
        ("['/a/..']", "mean something else in a path"),
        (&deep, "line 2: k: lists and maps cannot be nested"),
        (&deeper, "line 2: not TOML"),
        ("{\"path\":\"/a\"}\n\n{\"path\":\"/b\",\"scale\":[]}", "line 3: /b: scale"),
        ("[{\"path\":\"/a\"},\n{\"id\":1}]", "line 2: an entity needs a path"),
        ("{\"path\":\"/a\"}\n{\"path\":", "line 2"),
        ("{\"path\":\"/a\\u001b\"}", "line 1: /a\\u{1b}: a name cannot hold a control"),
    ] {
        assert_refused(parse(text), ErrorKind::Invalid, cause);
    }
    assert_refused(parse(*b"['/a']\nk = '\xe9'"), ErrorKind::Invalid, "line 2: it is not UTF-8");
}

#[test]
fn every_value_and_name_survives_a_world_file() {
    let map = |key: &str, value: Value| Value::Map([(key.to_owned(), value)].into());
    let mut place = Place::with("everything.gltf", EVERYTHING);
    let mut editor = place.edit();
    let odd = editor.create(EntityId::ROOT, "a \"b\" \\ é.'").unwrap();
    let twin = editor.create(EntityId::ROOT, "a \"b\" \\ é.'").unwrap();
    editor.set_rotation(odd, Quat::from_xyzw(1e-30, 0.1, 3.0, -0.0)).unwrap();
    editor.set_position(odd, DVec3::new(1e300, 0.1, -5e-324)).unwrap();
    editor.set_property(odd, "twin", &Value::reference(twin)).unwrap();
    editor.create_ephemeral(odd, "ghost").unwrap();
    let values = [
        ("type", true.into()),
        ("Position", i64::MIN.into()),
        ("load", 1e300.into()),
        ("props", 1.0.into()),
        ("$id", "\"'''\n\r\n\t\x7f\u{0}\\".into()),
        ("/a.b", vec![0_u8, 255].into()),
        ("list", Value::List(vec![Value::List(vec![]), 1.into(), map("", Value::Map([].into()))])),
        ("ref", map("ref", "/not/a/reference".into())),
        ("file", map("file", "/etc/passwd".into())),
        ("bytes", map("$map", map("$bytes", "AA==".into()))),
    ];
    for id in [EntityId::ROOT, twin] {
        values.iter().for_each(|(key, value)| editor.set_property(id, key, value).unwrap());
    }
    let copy = Place::with("file", place.export(Format::World).bytes);
    let [_, first, second] = Vec::from_iter(copy.at("/").children())[..] else { panic!() };
    assert_eq!(first.transform(), place.0.world().entity(odd).unwrap().transform());
    assert_eq!((first.children().len(), first.name()), (0, second.name()));
    assert_eq!(first.property("twin"), Some(Value::reference(second.id())));
    for (key, value) in values {
        assert_eq!(
            [copy.at("/").property(key), second.property(key)],
            [0; 2].map(|_| Some(value.clone()))
        );
    }
    let mesh = "/everything/assets/meshes/flag";
    assert_eq!(copy.get("/everything/twin", "mesh"), copy.reference(mesh));
}

#[test]
fn an_export_holds_nothing_that_a_terminal_would_obey() {
    let place = Place::with("file", "['/a']\nextras.\"\\\"\\u009b\" = \"\\\\\\u009b2J\\u001b[2J\"");
    for format in [Format::World, Format::Gltf] {
        let text = String::from_utf8(place.export(format).bytes).unwrap();
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        let path = if format == Format::World { "/a" } else { "/file/a" };
        assert_eq!(Place::with("file", text).get(path, "extras"), place.get("/a", "extras"));
    }
}

#[test]
fn a_world_file_takes_in_models_and_bytes() {
    let text = "['/a']\nload = 'm/e.gltf'\nscale = 2\n['/b']\nload = 'm/e.gltf'\nk.file = 'k.bin'";
    let files = [("w", text.as_bytes()), ("m/e.gltf", EVERYTHING.as_bytes()), ("k.bin", b"\0\xff")];
    let folder = folder(&[&files[..], &[("loop", b"['/a']\nload = 'loop'")]].concat());
    let place = Place::of(&open(folder.path().join("w")).unwrap());
    assert_eq!((place.at("/a").scale().x, place.get("/b", "k")), (2.0, vec![0_u8, 255].into()));
    assert_eq!(place.get("/b/twin", "mesh"), place.reference("/b/assets/meshes/flag"));
    assert_refused(open(folder.path().join("loop")), ErrorKind::Invalid, "it takes a glTF");
}
