//! BVH: the hierarchy, the meaning of channels, and broken files.

use std::time::Duration;

use dive_recordings::{Error, Format, MAX_DEPTH, MAX_JOINTS, Recording, Sample};
use glam::{DVec3, Vec3};

const ARM: &str = "\
HIERARCHY
ROOT Hips
{
  OFFSET 1 2 3
  CHANNELS 5 Zposition Xposition Zrotation Xrotation Yrotation
  JOINT rig:Left Arm
  {
    OFFSET 0.5 0 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    End Site
    {
      OFFSET 0 7 0
    }
  }
}
MOTION
Frames: 2
Frame Time: 0.25
30 10 0 0 0 0 0 0
31.5 11 0 0 0 90 0 0
";

fn parse(text: &str) -> Result<Recording, Error> {
    Recording::parse(text.as_bytes(), Format::Bvh)
}

fn last_samples(text: &str) -> Vec<Sample> {
    let recording = parse(text).unwrap();
    recording.frames().next_back().unwrap().samples().collect()
}

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let error = parse(text).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn one_track_a_joint_and_none_for_end_sites() {
    let recording = parse(ARM).unwrap();
    let [hips, arm] = recording.tracks() else {
        panic!("expected two tracks in {recording:?}");
    };
    assert_eq!((hips.name.as_deref(), hips.parent), (Some("Hips"), None));
    assert_eq!((arm.name.as_deref(), arm.parent), (Some("rig:Left Arm"), Some(0)));
    assert_eq!(arm.offset, DVec3::new(0.5, 0.0, 0.0));
    assert_eq!(recording.duration(), Duration::from_millis(250));
}

#[test]
fn a_position_channel_replaces_the_offset_on_its_axis() {
    let samples = last_samples(ARM);
    assert_eq!(samples[0].position, Some(DVec3::new(11.0, 2.0, 31.5)));
    assert_eq!(samples[1].position, None);
}

/// The format's matrix is the product of the channels' matrices from left to right, so the last
/// channel acts on a vector first. Each image below is worked out from quarter turns.
#[test]
fn euler_channels_in_every_order() {
    for (order, image) in [
        ("XYZ", [3.0, -2.0, 1.0]),
        ("XZY", [-2.0, 1.0, 3.0]),
        ("YXZ", [1.0, -3.0, 2.0]),
        ("YZX", [2.0, 1.0, -3.0]),
        ("ZXY", [-1.0, 3.0, 2.0]),
        ("ZYX", [3.0, 2.0, -1.0]),
        ("ZXZ", [3.0, -2.0, 1.0]),
    ] {
        let channels: String = order.chars().map(|c| format!(" {c}rotation")).collect();
        let text = format!(
            "HIERARCHY\nROOT a {{ OFFSET 0 0 0 CHANNELS 3{channels} }}\n\
             MOTION\nFrames: 1\nFrame Time: 1\n90 90 90"
        );
        let turned = last_samples(&text)[0].rotation.unwrap() * Vec3::new(1.0, 2.0, 3.0);
        assert!(turned.abs_diff_eq(image.into(), 1e-5), "{order}: {turned}");
    }
}

#[test]
fn as_people_save_it() {
    for text in [
        ARM.replace('\n', "\r\n"),
        ARM.replace('\n', "\t\n\n"),
        ARM.replace("\n  {", " {").replace("Frames: ", "Frames:"),
        ARM.replace("End Site", "END SITE").replace("rotation", "ROTATION"),
        ARM.replace('.', ","),
        format!("\u{feff}# exported\n{ARM}"),
    ] {
        assert_eq!(parse(&text).unwrap(), parse(ARM).unwrap(), "{text:?}");
    }
    let misnamed = Recording::parse(ARM.as_bytes(), Format::Tum);
    assert_eq!(misnamed.unwrap(), parse(ARM).unwrap());
}

#[test]
fn faults_are_named_with_their_line() {
    let twin = "}\nJOINT rig:Left Arm { OFFSET 0 0 0 } }\nMOTION";
    for (from, to, message) in [
        ("0.5 0 0", "0.5 nan 0", "line 8: the offset's y is \"nan\""),
        ("Zposition", "Wposition", "line 5: expected a channel"),
        ("Zposition", "Xposition", "line 5: the joint lists the channel"),
        ("CHANNELS 3", "CHANNELS 9", "line 9: expected a number of channels"),
        ("Hips", "", "line 2: the joint's name is empty"),
        ("Hips", "H\u{fffd}fte", "line 2: the joint name"),
        ("}\n}\nMOTION", twin, "line 15: two joints of one parent"),
        ("}\nMOTION", "MOTION", "line 15: expected JOINT"),
        ("0.25", "0", "line 18: the frame time is 0"),
        ("Frames: 2", "Frames: 1", "line 20: there are more frames"),
        ("Frames: 2", "Frames: 4000000000", "line 20: the file is truncated"),
        ("90 0 0", "90 0", "line 20: expected 8 columns"),
        ("90 0 0", "90 0 0 0", "line 20: expected 8 columns"),
        ("90 0 0", "90 inf 0", "line 20: Yrotation is \"inf\""),
    ] {
        assert_refused(&ARM.replace(from, to), message);
    }
}

#[test]
fn every_truncation_is_refused() {
    for end in 0..ARM.trim_end().len() {
        let result = parse(&ARM[..end]);
        assert!(matches!(result, Err(Error::Malformed { .. })), "{end}");
    }
}

#[test]
fn limits_on_nesting_and_joints() {
    let skeleton = |joints: String| {
        format!(
            "HIERARCHY\nROOT r {{ OFFSET 0 0 0 CHANNELS 1 Xrotation\n{joints}}}\n\
             MOTION\nFrames: 1\nFrame Time: 1\n0"
        )
    };
    let chain = |n| skeleton("JOINT j { OFFSET 0 0 0\n".repeat(n) + &"}".repeat(n));
    assert_eq!(last_samples(&chain(MAX_DEPTH - 1)).len(), MAX_DEPTH);
    assert_refused(&chain(100_000), "line 258: joints nest deeper");

    let fan = (0..MAX_JOINTS).map(|i| format!("JOINT j{i} {{ OFFSET 0 0 0 }}\n"));
    assert_refused(&skeleton(fan.collect()), "more joints than the limit");
}
