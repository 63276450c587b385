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

/// A bundle's start, with the time tag that means at once.
pub(crate) const BUNDLE: &[u8; 16] = b"#bundle\0\0\0\0\0\0\0\0\x01";

/// Gives each message's change, in order. Time tags are not waited for.
///
/// Bundles are taken apart here, since rosc drops all that follows a message that it cannot read.
pub(crate) fn decode(datagram: &[u8], convention: &Convention) -> Vec<Result<Change, Refusal>> {
    let (mut changes, mut packets) = (Vec::new(), vec![Some(datagram)]);
    while let Some(packet) = packets.pop() {
        match packet {
            None => changes.push(Err(Refusal::NotOsc("a bundle is cut short".into()))),
            Some(bundle) if bundle.starts_with(&BUNDLE[..8]) => {
                packets.extend(elements(bundle).into_iter().rev());
            }
            Some(bytes) => changes.extend(match parse(bytes) {
                Ok(message) if message.addr.starts_with(vmc::PREFIX) => {
                    vmc::read(&message).transpose()
                }
                parsed => Some(parsed.and_then(|message| read(&message, convention))),
            }),
        }
    }
    changes
}

/// The last is `None` if the bundle ends too soon.
fn elements(bundle: &[u8]) -> Vec<Option<&[u8]>> {
    let (mut elements, mut rest) = (Vec::new(), bundle.get(BUNDLE.len()..));
    while rest != Some(&[]) {
        let split = rest
            .and_then(<[u8]>::split_first_chunk)
            .and_then(|(len, rest)| rest.split_at_checked(u32::from_be_bytes(*len) as usize));
        elements.push(split.map(|(element, _)| element));
        let Some((_, after)) = split else { break };
        rest = Some(after);
    }
    elements
}

fn parse(bytes: &[u8]) -> Result<OscMessage, Refusal> {
    let malformed = |cause: &str| Refusal::NotOsc(cause.into());
    let end = bytes.iter().position(|&byte| byte == 0).filter(|_| bytes.starts_with(b"/"));
    let tags_at = (end.ok_or_else(|| malformed("it has no address"))? + 1).next_multiple_of(4);
    let mut bytes = bytes.to_vec();
    // OSC 1.0 asks receivers to bear with old senders, which write no tags.
    if bytes.len() == tags_at {
        bytes.extend(b",\0\0\0");
    }
    let tags = bytes.get_mut(tags_at..).and_then(|tags| tags.split_first_mut());
    let Some((b',', tags)) = tags else { return Err(malformed("its arguments have no types")) };
    let mut depth = 0;
    for tag in tags.iter_mut().take_while(|tag| **tag != 0) {
        match tag {
            // A symbol is written as a string is, and rosc knows only those.
            b'S' => *tag = b's',
            b'[' if depth == MAX_DEPTH => return Err(Refusal::TooDeep),
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    match rosc::decoder::decode_udp(&bytes).map_err(|cause| malformed(&cause.to_string()))? {
        _ if depth > 0 => Err(malformed("an array is not closed")),
        (rest, OscPacket::Message(message)) if rest.iter().all(|&byte| byte == 0) => Ok(message),
        _ => Err(malformed("a message has bytes after its arguments")),
    }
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
                [argument] => value(argument),
                many => list(many),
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

fn list(arguments: &[OscType]) -> Option<Value> {
    arguments.iter().map(value).collect::<Option<_>>().map(Value::List)
}

fn value(argument: &OscType) -> Option<Value> {
    Some(match argument {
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
        OscType::Array(array) => return list(&array.content),
        OscType::Nil | OscType::Inf => return None,
    })
}

/// A name as a part of an address, with its slash.
pub(crate) fn part(name: &str) -> String {
    format!("/{}", utf8_percent_encode(name, FORBIDDEN))
}

/// A pose as `convention` leads out of the world.
pub(crate) fn pose_arguments(pose: Pose, convention: &Convention) -> Vec<OscType> {
    let mut rotation = convention.rotation(pose.rotation).to_array();
    rotation.rotate_right(convention.has_w_first().into());
    let position = convention.position(pose.position).to_array();
    position.into_iter().map(float).chain(rotation.map(OscType::Float)).collect()
}

/// Many receivers know only 32 bits, but those put a place on a map half a metre out.
fn float(number: f64) -> OscType {
    let narrow = number as f32;
    let is_near = (f64::from(narrow) - number).abs() <= 1e-3;
    if is_near { OscType::Float(narrow) } else { OscType::Double(number) }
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
        Value::Float(number) => float(number),
        Value::Text(text) if !text.contains('\0') => OscType::String(text),
        Value::Bytes(bytes) => OscType::Blob(bytes),
        Value::List(items) => {
            let content = items.into_iter().map(argument).collect::<Option<_>>()?;
            OscType::Array(OscArray { content })
        }
        Value::Text(_) | Value::Map(_) => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(elements: &[&[u8]]) -> Vec<u8> {
        let sized = elements.iter().map(|it| [&(it.len() as u32).to_be_bytes(), *it].concat());
        [BUNDLE.to_vec(), Vec::from_iter(sized).concat()].concat()
    }

    fn actions(datagram: &[u8]) -> Vec<Option<Action>> {
        let changes = decode(datagram, &Convention::default());
        changes.into_iter().map(|change| Some(change.ok()?.action)).collect()
    }

    fn set(value: Value) -> Option<Action> {
        Some(Action::Property("a".into(), value))
    }

    #[test]
    fn a_bad_message_in_a_bundle_is_refused_alone() {
        let good = b"/a\0\0,T\0\0";
        for bad in [
            &b"/a\0\0,?\0\0"[..],
            b"/a\0\0,s\0\0\xff\0\0\0",
            b"/a\0\0,T[F\0\0\0\0",
            b"/a\0\0,T\0\0more",
            b"/a\0\0\0\0\0\x01",
            b"/a\0",
            b"",
            b"#bundle\0",
            &bundle(&[good])[..23],
        ] {
            let found = actions(&bundle(&[&bundle(&[bad, good]), good]));
            assert_eq!(found, [None, set(Value::Bool(true)), set(Value::Bool(true))], "{bad:?}");
        }
    }

    #[test]
    fn symbols_brackets_in_text_padding_and_old_messages_are_read() {
        assert_eq!(actions(b"/a\0\0,S\0\0SOS\0"), [set(Value::Text("SOS".into()))]);
        assert_eq!(actions(b"/go\0"), [Some(Action::Say("go".into()))]);
        assert_eq!(actions(b"/a\0\0,T\0\0\0\0\0\0"), [set(Value::Bool(true))]);
        let text = "[".repeat(2003);
        assert_eq!(actions(format!("/a\0\0,s\0\0{text}\0").as_bytes()), [set(Value::Text(text))]);
    }

    #[test]
    fn bundles_nest_as_deeply_as_a_datagram_allows() {
        let nested = (0..3000).fold(b"/a\0\0,T\0\0".to_vec(), |inner, _| bundle(&[&inner]));
        assert_eq!(actions(&nested), [set(Value::Bool(true))]);
    }
}
