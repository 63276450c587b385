//! Plain OSC, in which an address is a path and then a key.

use dive_core::{DVec3, Pose, Quat, Value};
use dive_recordings::Convention;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rosc::{OscArray, OscMessage, OscPacket, OscType};

use crate::change::{Action, Change, MAX_DEPTH, Refusal};
use crate::vmc;

/// What OSC 1.0 forbids in a part of an address, and the escape itself.
#[rustfmt::skip]
const FORBIDDEN: &AsciiSet = &CONTROLS
    .add(b' ').add(b'#').add(b'*').add(b',').add(b'/').add(b'?')
    .add(b'[').add(b']').add(b'{').add(b'}').add(b'%');

const MAX_NESTED: usize = 1_024;

/// Gives each message's change, in order. Time tags are not waited for.
pub(crate) fn decode(datagram: &[u8], convention: &Convention) -> Vec<Result<Change, Refusal>> {
    // The decoder's stack grows with nesting, which these counts bound.
    let bundles = datagram.chunks(4).filter(|word| word == b"#bun").count();
    if bundles.max(datagram.iter().filter(|&&byte| byte == b'[').count()) > MAX_NESTED {
        return vec![Err(Refusal::TooDeep)];
    }
    let (rest, packet) = match rosc::decoder::decode_udp(datagram) {
        Ok(decoded) => decoded,
        Err(cause) => return vec![Err(Refusal::NotOsc(cause.to_string()))],
    };
    let (mut changes, mut packets) = (Vec::new(), vec![packet]);
    while let Some(packet) = packets.pop() {
        match packet {
            OscPacket::Bundle(bundle) => packets.extend(bundle.content.into_iter().rev()),
            OscPacket::Message(message) if message.addr.starts_with(vmc::PREFIX) => {
                changes.extend(vmc::read(&message).transpose());
            }
            OscPacket::Message(message) => changes.push(read(&message, convention)),
        }
    }
    if !rest.is_empty() {
        changes.push(Err(Refusal::NotOsc(format!("its last {} bytes are malformed", rest.len()))));
    }
    changes
}

fn read(message: &OscMessage, convention: &Convention) -> Result<Change, Refusal> {
    let parts = message.addr.split('/').filter(|part| !part.is_empty());
    let mut steps = Vec::from_iter(
        parts.take(MAX_DEPTH + 1).map(|part| percent_decode_str(part).decode_utf8_lossy().into()),
    );
    if steps.len() > MAX_DEPTH {
        return Err(Refusal::TooDeep);
    }
    let takes = |wanted| Refusal::Arguments { address: message.addr.clone(), wanted };
    let key: String = steps.pop().unwrap_or_default();
    let numbers = Option::<Vec<f64>>::from_iter(message.args.iter().map(number));
    let action = match (key.as_str(), numbers.as_deref()) {
        ("pose", Some(&[x, y, z, i, j, k, w])) => Action::Pose(Pose::new(
            convention.position(DVec3::new(x, y, z)),
            quaternion([i, j, k, w], convention),
        )),
        ("position", Some(&[x, y, z])) => Action::Position(convention.position([x, y, z].into())),
        ("rotation", Some(&[i, j, k, w])) => Action::Rotation(quaternion([i, j, k, w], convention)),
        ("scale", Some(&[x, y, z])) => {
            Action::Scale(convention.scale(DVec3::new(x, y, z).as_vec3()))
        }
        ("pose", _) => return Err(takes("7 numbers: a position and a quaternion")),
        ("position" | "scale", _) => return Err(takes("3 numbers")),
        ("rotation", _) => return Err(takes("4 numbers, a quaternion")),
        _ => {
            let value = match message.args.as_slice() {
                [] | [OscType::Inf] => return Ok(Change { steps, action: Action::Say(key) }),
                [argument] => value(argument, 0)?,
                many => list(many, 0)?,
            };
            Action::Property(key, value.ok_or_else(|| takes("a value, and not nil or an impulse"))?)
        }
    };
    Ok(Change { steps, action })
}

