//! The Virtual Motion Capture protocol: Unity's poses of a humanoid and of tracked devices, in OSC.

use std::sync::LazyLock;
use std::time::Duration;

use dive_core::{DVec3, Pose, Quat, Value};
use dive_recordings::Convention;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rosc::{OscMessage, OscType};

use crate::change::{Action, Change, Refusal};
use crate::osc::{number, pose_arguments};

pub(crate) const PREFIX: &str = "/VMC/";
const ROOT_POSE: &str = "/VMC/Ext/Root/Pos";
const BONE_POSE: &str = "/VMC/Ext/Bone/Pos";
const BLEND_VALUE: &str = "/VMC/Ext/Blend/Val";

/// The entity of the model, and the start of the keys of its blend shapes.
const ROOT: &str = "root";
const BLEND: &str = "blend:";
/// Each kind of device, and where its entities are.
const DEVICES: [(&str, &[&str]); 6] = [
    ("/VMC/Ext/Hmd/Pos", &["hmd"]),
    ("/VMC/Ext/Con/Pos", &["controller"]),
    ("/VMC/Ext/Tra/Pos", &["tracker"]),
    ("/VMC/Ext/Hmd/Pos/Local", &["raw", "hmd"]),
    ("/VMC/Ext/Con/Pos/Local", &["raw", "controller"]),
    ("/VMC/Ext/Tra/Pos/Local", &["raw", "tracker"]),
];
/// Serial numbers such as `human://WAIST` hold what a name cannot.
const NOT_IN_NAMES: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// It is a mirror, and so leads both ways.
static UNITY: LazyLock<Convention> = LazyLock::new(|| "unity".parse().expect("it is a name"));

const SPINE: [&str; 6] = ["Hips", "Spine", "Chest", "UpperChest", "Neck", "Head"];
const LEG: [&str; 4] = ["UpperLeg", "LowerLeg", "Foot", "Toes"];
const ARM: [&str; 4] = ["Shoulder", "UpperArm", "LowerArm", "Hand"];
const FINGERS: [&str; 5] = ["Thumb", "Index", "Middle", "Ring", "Little"];
const PHALANGES: [&str; 3] = ["Proximal", "Intermediate", "Distal"];

/// The parent of one of Unity's `HumanBodyBones`. A bone's pose is relative to the nearest that its
/// model has, and those between stay at the identity.
fn parent_bone(bone: &str) -> Option<String> {
    let in_chain = |chain: &[&str], prefix: &str, first_parent: &str| {
        let at = chain.iter().position(|name| Some(*name) == bone.strip_prefix(prefix))?;
        Some(at.checked_sub(1).map_or(first_parent.into(), |at| format!("{prefix}{}", chain[at])))
    };
    let Some(side) = ["Left", "Right"].into_iter().find(|side| bone.starts_with(side)) else {
        return in_chain(&SPINE, "", ROOT).or_else(|| in_chain(&["Jaw"], "", "Head"));
    };
    let finger = |finger| in_chain(&PHALANGES, &format!("{side}{finger}"), &format!("{side}Hand"));
    in_chain(&LEG, side, "Hips")
        .or_else(|| in_chain(&ARM, side, "UpperChest"))
        .or_else(|| in_chain(&["Eye"], side, "Head"))
        .or_else(|| FINGERS.into_iter().find_map(finger))
}

