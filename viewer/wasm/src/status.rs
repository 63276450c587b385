//! How the peer stands, and what it knows of the network.

use alloc::collections::BTreeMap;
use alloc::string::ToString;
use alloc::vec::Vec;

use dive_core::{FlushStatus, GroupId, Instant, Peer, ProxyStatus, Status};
use serde_json::{Value as Json, json};

use crate::mirror::Mirror;
use crate::page::PROXY;

/// The most groups that a survey names. A grid has thousands.
const MAX_LISTED: usize = 200;

pub(crate) fn standing(peer: &Peer) -> Json {
    let proxy = peer.proxy_status(PROXY);
    json!({
        "status": match peer.status() {
            _ if peer.is_key_retired() => "keyRetired",
            Status::Joining => "joining",
            Status::CaughtUp | Status::First => "caughtUp",
            Status::Incomplete => "incomplete",
            Status::OverBudget => "overBudget",
            _ => "catchingUp",
        },
        "settled": peer.is_settled(),
        "admitted": proxy == Some(ProxyStatus::Admitted),
        "refusal": match proxy {
            Some(ProxyStatus::Refused(why)) => Some(why.to_string()),
            _ => None,
        },
        "flush": match peer.flush_status() {
            FlushStatus::Pending => "pending",
            FlushStatus::Unanswered => "unanswered",
            FlushStatus::Confirmed | FlushStatus::Stranded => "confirmed",
        },
        "entities": peer.world().len(),
    })
}

/// The traffic since the last survey. It calls the roll, whose answers time the next.
pub(crate) fn survey(peer: &mut Peer, mirror: &Mirror, now: Instant) -> Json {
    peer.call_roll(now);
    let reading = peer.read_meter(now).unwrap_or_default();
    let seconds = reading.span.as_micros().max(1) as f64 / 1e6;
    let peers = reading.senders.iter().map(|sender| {
        json!({
            "id": sender.peer.to_string(),
            "roundTrip": sender.round_trip.map(|took| took.as_micros() as f64 / 1e6),
            "loss": sender.flow.loss(),
            "rate": sender.flow.traffic.bytes as f64 / seconds,
        })
    });

    let world = peer.world();
    let names = mirror.carriers.iter().filter_map(|&id| world.entity(id)?.carried_group());
    let groups =
        BTreeMap::from_iter(names.map(|name| (name, world.is_joined(GroupId::named(name)))));
    let mut listed = Vec::from_iter(&groups);
    listed.sort_by_key(|&(_, &joined)| !joined);
    listed.truncate(MAX_LISTED);
    listed.sort();
    let listed = listed.iter().map(|(name, joined)| json!({ "name": name, "joined": joined }));
    json!({
        "peers": Vec::from_iter(peers),
        "loss": reading.members.loss(),
        "received": reading.received.bytes as f64 / seconds,
        "sent": reading.sent.bytes as f64 / seconds,
        "groups": Vec::from_iter(listed),
        "groupsKnown": groups.len(),
        "groupsJoined": groups.values().filter(|&&joined| joined).count(),
    })
}
