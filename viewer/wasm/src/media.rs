//! What the page can do with audio and video.

use alloc::string::ToString;
use core::iter::from_fn;

use dive_core::{EntityId, Medium, RtpHeader, StreamFormat, StreamPacket, Streams};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::json::{Answer, Bytes};

/// The core's own encoding of this is the wire's.
#[derive(Deserialize, Serialize)]
#[serde(remote = "RtpHeader")]
struct Fields {
    marker: bool,
    sequence: u16,
    timestamp: u32,
    ssrc: u32,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct HeaderJson(#[serde(with = "Fields")] RtpHeader);

/// Sends the bytes beside the call as a packet of Opus.
pub(crate) fn speak(
    mut streams: Streams<'_>,
    from: EntityId,
    HeaderJson(header): HeaderJson,
    opus: &[u8],
) -> Answer {
    streams.send(from, &StreamFormat::audio("opus", 48_000, 2), header, opus)?;
    Ok(Json::Null)
}

pub(crate) fn take_packets(mut streams: Streams<'_>, mut bytes: Bytes<'_>) -> Answer {
    let taken = from_fn(|| streams.next_packet()).map(|packet| {
        let StreamPacket { entity, sender, format, header, payload, .. } = packet;
        json!({
            "entity": entity.to_string(),
            "sender": sender.to_string(),
            "format": {
                "isVideo": format.medium == Medium::Video,
                "encoding": format.encoding.to_ascii_uppercase(),
                "clockRate": format.clock_rate,
                "channels": format.channels,
                "parameters": format.parameters,
            },
            "header": HeaderJson(header),
            "payload": bytes.write(payload.into()),
        })
    });
    Ok(taken.collect())
}
