//! Types, their inheritance and their definitions.

use dive_core::{Definition, Entity, Error, Violation, type_lineage};

use super::*;

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}

fn lamp() -> Definition {
    let required = |is: &str| map([("is", is.into()), ("required", true.into())]);
    let properties = map([("watts", required("int(0..)")), ("note:*", "text".into())]);
    let members = map([("switch", required("my:switch"))]);
    Definition::from_value(&map([("properties", properties), ("members", members)])).unwrap()
}

#[test]
fn rule_3_an_entity_has_a_set_of_types_that_changes_as_it_runs() {
    let mut sim = Sim::with_peers(1, 2);
    let id = sim.edit(0).ensure_path("/me").unwrap();
    converge(&mut sim);
    events(&mut sim, 1);
    for (host, name) in [(0, "misc:avatar"), (1, "misc:talkative"), (0, "misc:talkative"), (1, "x")]
    {
        sim.edit(host).add_type(id, name).unwrap();
    }
    converge(&mut sim);
    sim.edit(0).remove_type(id, "x").unwrap();
    converge(&mut sim);
    assert!(sim.world(1).entity(id).unwrap().types().eq(["misc:avatar", "misc:talkative"]));
    assert_eq!(events(&mut sim, 1), [Event::Typed(id)]);
}

#[test]
fn an_application_climbs_to_the_nearest_type_that_it_understands() {
    assert!(type_lineage("object3D.cylinder.foo").eq([
        "object3D.cylinder.foo",
        "object3D.cylinder",
        "object3D"
    ]));
    assert!(type_lineage(".a").eq([".a"]));
    let mut sim = Sim::with_peers(1, 1);
    let mut editor = sim.edit(0);
    let id = editor.ensure_path("/pipe").unwrap();
    for name in ["object3D.cylinder.foo", "object3D", "hot"] {
        editor.add_type(id, name).unwrap();
    }
    let entity = sim.world(0).entity(id).unwrap();
    for (known, nearest) in [
        (&["object3D", "object3D.cylinder", "hot"][..], Some("object3D.cylinder")),
        (&["object3D", "object3D.cylinder.foo.bar"], Some("object3D")),
        (&["object3D", "hot"], Some("hot")),
        (&["object", "object3D.cyl", "cylinder"], None),
    ] {
        assert_eq!(entity.nearest_type(|name| known.contains(&name)), nearest);
    }
    assert!(sim.world(0).find_type("object3D.cylinder").map(Entity::id).eq([id]));
    assert!(!entity.is_a("object3D.cyl") && !entity.has_type("object3D.cylinder"));
}

#[test]
fn a_definition_reaches_every_peer_and_binds_subtypes() {
    let mut sim = Sim::with_peers(1, 2);
    sim.edit(0).define_type("my:lamp", &lamp()).unwrap();
    sim.edit(1).define_type("my:switch", &Definition::default()).unwrap();
    converge(&mut sim);
    assert_eq!(sim.world(1).definition("my:lamp"), Ok(Some(lamp())));
    assert_eq!(sim.world(0).defined_types().filter(|name| name.starts_with("my:")).count(), 2);

    let mut editor = sim.edit(1);
    let [id, switch] = ["/lamp", "/switch"].map(|path| editor.ensure_path(path).unwrap());
    editor.add_type(id, "my:lamp.desk").unwrap();
    let check = |editor: &dive_core::Editor<'_>| editor.world().entity(id).unwrap().check();
    let kind = || String::from("my:lamp");
    let missing = [
        Violation::MissingProperty(kind(), "watts".into()),
        Violation::MissingMember(kind(), "switch".into()),
    ];
    assert_eq!(check(&editor), missing);

    editor.set_property(id, "watts", &40.into()).unwrap();
    editor.set_property(id, "note:1", &1.into()).unwrap();
    editor.link(id, "switch", switch).unwrap();
    let wrong = [
        Violation::WrongProperty(kind(), "note:1".into(), "text".into()),
        Violation::WrongMember(kind(), "switch".into(), "my:switch".into()),
    ];
    assert_eq!(check(&editor), wrong);
    editor.remove_property(id, "note:1").unwrap();
    editor.add_type(switch, "my:switch.dimmer").unwrap();
    assert_eq!(check(&editor), []);
    editor.destroy(switch).unwrap();
    assert_eq!(check(&editor), [Violation::DeadLink(kind(), "switch".into())]);
    assert_eq!(editor.undefine_type("my:lamp"), Ok(true));
    assert_eq!(check(&editor), []);
}

#[test]
fn what_is_out_of_view_breaks_no_rule() {
    let mut sim = Sim::with_peers(1, 1);
    let mut editor = sim.edit(0);
    editor.define_type("my:lamp", &lamp()).unwrap();
    let [id, _] = ["/lamp", "/lamp/switch"].map(|path| editor.ensure_path(path).unwrap());
    editor.set_property(id, "watts", &40.into()).unwrap();
    editor.set_group(id, "inside", None).unwrap();
    let partial = start_in(&mut sim, &[]);
    let faults =
        [0, partial].map(|host| sim.world(host).entity(id).unwrap().check_as("my:lamp").len());
    assert_eq!(faults, [1, 0]);
}

#[test]
fn a_member_can_spoil_its_worlds_definitions_but_not_the_built_in_ones() {
    let mut sim = Sim::with_peers(1, 1);
    let mut editor = sim.edit(0);
    assert_eq!(editor.define_type("misc:avatar", &lamp()), Err(Error::BuiltInType));
    let all = editor.ensure_path("/types").unwrap();
    for name in ["misc:avatar", "bad"] {
        editor.set_property(all, name, &7.into()).unwrap();
    }
    let world = sim.world(0);
    assert!(
        world.definition("misc:avatar").unwrap().unwrap().properties().contains_key("nickname")
    );
    assert!(matches!(world.root().check_as("bad.sub")[..], [Violation::Malformed(..)]));
    assert_eq!(world.root().check_as("new"), [Violation::Undefined("new".into())]);
}
