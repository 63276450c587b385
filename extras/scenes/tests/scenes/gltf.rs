use dive_core::{DVec3, Vec3};

use super::*;

/// The sample, after a change.
fn changed(change: impl FnOnce(&mut Json)) -> Result<Scene, Error> {
    let mut json: Json = EVERYTHING.parse().unwrap();
    change(&mut json);
    Scene::parse("e.gltf", json.to_string().into())
}

#[test]
fn nodes_keep_their_names_places_and_contents() {
    let place = Place::with("e.gltf", EVERYTHING);
    let names = ["left_right", "twin", "twin", "hip", "plan", "lamp", "unused", "assets"];
    assert_eq!(place.names("/e"), names);
    assert_eq!(
        [place.names("/e/hip"), place.names("/e/unused")].concat(),
        [".._", "node5", "spare"]
    );
    assert_eq!(place.get("/e/left_right", "source_name"), "left/right".into());
    assert_eq!(place.json("/e/left_right", "extras"), json!({"tag": "a"}));

    let mirrored = place.at("/e/left_right").transform();
    let axes = Vec3::AXES.map(|axis| mirrored.pose.rotation * (axis * mirrored.scale));
    let wanted = [Vec3::Y * 2.0, Vec3::X * 3.0, Vec3::Z * 4.0];
    assert!(axes.iter().zip(wanted).all(|(axis, wanted)| axis.abs_diff_eq(wanted, 1e-6)));
    assert_eq!(mirrored.pose.position, DVec3::new(1.0, 2.0, 3.0));

    let flag = place.reference("/e/assets/meshes/flag");
    assert_eq!(
        [place.get("/e/left_right", "mesh"), place.get("/e/twin", "mesh")],
        [flag.clone(), flag]
    );
    assert_eq!(place.json("/e/lamp", "colour"), json!([1.0, 0.5, 0.0]));
    assert_eq!(place.json("/e/plan", "orthographic"), json!([2.0, 1.0]));
    assert_eq!(place.get("/e/hip/node5", "fov"), 1.0.into());
}

#[test]
fn arrays_are_packed_whether_interleaved_sparse_or_normalised() {
    let place = Place::with("e.gltf", EVERYTHING);
    let part = "/e/assets/meshes/flag/primitive0";
    assert_eq!(floats(&place.get(part, "vertices")), [0., 0., 0., 1., 0., 0., 0., 1., 0.]);
    assert_eq!(floats(&place.get(part, "target0.vertices")), [0., 0., 0., 0., 0., 2., 0., 0., 0.]);
    let uvs = json!({"type": "u16", "width": 2, "normalised": true, "data": {"$bytes": "AAAAAP//AAAAAP//"}});
    assert_eq!(place.json(part, "uvs"), uvs);

    let joints = Value::List(vec![place.reference("/e/hip"), place.reference("/e/hip/.._")]);
    assert_eq!(place.get("/e/assets/skins/skin0", "joints"), joints);
    let Value::List(channels) = place.get("/e/assets/animations/wave", "channels") else {
        panic!()
    };
    let Value::Map(turn) = &channels[0] else { panic!() };
    assert_eq!(
        (&turn["target"], &turn["key"]),
        (&place.reference("/e/hip/.._"), &"rotation".into())
    );
    assert_eq!(floats(&turn["values"]), [0., 0., 0., 1., 0., 1., 0., 0.]);
    assert_eq!(place.get("/e/assets/animations/wave", "duration"), 2.0.into());
}

#[test]
fn a_matrix_may_flatten_but_not_shear() {
    let with = |matrix: [i32; 16]| changed(|json| json["nodes"][0]["matrix"] = json!(matrix));
    for (matrix, scale) in [
        ([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], Vec3::ZERO),
        ([0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], Vec3::Y * 2.0),
    ] {
        let flat = Place::of(&with(matrix).unwrap()).at("/e/left_right").transform();
        assert_eq!(flat.scale, scale);
        assert!((flat.pose.rotation * scale).abs_diff_eq(Vec3::X * scale.y, 1e-6));
    }
    let shear = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
    assert_refused(with(shear), ErrorKind::Invalid, "node 0: its matrix");
}

