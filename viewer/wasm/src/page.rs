//! A page's peer, and the calls that are about no one entity.

use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::iter::from_fn;

use dive_core::wire::unbundle;
use dive_core::{
    Address, Aura, Config, Duration, EntityId, GroupId, Instant, MAX_DATAGRAM, Medium, Message,
    Peer, Seed,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::handles::Subject;
use crate::json::{Answer, Bytes, Entries, Failure};
use crate::media::{self, HeaderJson};
use crate::mirror::Mirror;
use crate::reading::{self, Question};
use crate::status;
use crate::writing::{self, Edit};

/// The only address: whatever is at the other end of the WebSocket.
pub(crate) const PROXY: Address = Address([1; 24]);
/// Half of what `dive view` takes in one message.
const MAX_BATCH: usize = 64 << 10;
/// A page is often busy while it starts, and must not take that for an empty world.
const PATIENCE: Duration = Duration::from_secs(5);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Call {
    Start {
        ticket: String,
        entropy: [u8; 32],
        salt: u64,
    },
    Read(Subject, Question),
    Write(Subject, Edit),
    FindPath(String),
    OfType(String),
    /// At most this many entities whose names hold a text, in any case.
    Search(String, usize),
    SetAura(Option<([f64; 3], f64)>),
    /// Joins it, leaves it, or with neither lets the aura decide.
    ChooseGroup(String, Option<bool>),
    Post {
        to: Subject,
        from: Subject,
        method: String,
        params: Entries,
        said: bool,
    },
    TakeMessages,
    /// Whether to take audio, and video.
    Listen(bool, bool),
    Speak(Subject, HeaderJson),
    TakePackets,
    Standing,
    Survey,
    Flush,
    Leave,
}

pub(crate) struct Page {
    pub(crate) peer: Peer,
    pub(crate) mirror: Mirror,
}

pub(crate) fn call(page: &mut Option<Page>, now: Instant, call: Call, bytes: Bytes<'_>) -> Answer {
    if let Call::Start { ticket, entropy, salt } = &call {
        let mut config = Config::new(ticket.parse()?);
        (config.proxies, config.multicast, config.patience) = ([PROXY].into(), false, PATIENCE);
        let mut peer = Peer::new(config, Seed::from_entropy(*entropy)?, now)?;
        peer.messenger(now).set_listening(true);
        peer.set_metering(now, true);
        *page = Some(Page { peer, mirror: Mirror::new(*salt) });
    }
    page.as_mut().ok_or("the peer has not started")?.call(now, call, bytes)
}

impl Page {
    pub(crate) fn receive(&mut self, now: Instant, mut batch: &mut [u8]) {
        while let Some(Ok(frame)) = unbundle(&mut batch) {
            self.peer.receive(now, PROXY, frame);
        }
    }

    pub(crate) fn transmit(&mut self, now: Instant, batch: &mut Vec<u8>) {
        let mut frame = [0; MAX_DATAGRAM];
        while batch.len() < MAX_BATCH
            && let Some(transmit) = self.peer.transmit(now, &mut frame)
        {
            batch.extend((transmit.len as u16).to_be_bytes());
            batch.extend(&frame[..transmit.len]);
        }
        // The peer tells its proxy of these itself.
        while self.peer.next_subscription().is_some() {}
    }

    fn call(&mut self, now: Instant, call: Call, mut bytes: Bytes<'_>) -> Answer {
        let Self { peer, mirror } = self;
        let id = |subject: &Subject| -> Result<EntityId, Failure> {
            Ok(mirror.handles.resolve(subject).ok_or(dive_core::Error::NoSuchEntity)?)
        };
        match call {
            Call::Start { .. } => {
                let ticket = peer.ticket();
                return Ok(json!({ "name": ticket.name(), "open": ticket.key().is_none() }));
            }
            // The page may ask after an entity that has gone since its last frame.
            Call::Read(subject, question) => {
                if let Some(entity) = id(&subject).ok().and_then(|id| peer.world().entity(id)) {
                    let time = peer.world_time_at(now);
                    return reading::answer(
                        entity,
                        question,
                        (&mirror.handles, time),
                        (peer.world(), bytes),
                    );
                }
            }
            Call::Write(subject, edit) => {
                let id = id(&subject)?;
                if edit.poses() {
                    mirror.posed_here.insert(id);
                }
                return writing::apply(&mut peer.edit(now), id, edit, &bytes);
            }
            Call::FindPath(path) => {
                return Ok(json!(peer.world().find(&path).and_then(|e| mirror.handles.of(e.id()))));
            }
            Call::OfType(name) => {
                return Ok(json!(mirror.rosters.of(name, peer.world(), &mirror.handles)));
            }
            Call::Search(text, limit) => {
                let (text, all) = (text.to_lowercase(), peer.world().entities());
                let found = all.filter(|entity| entity.name().to_lowercase().contains(&text));
                return Ok(found.filter_map(|e| mirror.handles.of(e.id())).take(limit).collect());
            }
            Call::SetAura(aura) => {
                let aura = aura.map(|(centre, radius)| Aura::new(centre.into(), radius));
                peer.set_aura(aura.transpose()?);
            }
            Call::ChooseGroup(name, choice) => match (GroupId::named(&name), choice) {
                (group, Some(true)) => peer.join_group(group),
                (group, Some(false)) => peer.leave_group(group),
                (group, None) => peer.reset_group(group),
            },
            Call::Post { to, from, method, params, said } => {
                let mut message = Message::new(id(&to)?, &method);
                (message.from, message.params) = (id(&from)?, bytes.read_all(params)?);
                let mut messenger = peer.messenger(now);
                if said { messenger.say(&message) } else { messenger.send(&message) }?;
            }
            Call::TakeMessages => {
                let mut messenger = peer.messenger(now);
                let taken = from_fn(|| messenger.next_message()).map(|received| {
                    let Message { to, from, method, params, .. } = received.message;
                    json!({
                        "to": to.to_string(),
                        "from": from.to_string(),
                        "method": method,
                        "params": bytes.write_all(params),
                        "said": received.said,
                    })
                });
                return Ok(taken.collect());
            }
            Call::Listen(audio, video) => {
                peer.streams(now).listen(Medium::Audio, audio);
                peer.streams(now).listen(Medium::Video, video);
            }
            Call::Speak(from, header) => {
                return media::speak(peer.streams(now), id(&from)?, header, bytes.input);
            }
            Call::TakePackets => return media::take_packets(peer.streams(now), bytes),
            Call::Standing => return Ok(status::standing(peer)),
            Call::Survey => return Ok(status::survey(peer, mirror, now)),
            Call::Flush => peer.begin_flush(now, FLUSH_TIMEOUT),
            Call::Leave => peer.begin_leave(now, FLUSH_TIMEOUT),
        }
        Ok(Json::Null)
    }
}
