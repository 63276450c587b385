use std::f32::consts::PI;

use dive_core::Vec3;

use super::*;

fn gltf(place: &Place) -> (Json, String) {
    let encoded = place.export(Format::Gltf);
    (serde_json::from_slice(&encoded.bytes).unwrap(), encoded.warnings.join("\n"))
}

#[test]
fn what_was_imported_is_exported_again() {
    let (json, warnings) = gltf(&Place::with("e.gltf", EVERYTHING));
    let original: Json = EVERYTHING.parse().unwrap();
    assert_eq!(warnings, "");
    assert_eq!(json["nodes"][1]["name"], "left/right");
    assert_eq!(json["nodes"][1]["weights"], json!([0.5]));
    assert_eq!(json["nodes"][1]["mesh"], json["nodes"][2]["mesh"]);
    assert_eq!(
        (&json["scenes"][0]["nodes"], &json["nodes"][10]["name"]),
        (&json!([0]), &json!("spare"))
    );
    assert_eq!(json["skins"][0]["joints"], json!([4, 5]));
    assert_eq!(
        json["animations"][0]["channels"][0]["target"],
        json!({"node": 5, "path": "rotation"})
    );
    assert_eq!(json["materials"][0]["pbrMetallicRoughness"]["metallicFactor"], 1.0);
    for pointer in [
        "/asset/copyright",
        "/samplers",
        "/meshes/1/primitives/0/mode",
        "/materials/0/extensions",
        "/materials/0/occlusionTexture",
        "/materials/0/alphaCutoff",
        "/cameras/0/perspective/znear",
        "/extensions/KHR_lights_punctual/lights/0/spot/outerConeAngle",
        "/animations/0/samplers/1/interpolation",
    ] {
        assert_eq!(json.pointer(pointer).unwrap(), original.pointer(pointer).unwrap());
    }
}

#[test]
fn references_hold_through_moves_and_what_has_lost_its_target_is_left_out() {
    let mut place = Place::with("e.gltf", EVERYTHING);
    let [knee, mesh] = ["/e/hip/.._", "/e/assets/meshes/limb"].map(|path| place.at(path).id());
    place.edit().move_to(knee, EntityId::ROOT, "knee").unwrap();
    place.edit().move_to(mesh, EntityId::ROOT, "leg").unwrap();
    let (json, warnings) = gltf(&place);
    let joint = json["skins"][0]["joints"][1].as_u64().unwrap() as usize;
    assert_eq!(
        (&json["nodes"][joint]["name"], &json["meshes"][1]["name"]),
        (&json!("knee"), &json!("leg"))
    );
    assert_eq!((json["scenes"][0]["nodes"].as_array().unwrap().len(), &*warnings), (1, ""));

    place.edit().destroy(knee).unwrap();
    let (json, warnings) = gltf(&place);
    assert!(json["skins"].is_null() && json["animations"][0]["channels"][1].is_null());
    assert!(
        warnings.contains("its skin is left out") && warnings.contains("wave: channels"),
        "{warnings}"
    );
}

#[test]
fn shapes_become_closed_meshes_of_the_right_size_that_face_outwards() {
    for (shape, volume, corner) in [
        ("sphere'\nradius = 2", PI * 32.0 / 3.0, [2.0; 3]),
        ("box'\nsize = [1, 2, 3]", 6.0, [0.5, 1.0, 1.5]),
        ("cone.traffic'\nheight = 3", PI / 4.0, [0.5, 1.5, 0.5]),
        ("cylinder'\nradius = 1", PI, [1.0, 0.5, 1.0]),
    ] {
        let place = Place::with("w", format!("['/s']\ntype = 'a3dl:object3D.{shape}"));
        let again = Place::with("e.glb", place.export(Format::Glb).bytes);
        let get = |key| again.get("/e/assets/meshes/s/primitive0", key);
        let points = |key| Vec::from_iter(floats(&get(key)).chunks(3).map(Vec3::from_slice));
        let (vertices, normals) = (points("vertices"), points("normals"));
        let Value::Map(indices) = get("indices") else { panic!() };
        let Value::Bytes(indices) = &indices["data"] else { panic!() };
        let index =
            |bytes: &[u8], at: usize| usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
        let triangles =
            indices.chunks(6).map(|bytes| [0, 2, 4].map(|at| vertices[index(bytes, at)]));
        let enclosed: f32 = triangles.map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum();
        assert!((0.97..1.0001).contains(&(enclosed / volume)), "{shape}: {enclosed}");
        assert!(
            vertices
                .iter()
                .fold(Vec3::ZERO, |most, v| most.max(*v))
                .abs_diff_eq(corner.into(), 1e-5)
        );
        assert!(vertices.iter().zip(normals).all(|(vertex, normal)| vertex.dot(normal) > 0.0));
    }
}