#[test]
fn what_is_wrong_is_named() {
    for (pointer, value, cause) in [
        ("/asset/version", json!("1.0"), "only 2.0"),
        ("/extensionsRequired/0", json!("KHR_draco_mesh_compression"), "extension: KHR_draco"),
        ("/nodes/3/children", json!([4, 5, 3]), "cycle"),
        ("/nodes/8", json!({"children": [4]}), "node 4 is a child of node 3 too"),
        ("/nodes/3/rotation", json!([0, 0, 0, 0]), "node 3: a zero quaternion"),
        ("/nodes/1/mesh", json!(-1), "not a whole number"),
        ("/accessors/0/count", json!(4), "room for 3"),
        ("/accessors/1/count", json!(2), "TEXCOORD_0 has 2 elements"),
        ("/accessors/0/type", json!("VEC2"), "POSITION cannot be 2 wide"),
        ("/accessors/2/bufferView", json!(5), "the index 170, and only 3 vertices"),
        ("/accessors/3/sparse/indices/bufferView", json!(5), "170 is out of range"),
        ("/bufferViews/0/byteStride", json!(4), "overlap"),
        ("/bufferViews/0/byteOffset", json!(4_000_000_000_u32), "past the end"),
        ("/buffers/0/byteLength", json!(9999), "cut short"),
        ("/buffers/0/uri", json!("data:;base64,?"), "bad data: URI"),
        ("/animations/0/samplers/0/interpolation", json!("CUBICSPLINE"), "do not match"),
    ] {
        let outcome = changed(|json| *json.pointer_mut(pointer).unwrap() = value);
        assert_refused(outcome, ErrorKind::Invalid, cause);
    }
    for pointer in [
        "/scene",
        "/scenes/1/nodes/0",
        "/nodes/2/skin",
        "/nodes/5/camera",
        "/nodes/7/extensions/KHR_lights_punctual/light",
        "/meshes/0/primitives/0/material",
        "/meshes/0/primitives/0/targets/0/POSITION",
        "/materials/0/extensions/KHR_materials_clearcoat/clearcoatTexture/index",
        "/textures/0/source",
        "/textures/0/sampler",
        "/skins/0/joints/1",
        "/animations/0/channels/0/target/node",
        "/animations/0/samplers/1/input",
        "/accessors/0/bufferView",
        "/bufferViews/0/buffer",
    ] {
        let outcome = changed(|json| *json.pointer_mut(pointer).unwrap() = json!(99.0));
        assert_refused(outcome, ErrorKind::Invalid, "unresolved reference");
    }
    let glb = Place::with("e.gltf", EVERYTHING).export(Format::Glb).bytes;
    for len in (4..glb.len()).step_by(97) {
        assert_refused(Scene::parse("e", glb[..len].into()), ErrorKind::Invalid, "cut short");
    }
}

#[test]
fn a_small_file_cannot_unpack_to_much() {
    let file = |count: u32, accessors: usize, uses: usize| {
        let accessor = json!({"type": "VEC3", "componentType": 5126, "count": count});
        let parts = (0..uses).map(|at| json!({"attributes": {"POSITION": at % accessors}}));
        let meshes = [json!({"primitives": Vec::from_iter(parts)})];
        let json = json!({"asset": {"version": "2.0"}, "accessors": vec![accessor; accessors], "meshes": meshes});
        let folder = folder(&[("e.gltf", json.to_string().as_bytes())]);
        Scene::open(folder.path().join("e.gltf"), Limits::new(1 << 20, Limits::default().time))
    };
    assert_refused(file(u32::MAX, 1, 1), ErrorKind::TooLarge, "only 67108800");
    assert_refused(file(10_000, 100, 100), ErrorKind::TooLarge, "limit of 1 MiB");
    let shared = Place::of(&file(10_000, 1, 100).unwrap());
    let array = shared.reference("/e/assets/arrays/array0");
    assert_eq!(shared.get("/e/assets/meshes/mesh0/primitive99", "vertices"), array);
}

#[test]
fn a_chain_of_any_depth_loads_and_exports() {
    const DEPTH: usize = 50_000;
    let nodes = (1..DEPTH).map(|child| json!({"children": [child]})).chain([json!({})]);
    let json = json!({"asset": {"version": "2.0"}, "nodes": Vec::from_iter(nodes)});
    let glb = Place::with("e.gltf", json.to_string()).export(Format::Glb).bytes;
    assert_eq!(Place::with("e.glb", glb).0.world().len(), DEPTH + 2);
}

#[test]
fn another_file_of_the_same_name_is_not_mixed_in() {
    let mut place = Place::with("e.gltf", EVERYTHING);
    let (other, revision) =
        (changed(|json| json["scene"] = 1.into()).unwrap(), place.0.world().revision());
    assert_eq!(other.load(&mut place.edit(), "/").unwrap_err().kind(), ErrorKind::Occupied);
    assert_eq!(place.0.world().revision(), revision);
    other.load(&mut place.edit(), "/other").unwrap();
    assert_eq!(place.names("/other/e")[0], "spare");
}

#[test]
fn what_would_come_out_wrong_is_refused_or_named() {
    let parse = |key: &str, value: Json| {
        let document = json!({"asset": {"version": "2.0"}, key: value});
        Scene::parse("s.gltf", document.to_string().into())
    };
    let glossy = json!(["KHR_materials_pbrSpecularGlossiness"]);
    assert_refused(parse("extensionsRequired", glossy.clone()), ErrorKind::Invalid, "Glossiness");
    assert!(parse("extensionsUsed", glossy).unwrap().warnings()[0].contains("not drawn"));
    assert!(parse("extensionsRequired", json!(["KHR_materials_ior"])).is_ok());

    let holed = parse("materials", json!([{"extras": {"a": [1, null, 3], "b": 2}}])).unwrap();
    assert!(holed.warnings()[0].contains("null"));
    assert_eq!(Place::of(&holed).json("/s/assets/materials/material0", "extras"), json!({"b": 2}));
}
