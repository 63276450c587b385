//! An entity's stream out of a world, as plain RTP.

use std::mem;
use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use dive_std::{EntityId, Feed, Host, Incarnation, Medium, StreamFormat, StreamPacket};

use crate::format::is_same;
use crate::{Error, Notice, check_sdp_file, save_sdp, write_rtp};

/// After this much silence, another peer's packets may take the sender's place.
const TAKE_OVER: Duration = Duration::from_millis(500);

/// Gives one stream to a player. It takes all the host's packets.
pub struct Outlet {
    socket: UdpSocket,
    to: SocketAddr,
    sdp: Option<PathBuf>,
    /// An RTP session has one medium (RFC 3550, section 5.2).
    medium: Option<Medium>,
    entity: Option<EntityId>,
    /// What the player has been told to expect.
    format: Option<StreamFormat>,
    sender: Option<(Incarnation, Instant)>,
    passed: u64,
    told_of_rival: bool,
    is_failing: bool,
}

impl Outlet {
    /// Sends to `HOST:PORT`, and writes `sdp` once the format is known and when that changes.
    /// With no `medium`, it takes the first that it hears.
    pub fn open(to: &str, medium: Option<Medium>, sdp: Option<PathBuf>) -> Result<Self, Error> {
        sdp.as_deref().map(check_sdp_file).transpose()?;
        let (socket, to) = aim(to)?;
        let (entity, format, sender, passed, told_of_rival, is_failing) = Default::default();
        Ok(Self {
            socket,
            to,
            sdp,
            medium,
            entity,
            format,
            sender,
            passed,
            told_of_rival,
            is_failing,
        })
    }

    /// Where it sends.
    pub fn address(&self) -> SocketAddr {
        self.to
    }

    /// How many packets it has sent.
    pub fn passed(&self) -> u64 {
        self.passed
    }

    /// Listens to `entity` from now on, and passes on what has come. Call it after every poll.
    pub fn pump(
        &mut self,
        host: &mut Host,
        entity: Option<EntityId>,
        mut tell: impl FnMut(Notice),
    ) -> Result<(), Error> {
        while let Some(packet) = host.streams().next_packet() {
            if self.entity == Some(packet.entity) && self.takes(packet.format.medium) {
                self.pass(host, &packet, &mut tell)?;
            }
        }
        if entity != self.entity {
            self.listen(host, false);
            self.entity = entity;
            self.listen(host, true);
        }
        // While packets flow, they say what the format is.
        if let Some(entity) = entity.filter(|_| self.is_vacant()) {
            let mut media = Medium::ALL.into_iter().filter(|&m| self.takes(m));
            if let Some(format) = media.find_map(|m| host.streams().format_of(entity, m).cloned()) {
                self.describe(&format, &mut tell)?;
            }
        }
        Ok(())
    }

    fn pass(
        &mut self,
        host: &mut Host,
        packet: &StreamPacket,
        tell: &mut impl FnMut(Notice),
    ) -> Result<(), Error> {
        if !self.is_vacant() && self.sender.is_some_and(|(peer, _)| peer != packet.sender) {
            if !mem::replace(&mut self.told_of_rival, true) {
                tell(Notice::Rival);
            }
            return Ok(());
        }
        self.sender = Some((packet.sender, Instant::now()));
        if self.medium.is_none() {
            self.settle_on(host, packet, tell);
        }
        let payload_type = self.describe(&packet.format, tell)?;
        let sent =
            self.socket.send_to(&write_rtp(payload_type, packet.header, &packet.payload), self.to);
        self.passed += u64::from(sent.is_ok());
        if let (false, Err(error)) = (mem::replace(&mut self.is_failing, sent.is_err()), sent) {
            tell(Notice::Unsent(error));
        }
        Ok(())
    }

    fn settle_on(&mut self, host: &mut Host, packet: &StreamPacket, tell: &mut impl FnMut(Notice)) {
        self.medium = Some(packet.format.medium);
        for other in Medium::ALL.into_iter().filter(|&other| other != packet.format.medium) {
            host.streams().listen_to(packet.entity, other, false);
            if host.streams().format_of(packet.entity, other).is_some() {
                tell(Notice::AlsoHas(other));
            }
        }
    }

    /// Follows a change of format, and returns the payload type that the player expects for it.
    fn describe(
        &mut self,
        format: &StreamFormat,
        tell: &mut impl FnMut(Notice),
    ) -> Result<u8, Error> {
        let sdp = self.sdp.as_ref().filter(|_| !format.encoding.is_empty());
        match self.format.as_ref().filter(|known| is_same(known, format)) {
            // The player may have read the file before the first packet showed its number.
            Some(known) if sdp.is_some() => return Ok(known.payload_type),
            Some(_) => {}
            None => {
                sdp.map(|path| save_sdp(path, format, self.to)).transpose()?;
                tell(Notice::Format(self.format.insert(format.clone()).clone()));
            }
        }
        Ok(format.payload_type)
    }

    fn listen(&self, host: &mut Host, on: bool) {
        let media = Medium::ALL.into_iter().filter(|&m| self.takes(m));
        for (entity, medium) in media.filter_map(|medium| Some((self.entity?, medium))) {
            host.streams().listen_to(entity, medium, on);
        }
    }

    fn takes(&self, medium: Medium) -> bool {
        self.medium.is_none_or(|own| own == medium)
    }

    fn is_vacant(&self) -> bool {
        self.sender.is_none_or(|(_, heard)| heard.elapsed() > TAKE_OVER)
    }
}

/// A socket for sending to a player at `HOST:PORT`, and that address.
pub fn aim(to: &str) -> Result<(UdpSocket, SocketAddr), Error> {
    Feed::aim(to).map_err(|error| Error::Address(to.into(), error))
}
