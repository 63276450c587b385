//! Links and definitions in world files.

use dive_core::Link;

use super::*;

const FILE: &str = r#"
["/"]
links.start = "/room"

["/room/hat"]
links.position = "../head"
links.far = "vop://far.example/moon/base"

["/room/head"]
position = [0, 2, 0]
links = [{ name = "n", target = "/" }, { target = "/room" }, { name = "n", target = "." }]
"#;

/// Each link's name, and the path or the URL that it leads to.
fn links(place: &Place, path: &str) -> Vec<String> {
    let end = |link: Link<'_>| link.entity().map_or(link.target().to_string(), Entity::path);
    place.at(path).links().map(|link| format!("{}>{}", link.name(), end(link))).collect()
}

fn assert_linked(place: &Place, top: &str) {
    let root = if top.is_empty() { "/" } else { top };
    assert_eq!(links(place, root), [format!("start>{top}/room")]);
    let hat = [format!("position>{top}/room/head"), "far>vop://far.example/moon/base".into()];
    assert_eq!(links(place, &format!("{top}/room/hat")), hat);
    let head = [format!("n>{root}"), format!(">{top}/room"), format!("n>{top}/room/head")];
    assert_eq!(links(place, &format!("{top}/room/head")), head);
}

#[test]
fn links_load_in_order_and_survive_an_export_to_anywhere() {
    let place = Place::with("a.toml", FILE);
    assert_linked(&place, "");
    assert_eq!(place.at("/room/hat").linked_transform().pose.position.y, 2.0);
    let again = Scene::parse("b.toml", place.export(Format::World).bytes).unwrap();
    let mut other = Place::new();
    again.load(&mut other.edit(), "/copy").unwrap();
    assert_linked(&other, "/copy");
}

#[test]
fn loading_again_copies_no_link_and_undoes_no_edit() {
    let mut place = Place::with("a.toml", FILE);
    let (hat, far) =
        (place.at("/room/hat").id(), place.at("/room/hat").find_link("far").unwrap().id());
    place.edit().link(hat, "new", EntityId::ROOT).unwrap();
    let saved = place.export(Format::World).bytes;
    place.edit().unlink(hat, far).unwrap();
    for bytes in [FILE.into(), saved] {
        Scene::parse("a.toml", bytes).unwrap().load(&mut place.edit(), "/").unwrap();
        assert_eq!(links(&place, "/room/hat"), ["position>/room/head", "new>/"]);
    }
}

#[test]
fn a_dump_may_link_ahead_by_id_or_path_and_repeat_a_links_id() {
    let dump = r#"{"path":"/a","links":[{"name":"x","target":"400000000000000100000000","id":"00000000000000ff"},
        {"name":"y","target":"../b/c","id":"00000000000000ff"},{"target":"400000000000000100000009"}]}
        {"path":"/b/c"} {"path":"/b","id":"400000000000000100000000","links":[]}"#;
    assert_eq!(
        links(&Place::with("dump", dump), "/a"),
        ["x>/b", "y>/b/c", ">400000000000000100000009"]
    );
}

#[test]
fn a_bad_link_is_refused_with_its_line() {
    for (line, cause) in [
        ("links = 1", "it is a list"),
        ("links = [{ name = \"n\" }]", "has a target"),
        ("links = [{ to = \"/a\" }]", "to: it is a list"),
        ("links = [{ target = \"/a\", id = \"7\" }]", "16 hexadecimal digits"),
        ("links.n = 1", "a path, an id or a URL"),
        ("links.n = \"\"", "empty"),
        ("links.n = \"/b\"", "this file has no entity /b"),
        ("links.\"a/b\" = \"/a\"", "cannot hold '/'"),
        ("links.n = \"http://h/w\"", "vop://HOST"),
    ] {
        let parse = || Scene::parse("a.toml", format!("[\"/a\"]\n{line}\n").into());
        assert_refused(parse(), ErrorKind::Invalid, cause);
        assert_refused(parse(), ErrorKind::Invalid, "line 2");
    }
}

#[test]
fn what_the_readers_make_meets_the_built_in_definitions() {
    for place in [Place::with("room.toml", ROOM), Place::with("everything.gltf", EVERYTHING)] {
        for entity in place.0.world().entities() {
            let faults = Vec::from_iter(entity.types().flat_map(|name| entity.check_as(name)));
            assert_eq!(faults, [], "{entity:?}");
        }
    }
}

#[test]
fn a_world_file_defines_types() {
    let file =
        "['/types']\n'my:lamp'.properties.watts = 'int'\n['/a']\ntype = 'my:lamp'\nwatts = 'x'";
    assert_eq!(Place::with("a.toml", file).at("/a").check().len(), 1);
}