#[test]
fn colours_are_made_linear_and_nonsense_is_warned_of() {
    let text = "['/a']\ntype = 'a3dl:object3D.box'\ncolour = '#ff008080'\n\
        ['/b']\ntype = 'a3dl:object3D.sphere'\nradius = -1\ncolour = 'reddish'";
    let (json, warnings) = gltf(&Place::with("w", text));
    let colour = &json["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"];
    assert!((colour[2].as_f64().unwrap() - 0.215_86).abs() < 1e-4, "{colour}");
    assert_eq!(json["materials"][0]["alphaMode"], "BLEND");
    assert!(
        warnings.contains("/b: radius is left out") && warnings.contains("/b: colour"),
        "{warnings}"
    );
}

#[test]
#[cfg(unix)]
fn a_file_is_replaced_whole_and_keeps_its_permissions() {
    use std::io::Read;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (place, folder) = (Place::with("w", ROOM), folder(&[("old.toml", b"old")]));
    let at = |name: &str| folder.path().join(name);
    let export = |name| dive_scenes::export(place.0.world(), place.at("/room").id(), &at(name));
    fs::set_permissions(at("old.toml"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("old.toml", at("link.toml")).unwrap();
    let (mut reader, mut seen) = (fs::File::open(at("old.toml")).unwrap(), String::new());

    assert!(export("link.toml").unwrap()[0].contains("is not in the file"));
    reader.read_to_string(&mut seen).unwrap();
    assert_eq!(seen, "old");
    assert_eq!(fs::metadata(at("old.toml")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(Place::of(&open(at("old.toml")).unwrap()).names("/"), place.names("/room"));
    assert_eq!(export("a.obj").unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(export("none/a.glb").unwrap_err().kind(), ErrorKind::File);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn an_array_is_written_once_however_many_keys_and_primitives_use_it() {
    let primitive = json!({
        "attributes": {"POSITION": 0, "_A": 0, "_B": 0},
        "targets": vec![json!({"POSITION": 0}); 20],
        "material": 0,
    });
    let file = json!({
        "asset": {"version": "2.0"},
        "accessors": [{"type": "VEC3", "componentType": 5126, "count": 300}],
        "images": [{"uri": "data:image/png,%89PNG"}],
        "textures": [{"source": 0}],
        "materials": [{"emissiveTexture": {"index": 0}}],
        "meshes": [{"primitives": vec![primitive; 20]}],
        "nodes": [{"mesh": 0}],
    });
    let (json, warnings) = gltf(&Place::with("e.gltf", file.to_string()));
    // Positions, morphs, the application's own, and blank texture coordinates.
    assert_eq!((json["accessors"].as_array().unwrap().len(), &*warnings), (4, ""));
    assert_eq!(json["meshes"][0]["primitives"][19]["targets"].as_array().unwrap().len(), 20);
}

#[test]
fn only_a_scene_file_is_replaced() {
    let folder = folder(&[("thesis.tex", b"mine"), ("user.key", b"mine"), ("old.TOML", b"mine")]);
    let place = Place::new();
    for (name, is_kept) in [("thesis.tex", true), ("user.key", true), ("old.TOML", false)] {
        let path = folder.path().join(name);
        let outcome = dive_scenes::export(place.0.world(), EntityId::ROOT, &path);
        assert_eq!([outcome.is_err(), fs::read(&path).unwrap() == b"mine"], [is_kept; 2], "{name}");
    }
}
