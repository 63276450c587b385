use dive_core::{Quat, Vec3};

use super::*;

fn levels(arrange: impl FnOnce(&mut Editor<'_>, [EntityId; 2])) -> [f64; 2] {
    let mut room = Room::new();
    let ids = [room.listener, room.source];
    arrange(&mut room.edit(), ids);
    room.hear(&opus(), on_time(packets(&opus(), 30)), 30).blocks(10..30).levels()
}

fn levels_at(position: DVec3) -> [f64; 2] {
    levels(|editor, [_, source]| editor.set_position(source, position).unwrap())
}

#[track_caller]
fn assert_near(found: [f64; 2], expected: [f64; 2]) {
    assert!(
        (0..2).all(|ear| (found[ear] / expected[ear] - 1.0).abs() < 0.03),
        "{found:?}, and not {expected:?}"
    );
}

#[test]
fn a_source_on_the_left_is_louder_on_the_left_and_fades_with_distance() {
    let [left, right] = levels_at(DVec3::NEG_X);
    assert!(left > 5.0 * right && right > 0.0, "{left} {right}");
    assert_near(levels_at(DVec3::X), [right, left]);
    for metres in [2.0, 8.0, 100.0] {
        assert_near(levels_at(DVec3::NEG_X * metres), [left / metres, right / metres]);
    }
    for middle in [DVec3::NEG_Z, DVec3::Z / 2.0, DVec3::Y, DVec3::ZERO] {
        assert_near(levels_at(middle), [LEVEL; 2]);
    }
    assert_eq!(levels_at(DVec3::MAX), [0.0; 2]);
}

#[test]
fn it_goes_by_the_listeners_pose_and_the_sources_properties() {
    let turned = levels(|editor, [listener, _]| {
        editor.set_position(listener, DVec3::Z).unwrap();
        editor.set_rotation(listener, Quat::from_rotation_y(-std::f32::consts::FRAC_PI_2)).unwrap();
        editor.set_scale(listener, Vec3::splat(9.0)).unwrap();
    });
    assert_near(turned, levels_at(DVec3::NEG_X * 2.0));
    let carrying = levels(|editor, [_, source]| {
        editor.set_position(source, DVec3::Z * 20.0).unwrap();
        editor.set_property(source, "reference_distance", &10.into()).unwrap();
        editor.set_property(source, "volume", &0.5.into()).unwrap();
    });
    assert_near(carrying, [LEVEL / 4.0; 2]);
}

#[test]
fn a_listener_does_not_hear_its_own_avatar() {
    let own = levels(|editor, [listener, source]| {
        editor.add_type(listener, "misc:avatar").unwrap();
        editor.move_to(source, listener, "mouth").unwrap();
    });
    assert_eq!(own, [0.0; 2]);
    let under =
        levels(|editor, [listener, source]| editor.move_to(source, listener, "radio").unwrap());
    assert_near(under, [LEVEL; 2]);
}

#[test]
fn jumping_and_vanishing_make_no_click() {
    let (mut room, tone) = (Room::new(), packets(&l16(), 60));
    let mix = room.mix(60, |room, index| {
        let source = room.source;
        room.push(source, &l16(), tone[index].clone());
        let at = [DVec3::X, DVec3::NEG_X, DVec3::Z * 99.0][index % 3];
        match index {
            ..50 => room.edit().set_position(source, at).unwrap(),
            50 => room.edit().destroy(source).unwrap(),
            _ => {}
        }
    });
    assert!(mix.blocks(40..50).levels()[0] > 0.05 && mix.blocks(52..60).levels() == [0.0; 2]);
    mix.assert_smooth(0.031);
}

#[test]
fn a_crowd_is_turned_down_and_not_clipped() {
    let (mut room, tone) = (Room::new(), packets(&l16(), 50));
    let crowd = [(); 64].map(|()| room.edit().create(EntityId::ROOT, "singer").unwrap());
    let mix = room.mix(50, |room, index| {
        crowd.iter().for_each(|&id| room.push(id, &l16(), tone[index].clone()))
    });
    let peak = mix.0.as_flattened().iter().fold(0.0_f32, |peak, sample| peak.max(sample.abs()));
    assert!((0.9..0.96).contains(&peak), "{peak}");
    // A clipped sine would be nearer to a square wave, whose level is its peak.
    assert_near(mix.blocks(10..50).levels(), [f64::from(peak) / 2_f64.sqrt(); 2]);
}
