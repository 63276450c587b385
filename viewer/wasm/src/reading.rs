//! What the page can ask about an entity.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use dive_core::{Duration, Entity, Gateway, Grab, Transform, WorldTime};
use serde::Deserialize;
use serde_json::json;

use crate::handles::Handles;
use crate::json::{Answer, Bytes};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Question {
    Id,
    Handle,
    Name,
    Path,
    Parent,
    Children,
    ChildCount,
    Types,
    IsA(String),
    Keys,
    Property(String),
    Links,
    IsEphemeral,
    IsStub,
    MayWrite,
    Bounds,
    Age,
    /// With a sound's duration, and so many seconds ago.
    Playhead(Option<f64>, f64),
    Transform,
    Grab,
    Gateway,
}

pub(crate) fn answer(
    entity: Entity<'_>,
    question: Question,
    (handles, time): (&Handles, Option<WorldTime>),
    (world, mut bytes): (&dive_core::World, Bytes<'_>),
) -> Answer {
    let handle = |entity: Entity<'_>| handles.of(entity.id());
    Ok(match question {
        Question::Id => entity.id().to_string().into(),
        Question::Handle => handle(entity).into(),
        Question::Name => entity.name().into(),
        Question::Path => entity.path().into(),
        Question::Parent => entity.parent().and_then(handle).into(),
        Question::Children => entity.children().filter_map(handle).collect(),
        Question::ChildCount => entity.children().len().into(),
        Question::Types => entity.types().collect(),
        Question::IsA(name) => entity.is_a(&name).into(),
        Question::Keys => entity.keys().collect(),
        Question::Property(key) => json!(entity.property(&key).map(|value| bytes.write(value))),
        Question::Links => {
            let links = entity.links().map(|link| {
                let (target, address) = (link.entity().and_then(handle), link.target().to_string());
                json!({ "name": link.name(), "target": target, "address": address })
            });
            links.collect()
        }
        Question::IsEphemeral => entity.id().is_ephemeral().into(),
        Question::IsStub => entity.is_stub().into(),
        Question::MayWrite => world.may_write(entity.id()).into(),
        Question::Bounds => {
            json!(
                entity
                    .bounds()
                    .map(|bounds| [bounds.min.to_array(), bounds.max.to_array()].concat())
            )
        }
        Question::Age => {
            let age = time.and_then(|time| entity.locate(time, dive_core::Frame::Parent)?.age);
            age.map(|age| age.as_micros() as f64 / 1e6).into()
        }
        Question::Playhead(duration, ago) => {
            let then = time.map(|time| time - Duration::from_micros((ago * 1e6) as u64));
            then.and_then(|then| playhead(entity, then, duration)).into()
        }
        Question::Transform => {
            let Transform { pose, scale } = entity.transform();
            json!({
                "position": pose.position.to_array(),
                "rotation": pose.rotation.to_array(),
                "scale": scale.to_array(),
            })
        }
        Question::Grab => match entity.grab() {
            Grab::Free => "free",
            Grab::Asking | Grab::Mine => "mine",
            Grab::Theirs(_) => "theirs",
        }
        .into(),
        Question::Gateway => {
            let gateway = Gateway::of(entity)?;
            let via = Vec::from_iter(gateway.proxies());
            json!({ "world": gateway.world(), "via": via, "open": gateway.is_open, "at": gateway.at })
        }
    })
}

fn playhead(
    entity: Entity<'_>,
    time: WorldTime,
    duration: Option<f64>,
) -> Option<serde_json::Value> {
    let found = duration.map_or(entity.playhead(time), |it| entity.playhead_within(time, it))?;
    Some(json!({
        "start": found.start.as_micros(),
        "age": (time - found.start).as_micros() as f64 / 1e6,
        "progress": found.progress.name(),
        "seconds": found.seconds,
        "speed": found.playback.speed,
        "from": found.playback.from,
        "loop": found.playback.looping.name(),
    }))
}
