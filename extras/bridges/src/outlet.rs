//! What is under one entity as OSC, frame by frame.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dive_core::{Entity, EntityId, Event, Frame, Message, PropertyKey, Transform, Vec3, WorldTime};
use dive_recordings::Convention;
use dive_std::Host;
use rosc::{OscMessage, OscPacket, OscType};

use crate::change::{MAX_DEPTH, Refusal};
use crate::{osc, vmc};

/// Nothing repairs OSC, and its receiver may start late, so all is sent again this often.
const REFRESH: Duration = Duration::from_secs(1);
/// A bundle stays within one Ethernet frame.
const MAX_BUNDLE: usize = 1400;
/// The most that every system sends in a datagram.
const MAX_MESSAGE: usize = 8192;

/// Which addresses an [`Outlet`] sends.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Dialect {
    /// Each entity's path, with poses in this convention.
    Plain(Convention),
    /// VMC's, for the entities that it has one for.
    Vmc,
}

/// Sends poses as they are now, properties, and what is said. It takes the host's events and
/// messages.
pub struct Outlet {
    at: String,
    /// It leads out of the world.
    dialect: Dialect,
    sent: HashMap<EntityId, Transform>,
    refreshed: Option<Instant>,
    began: Instant,
    /// The last frame of VMC.
    model: Vec<OscMessage>,
}

/// What one frame has to tell.
struct News<'a> {
    now: WorldTime,
    is_refresh: bool,
    keys: HashMap<EntityId, Vec<PropertyKey>>,
    said: HashMap<EntityId, Vec<Message>>,
    /// The names that lead to the entity in hand.
    steps: Vec<&'a str>,
    transforms: HashMap<EntityId, Transform>,
    messages: Vec<OscMessage>,
}

impl Outlet {
    /// Makes one for what is at and under the path `at`, which need not exist yet.
    pub fn new(host: &mut Host, at: &str, dialect: Dialect) -> Self {
        host.messenger().set_listening(matches!(dialect, Dialect::Plain(_)));
        let dialect = match dialect {
            Dialect::Plain(convention) => Dialect::Plain(convention.inverse()),
            Dialect::Vmc => Dialect::Vmc,
        };
        let (sent, refreshed, model) = Default::default();
        Self { at: at.into(), dialect, sent, refreshed, began: Instant::now(), model }
    }

    /// The datagrams for what has changed since the last call, or with VMC for all if any has, and
    /// what had to be left out.
    pub fn next_frame(&mut self, host: &mut Host) -> Vec<Result<Vec<u8>, Refusal>> {
        let is_refresh = self.refreshed.is_none_or(|last| last.elapsed() >= REFRESH);
        if is_refresh {
            self.refreshed = Some(Instant::now());
        }
        // A frame of VMC is whole: at `Apply`, a receiver adds up the blend shapes since the last.
        let is_vmc = matches!(self.dialect, Dialect::Vmc);
        let mut news = News::gather(host, is_refresh || is_vmc);
        if let Some(top) = host.world().find(&self.at) {
            self.visit(top, &mut news);
        }
        self.sent = news.transforms;
        if is_vmc {
            if news.messages.is_empty() || !is_refresh && news.messages == self.model {
                return Vec::new();
            }
            self.model.clone_from(&news.messages);
            news.messages.extend(vmc::end_of_frame(self.began.elapsed()));
        }
        bundle(news.messages)
    }

    fn visit<'a>(&self, entity: Entity<'a>, news: &mut News<'a>) {
        let moved = self.movement(entity, news);
        let changed = news.keys.remove(&entity.id()).unwrap_or_default();
        let properties = entity
            .keys()
            .filter(|&key| news.is_refresh || changed.iter().any(|changed| &**changed == key))
            .filter_map(|key| Some((key, entity.property(key)?)));

        let (steps, out) = (&news.steps, &mut news.messages);
        match self.dialect {
            Dialect::Vmc => {
                out.extend(moved.and_then(|(now, _)| vmc::pose_message(steps, now.pose)));
                out.extend(
                    properties.filter_map(|(k, value)| vmc::blend_message(steps, k, &value)),
                );
            }
            Dialect::Plain(convention) => {
                let mut add = |key: &str, args: Vec<OscType>| {
                    let addr = steps.iter().chain([&key]).map(|name| osc::part(name)).collect();
                    out.push(OscMessage { addr, args });
                };
                if let Some((now, is_scaled)) = moved {
                    add("pose", osc::pose_arguments(now.pose, &convention));
                    if is_scaled {
                        let scale = convention.scale(now.scale).to_array();
                        add("scale", scale.map(OscType::Float).into());
                    }
                }
                for (key, value) in properties {
                    osc::arguments(value).into_iter().for_each(|args| add(key, args));
                }
                for message in news.said.remove(&entity.id()).unwrap_or_default() {
                    let args = message.params.into_iter().filter_map(|(_, v)| osc::argument(v));
                    add(&message.method, args.collect());
                }
            }
        }
        if news.steps.len() + 1 < MAX_DEPTH {
            for child in entity.children() {
                news.steps.push(child.name());
                self.visit(child, news);
                news.steps.pop();
            }
        }
    }

    /// Its transform if that is to be sent, and whether it is or was scaled.
    fn movement(&self, entity: Entity<'_>, news: &mut News<'_>) -> Option<(Transform, bool)> {
        let location = entity.locate(news.now, Frame::Parent).filter(|location| location.valid);
        let (now, before) = (location?.transform, self.sent.get(&entity.id()).copied());
        // What was never posed is a folder, or a bone that the model lacks.
        if before.is_none() && entity.pose_time().is_none() && now == Transform::IDENTITY {
            return None;
        }
        let was_scaled = before.is_some_and(|before| before.scale != Vec3::ONE);
        news.transforms.insert(entity.id(), now);
        (news.is_refresh || before != Some(now))
            .then_some((now, was_scaled || now.scale != Vec3::ONE))
    }
}

fn bundle(messages: Vec<OscMessage>) -> Vec<Result<Vec<u8>, Refusal>> {
    let (mut bundles, mut refusals) = (Vec::<Vec<u8>>::new(), Vec::new());
    for packet in messages.into_iter().map(OscPacket::Message) {
        let encoded = rosc::encoder::encode(&packet).ok().filter(|it| it.len() <= MAX_MESSAGE);
        let Some(bytes) = encoded else {
            if let OscPacket::Message(message) = packet {
                refusals.push(Refusal::TooLarge(message.addr));
            }
            continue;
        };
        let element = [&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat();
        match bundles.last_mut().filter(|last| last.len() + element.len() <= MAX_BUNDLE) {
            Some(last) => last.extend(element),
            None => bundles.push([&osc::BUNDLE[..], &element].concat()),
        }
    }
    bundles.into_iter().map(Ok).chain(refusals.into_iter().map(Err)).collect()
}

impl News<'_> {
    fn gather(host: &mut Host, is_refresh: bool) -> Self {
        let mut keys = HashMap::<_, Vec<_>>::new();
        while let Some(event) = host.next_event() {
            if let Event::Property(id, key) = event {
                keys.entry(id).or_default().push(key);
            }
        }
        let mut said = HashMap::<_, Vec<_>>::new();
        while let Some(received) = host.messenger().next_message() {
            said.entry(received.message.to).or_default().push(received.message);
        }
        let now = host.world_time().unwrap_or_default();
        let (steps, transforms, messages) = Default::default();
        Self { now, is_refresh, keys, said, steps, transforms, messages }
    }
}