/// What is not a pose or a blend shape gives nothing, and extra arguments are ignored, as the
/// protocol asks.
pub(crate) fn read(message: &OscMessage) -> Result<Option<Change>, Refusal> {
    let address = message.addr.as_str();
    let device = DEVICES.iter().find(|(known, _)| *known == address);
    if device.is_none() && ![ROOT_POSE, BONE_POSE, BLEND_VALUE].contains(&address) {
        return Ok(None);
    }
    let (name, numbers) = match message.args.as_slice() {
        [OscType::String(name), rest @ ..] => (name, Vec::from_iter(rest.iter().map_while(number))),
        _ => (&message.addr, Vec::new()),
    };
    let takes = |wanted| Refusal::Arguments { address: address.into(), wanted };
    if address == BLEND_VALUE {
        let weight = Value::Float(*numbers.first().ok_or_else(|| takes("a name and a number"))?);
        let action = Action::Property(format!("{BLEND}{name}"), weight);
        return Ok(Some(Change { steps: vec![ROOT.into()], action }));
    }
    let &[x, y, z, i, j, k, w, ..] = numbers.as_slice() else {
        return Err(takes("a name and 7 numbers"));
    };
    let rotation = Quat::from_array([i, j, k, w].map(|part| part as f32));
    let pose = Pose::new(UNITY.position(DVec3::new(x, y, z)), UNITY.rotation(rotation));
    let steps = match device {
        Some((_, folder)) => {
            let name = utf8_percent_encode(name, NOT_IN_NAMES).to_string();
            folder.iter().map(|&step| step.into()).chain([name]).collect()
        }
        None if address == ROOT_POSE => vec![ROOT.into()],
        None if parent_bone(name).is_none() => return Ok(None),
        None => {
            let upwards = std::iter::successors(Some(name.clone()), |bone| parent_bone(bone));
            Vec::from_iter(upwards).into_iter().rev().collect()
        }
    };
    Ok(Some(Change { steps, action: Action::Pose(pose) }))
}

/// The message for the pose of the entity that these names lead to, if VMC has one.
pub(crate) fn pose_message(steps: &[&str], pose: Pose) -> Option<OscMessage> {
    let (&name, folder) = steps.split_last()?;
    let address = match DEVICES.iter().find(|(_, known)| *known == folder) {
        Some((address, _)) => address,
        None if steps == [ROOT] => ROOT_POSE,
        None => parent_bone(name).map(|_| BONE_POSE)?,
    };
    let mut args = pose_arguments(pose, &UNITY);
    args.insert(0, OscType::String(percent_decode_str(name).decode_utf8_lossy().replace('\0', "")));
    Some(OscMessage { addr: address.into(), args })
}

/// The same for a property.
pub(crate) fn blend_message(steps: &[&str], key: &str, value: &Value) -> Option<OscMessage> {
    let weight = match *value {
        Value::Float(weight) => weight as f32,
        Value::Int(weight) => weight as f32,
        _ => return None,
    };
    let name = key.strip_prefix(BLEND).filter(|_| steps == [ROOT])?;
    Some(OscMessage { addr: BLEND_VALUE.into(), args: vec![name.into(), weight.into()] })
}

/// Applies the blend shapes, says that a model is loaded, and gives the time by which receivers
/// tell that their sender is alive.
pub(crate) fn end_of_frame(time: Duration) -> [OscMessage; 3] {
    [
        ("/VMC/Ext/Blend/Apply", vec![]),
        ("/VMC/Ext/OK", vec![1.into()]),
        ("/VMC/Ext/T", vec![time.as_secs_f32().into()]),
    ]
    .map(|(address, args)| OscMessage { addr: address.into(), args })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(bone: &str) -> Option<String> {
        let pose = [0f32, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0].map(OscType::Float);
        let args = [bone.into()].into_iter().chain(pose).collect();
        let change = read(&OscMessage { addr: BONE_POSE.into(), args }).unwrap();
        change.map(|change| change.steps.join("/"))
    }

    #[test]
    fn bones_hang_as_in_a_humanoid() {
        let chest = "root/Hips/Spine/Chest/UpperChest";
        assert_eq!(steps("Hips").unwrap(), "root/Hips");
        assert_eq!(steps("RightFoot").unwrap(), "root/Hips/RightUpperLeg/RightLowerLeg/RightFoot");
        assert_eq!(steps("Jaw").unwrap(), format!("{chest}/Neck/Head/Jaw"));
        assert_eq!(steps("LeftEye").unwrap(), format!("{chest}/Neck/Head/LeftEye"));
        assert_eq!(
            steps("LeftRingIntermediate").unwrap(),
            format!(
                "{chest}/LeftShoulder/LeftUpperArm/LeftLowerArm/LeftHand/LeftRingProximal/\
                 LeftRingIntermediate"
            )
        );
        for unknown in ["LastBone", "Left", "root", "LeftHips", ""] {
            assert_eq!(steps(unknown), None);
        }
    }
}
