//! Plain RTP into a world.

use std::collections::BTreeMap;
use std::mem;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dive_std::{EntityId, Feed, Host, StreamFormat, Waker};

use crate::format::{is_interlude, is_same};
use crate::rtp::is_rtcp;
use crate::sdp::{blame, load_sdp};
use crate::{Error, Notice, fixed_format, read_rtp};

const ANNOUNCE_EVERY: Duration = Duration::from_millis(250);

/// What says which format a payload type stands for, where RFC 3551 does not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Legend {
    /// Nothing. Such packets pass as video with no encoding, which only a player can use.
    None,
    /// They all have this one.
    Format(StreamFormat),
    /// An SDP file. It need not exist until packets come, and is read again for each new source,
    /// since ffmpeg writes it as it starts.
    File(PathBuf),
}

/// What a payload type stands for at its latest source.
struct Meaning {
    ssrc: u32,
    /// `None` for what is not carried.
    format: Option<StreamFormat>,
    left_out: u16,
}

/// A UDP port whose RTP becomes an entity's stream.
pub struct Inlet {
    feed: Feed,
    legend: Legend,
    /// By payload type.
    meanings: BTreeMap<u8, Meaning>,
    current: Option<StreamFormat>,
    announce_at: Instant,
    told_of_junk: bool,
    told_of_shedding: bool,
}

impl Inlet {
    /// Listens at `HOST:PORT`. Whoever can reach that can stream into the world.
    pub fn open(address: &str, legend: Legend, waker: Waker) -> Result<Self, Error> {
        let feed = Feed::open(address, waker);
        let feed = feed.map_err(|error| Error::Address(address.into(), error))?;
        let current = match &legend {
            Legend::Format(format) => Some(format.clone()),
            Legend::File(path) if path.metadata().is_ok_and(|file| file.len() > 0) => {
                load_sdp(path, feed.address().port())?.into_iter().find(|f| !is_interlude(f))
            }
            _ => None,
        };
        Ok(Self {
            feed,
            legend,
            meanings: BTreeMap::new(),
            current,
            announce_at: Instant::now(),
            told_of_junk: false,
            told_of_shedding: false,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.feed.address()
    }

    /// Sends what has arrived from `entity`, or else announces the format. Call it after every
    /// poll, and poll at least twice a second.
    pub fn pump(
        &mut self,
        host: &mut Host,
        entity: EntityId,
        mut tell: impl FnMut(Notice),
    ) -> Result<(), Error> {
        for (from, datagram) in self.feed.arrivals() {
            if let Some((payload_type, mut header, payload)) = read_rtp(&datagram) {
                // A gap would pass for a loss.
                let others = self.meanings.values().filter(|it| it.ssrc == header.ssrc);
                header.sequence = others.fold(header.sequence, |n, it| n.wrapping_sub(it.left_out));
                match self.meaning(payload_type, header.ssrc, &mut tell) {
                    Meaning { format: Some(format), .. } => {
                        host.streams().send(entity, format, header, payload)?;
                        self.announce_at = Instant::now() + ANNOUNCE_EVERY;
                    }
                    Meaning { left_out, .. } => *left_out = left_out.wrapping_add(1),
                }
            } else if !is_rtcp(&datagram) && !mem::replace(&mut self.told_of_junk, true) {
                tell(Notice::NotRtp(from));
            }
        }
        if let Some(format) = self.current.as_ref().filter(|_| self.announce_at <= Instant::now()) {
            host.streams().announce(entity, format)?;
            self.announce_at = Instant::now() + ANNOUNCE_EVERY;
        }
        let is_shedding = host.peer().stream_counters().shed > 0;
        if is_shedding && !mem::replace(&mut self.told_of_shedding, true) {
            tell(Notice::Shedding);
        }
        Ok(())
    }

    fn meaning(&mut self, number: u8, ssrc: u32, tell: &mut impl FnMut(Notice)) -> &mut Meaning {
        let known = self.meanings.get(&number);
        if known.is_none_or(|known| known.ssrc != ssrc) {
            let (format, trouble) = self.look_up(number);
            let format = Some(format).filter(|it| !is_interlude(it) && !self.is_taken(it, ssrc));
            if let Some(format) = &format {
                if known.is_none_or(|old| old.format.as_ref() != Some(format)) {
                    trouble.into_iter().for_each(|error| tell(Notice::Undescribed(error)));
                    tell(Notice::Format(format.clone()));
                }
                self.current = Some(format.clone());
            }
            self.meanings.insert(number, Meaning { ssrc, format, left_out: 0 });
        }
        self.meanings.get_mut(&number).expect("it has just been looked up")
    }

    /// Whether the source sends the legend's one format under another number. This one is then
    /// something else, such as keypad tones.
    fn is_taken(&self, format: &StreamFormat, ssrc: u32) -> bool {
        let mut sent =
            self.meanings.values().filter(|it| it.ssrc == ssrc).flat_map(|it| &it.format);
        matches!(self.legend, Legend::Format(_))
            && fixed_format(format.payload_type).is_none()
            && sent.any(|other| is_same(other, format))
    }

    fn look_up(&self, payload_type: u8) -> (StreamFormat, Option<Error>) {
        // As video it keeps off the channel that mixers and voice chat listen to.
        let fallback = fixed_format(payload_type).unwrap_or(StreamFormat {
            payload_type,
            clock_rate: 0,
            ..StreamFormat::video("")
        });
        match &self.legend {
            Legend::Format(format) if fallback.encoding.is_empty() => {
                (StreamFormat { payload_type, ..format.clone() }, None)
            }
            Legend::File(path) => {
                let listed = load_sdp(path, self.address().port()).and_then(|formats| {
                    let found = formats.into_iter().find(|f| f.payload_type == payload_type);
                    found
                        .ok_or_else(|| blame(path, format!("it lacks payload type {payload_type}")))
                });
                listed.map_or_else(|error| (fallback, Some(error)), |format| (format, None))
            }
            _ => (fallback, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use dive_std::{Config, Options, Relay, RtpHeader, Ticket};

    use super::*;
    use crate::{parse_format, write_rtp};

    #[test]
    fn comfort_noise_and_tones_are_neither_played_as_speech_nor_a_change_of_format() {
        let relay = Relay::start(0.0, 0).unwrap();
        let config = Config::new(Ticket::open("test").unwrap());
        let mut host = Host::join_with(config, Options::relay(relay.address())).unwrap();
        let radio = host.edit().ensure_path("/radio").unwrap();
        let legend = Legend::Format(parse_format("pcmu").unwrap());
        let mut inlet = Inlet::open("127.0.0.1:0", legend, host.waker()).unwrap();
        let (socket, to) = Feed::aim(&inlet.address().to_string()).unwrap();
        for payload_type in [0, 13, 101, 0, 4] {
            socket.send_to(&write_rtp(payload_type, RtpHeader::default(), &[1]), to).unwrap();
        }
        let (mut told, began) = (Vec::new(), Instant::now());
        while told.len() < 2 && began.elapsed() < Duration::from_secs(60) {
            host.poll(Duration::from_millis(10)).unwrap();
            let note = |notice| match notice {
                Notice::Format(format) => told.push(format.encoding.to_string()),
                other => assert!(matches!(other, Notice::Shedding)),
            };
            inlet.pump(&mut host, radio, note).unwrap();
        }
        assert_eq!(told, ["PCMU", "G723"]);
        assert_eq!([13, 101].map(|number| inlet.meanings[&number].left_out), [1, 1]);
        host.abandon();
    }
}