fn quaternion(mut parts: [f64; 4], convention: &Convention) -> Quat {
    parts.rotate_left(convention.has_w_first().into());
    convention.rotation(Quat::from_array(parts.map(|part| part as f32)))
}

pub(crate) fn number(argument: &OscType) -> Option<f64> {
    match *argument {
        OscType::Float(number) => Some(number.into()),
        OscType::Double(number) => Some(number),
        OscType::Int(number) => Some(number.into()),
        OscType::Long(number) => Some(number as f64),
        _ => None,
    }
}

fn list(arguments: &[OscType], depth: usize) -> Result<Option<Value>, Refusal> {
    if depth == MAX_DEPTH {
        return Err(Refusal::TooDeep);
    }
    let items: Result<Option<Vec<_>>, _> =
        arguments.iter().map(|argument| value(argument, depth + 1)).collect();
    Ok(items?.map(Value::List))
}

fn value(argument: &OscType, depth: usize) -> Result<Option<Value>, Refusal> {
    Ok(Some(match argument {
        OscType::Bool(truth) => Value::Bool(*truth),
        OscType::Int(number) => Value::Int((*number).into()),
        OscType::Long(number) => Value::Int(*number),
        OscType::Float(number) => Value::Float((*number).into()),
        OscType::Double(number) => Value::Float(*number),
        OscType::String(text) => Value::Text(text.clone()),
        OscType::Char(letter) => Value::Text(letter.to_string()),
        OscType::Blob(bytes) => Value::Bytes(bytes.clone()),
        OscType::Midi(midi) => Value::Bytes(vec![midi.port, midi.status, midi.data1, midi.data2]),
        OscType::Color(c) => {
            Value::Text(format!("#{:02x}{:02x}{:02x}{:02x}", c.red, c.green, c.blue, c.alpha))
        }
        OscType::Time(time) => {
            Value::Float(f64::from(time.seconds) + f64::from(time.fractional) / 2f64.powi(32))
        }
        OscType::Array(array) => return list(&array.content, depth),
        OscType::Nil | OscType::Inf => return Ok(None),
    }))
}

/// A name as a part of an address, with its slash.
pub(crate) fn part(name: &str) -> String {
    format!("/{}", utf8_percent_encode(name, FORBIDDEN))
}

/// A pose as `convention` leads out of the world.
pub(crate) fn pose_arguments(pose: Pose, convention: &Convention) -> Vec<OscType> {
    let mut rotation = convention.rotation(pose.rotation).to_array();
    rotation.rotate_right(convention.has_w_first().into());
    let position = convention.position(pose.position).as_vec3().to_array();
    position.into_iter().chain(rotation).map(OscType::Float).collect()
}

/// A list is the arguments themselves. OSC has no maps, and its strings hold no NUL.
pub(crate) fn arguments(value: Value) -> Option<Vec<OscType>> {
    match argument(value)? {
        OscType::Array(array) if array.content.len() > 1 => Some(array.content),
        lone => Some(vec![lone]),
    }
}

/// Numbers are of 32 bits where they can be, since many receivers know no others.
pub(crate) fn argument(value: Value) -> Option<OscType> {
    Some(match value {
        Value::Bool(truth) => OscType::Bool(truth),
        Value::Int(number) => number.try_into().map_or(OscType::Long(number), OscType::Int),
        Value::Float(number) if (number as f32).is_finite() => OscType::Float(number as f32),
        Value::Float(number) => OscType::Double(number),
        Value::Text(text) if !text.contains('\0') => OscType::String(text),
        Value::Bytes(bytes) => OscType::Blob(bytes),
        Value::List(items) => {
            let content = items.into_iter().map(argument).collect::<Option<_>>()?;
            OscType::Array(OscArray { content })
        }
        Value::Text(_) | Value::Map(_) => return None,
    })
}
