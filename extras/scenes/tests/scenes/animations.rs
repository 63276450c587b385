use dive_core::{Frame, Playback, Transform, WorldTime};

use super::*;

const SWING: &str = r#"
["/door"]
["/swing"]
type = "a3dl:animation"
playback = { loop = "repeat" }
channels = [
    { target.ref = "/door", key = "position", times = [0, 2], values = [[0, 0, 0], [8, 0, 0]], interpolation = "ease_in" },
    { target.ref = "/door", key = "rotation", times = [0, 2], values = [[0, 0, 0, 1], [0, 1, 0, 1]], interpolation = "ease_out" },
    { target.ref = "/door", key = "scale", times = [0, 1], values = [1, 1, 1, 2, 2, 2], interpolation = "step" },
]
"#;

fn transform(place: &Place, name: &str, millis: u64) -> Transform {
    let entity = place.0.world().entities().find(|entity| entity.name() == name).unwrap();
    entity.locate(WorldTime::from_micros(millis * 1_000 + 1), Frame::Parent).unwrap().transform
}

fn play(place: &mut Place) {
    let id = place.0.world().find_type("a3dl:animation").next().unwrap().id();
    place.edit().start_playback(id, Playback::default(), None).unwrap();
}

#[test]
fn a_world_files_loop_plays_and_moves_alike_after_an_export_to_gltf() {
    let original = Place::with("swing.toml", SWING);
    assert_eq!(transform(&original, "door", 61_000).pose.position.x, 2.0);
    let exported = original.export(Format::Gltf);
    assert_eq!(exported.warnings, [""; 0]);
    let mut again = Place::with("swing.gltf", exported.bytes);
    play(&mut again);
    for millis in (5..2_000).step_by(70) {
        let [a, b] = [&original, &again].map(|place| transform(place, "door", millis));
        assert!(a.pose.position.distance(b.pose.position) < 0.01, "{a:?} {b:?}");
        assert!(a.pose.rotation.angle_between(b.pose.rotation) < 0.005 && a.scale == b.scale);
    }
}

#[test]
fn every_channel_of_a_gltf_plays() {
    let mut place = Place::with("e.gltf", EVERYTHING);
    play(&mut place);
    let (world, time) = (place.0.world(), WorldTime::from_micros(1_000_000));
    assert_eq!(world.find_type("a3dl:animation").next().unwrap().check_animation(), Ok(()));
    let posed = world.entities().filter(|it| it.locate(time, Frame::Parent).unwrap().animated);
    let weighted = world.entities().filter_map(|entity| entity.animated_weights(time));
    assert_eq!((posed.count(), weighted.map(|weights| weights.len()).collect()), (2, vec![1]));
}
