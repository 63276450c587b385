//! Opening what arrives, and handing it to the part of the peer that it is for.

use super::mail::Mailroom;
use super::{Editor, Peer};
use crate::transport::{Source, Synced};
use crate::wire::{
    Answer, Class, Frame, GripKind, Header, Mark, Probe, Reader, TRACKER_DATAGRAM, unbundle,
};
use crate::{Address, DropReason, GroupId, Medium};

impl Peer {
    pub(super) fn on_frame(&mut self, from: Address, bytes: &mut [u8]) -> Result<(), DropReason> {
        let mut bundle = match Frame::read(bytes).map_err(|_| DropReason::Foreign)? {
            (pass, Frame::Bundle(start)) => {
                self.proxies.admit(from, pass).map(|()| &mut bytes[start..])?
            }
            (pass, Frame::Signal(signal)) => {
                if self.proxies.on_signal(self.net.now, from, (pass, bytes), signal)? {
                    self.groups.on_new_way(&mut self.replica, &mut self.net);
                }
                return Ok(());
            }
        };
        while let Some(datagram) = unbundle(&mut bundle) {
            let datagram = datagram?;
            if let Some(mark) = Mark::read(datagram) {
                self.proxies.on_mark(from, mark);
            } else if let Err(reason) = self.accept((from, true), datagram) {
                self.replica.counters.count_drop(reason);
            }
            self.follow_replica();
        }
        Ok(())
    }

    pub(super) fn accept(
        &mut self,
        (from, bundled): (Address, bool),
        datagram: &mut [u8],
    ) -> Result<(), DropReason> {
        let header = self.net.link.endpoint.screen(datagram)?;
        if let Some(medium) = Medium::of(header.class) {
            return self.accept_media(medium, (&header, from), datagram);
        }
        self.groups.get(header.group).ok_or(DropReason::NotJoined)?;
        let len = datagram.len();
        // A tracker beside its sponsor reaches the sponsor's proxy only through that.
        let is_ward = header.class == Class::Report && self.sponsor.has(header.sender);
        let sealed = (is_ward && !bundled && self.proxies.is_remote())
            .then(|| heapless::Vec::<u8, TRACKER_DATAGRAM>::from_slice(datagram).ok());
        let (source, body) = self.net.open((&header, from), datagram)?;
        if let Some(sealed) = sealed.flatten().filter(|_| source.fresh) {
            self.proxies.pass_on(&sealed);
        }
        if self.diagnosis.is_on() {
            let around = (&self.groups, &self.proxies);
            if self.diagnosis.observe(&mut self.net, around, (&header, &source), (len, body))? {
                return Ok(());
            }
        }
        if !bundled && header.recipient.is_none() && source.fresh {
            self.proxies.on_multicast(self.net.now, source.peer);
        }
        match (header.class, header.group) {
            (Class::Answer, _) => return self.on_answer(&header, &source, Reader(body)),
            (Class::Retired, GroupId::WORLD) => self.retirement.on_notice(&self.ticket),
            (Class::Hail | Class::Enlist, GroupId::WORLD) => {
                return self.on_tracker(header.class, &source, body);
            }
            (Class::Hello, GroupId::WORLD) if source.fresh => drop(self.hails.take(self.net.now)),
            (Class::Grab, _) => {
                let grabber = match Reader(body).take()? {
                    GripKind::Grab => &mut self.grabber,
                    GripKind::Duty => &mut self.volunteer.grabber,
                };
                grabber.on_grab(&mut self.replica.world, self.net.now, (&header, &source), body)?;
            }
            (Class::Refresh, group) => self.grabber.on_refresh(&self.replica.world, group),
            (class, group) if Mailroom::takes(class, body) => {
                let crowd = self.groups.get(group).map(|member| member.crowd()).unwrap_or_default();
                let (mail, desk) = self.desk();
                return mail.receive(desk, (&header, &source, crowd), body);
            }
            _ => {}
        }
        let handled = self.groups.with(
            (&mut self.replica, &mut self.net),
            header.group,
            |member, replica, net| member.receive(replica, net, (&header, &source), body),
        );
        handled.unwrap_or(Err(DropReason::NotJoined))
    }

    fn on_answer(
        &mut self,
        header: &Header,
        source: &Source,
        mut body: Reader<'_>,
    ) -> Result<(), DropReason> {
        let answer = &body.take()?;
        let is_partial = body.0.first().is_some_and(|flags| flags & Answer::PARTIAL != 0);
        let (synced, round_trip) = self.net.on_answer(header, source, answer)?;
        if matches!(synced, Synced::Apart) {
            return Ok(());
        }
        self.clocks().follow(synced);
        self.groups.with((&mut self.replica, &mut self.net), header.group, |member, _, net| {
            member.on_answer(net.now, source, (answer, is_partial), round_trip);
        });
        Ok(())
    }

    fn on_tracker(&mut self, class: Class, source: &Source, body: &[u8]) -> Result<(), DropReason> {
        let member = self.groups.world();
        // Silence sends the tracker to another peer.
        if !member.is_serving(&self.replica) || !self.net.timekeeper.has_epoch() {
            return Ok(());
        }
        if class == Class::Enlist {
            let Self { replica, groups, author, net, .. } = self;
            let (world, time) = (&mut replica.world, net.world_time());
            let mut editor = Editor { world, groups, author, time };
            return self.sponsor.on_enlist(&mut editor, net, source, body);
        }
        let Probe { nonce } = Reader(body).take()?;
        let reluctant = self.replica.world.shards.interest.is_partial();
        if self.sponsor.has_room() {
            self.hails.on_hail(&mut self.net, (source, member.crowd()), nonce, reluctant);
        }
        Ok(())
    }
}
