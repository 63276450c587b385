//! A member with modified code. It holds the world's key, so it reads everything, and sends
//! anything as anybody. It can also keep datagrams from a peer, as one on the path could.

use std::collections::BTreeMap;

use aes_gcm::aead::consts::U12;
use aes_gcm::aes::Aes128Enc;
use aes_gcm::aes::cipher::BlockCipherEncrypt;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use dive_core::wire::{Header, Origin, Reader, Record, RecordWriter, Standing, read_records};
use dive_core::{Incarnation, WorldTime};

use super::*;

/// The key of every [`Sim`]'s world.
const KEY: [u8; 16] = [7; 16];
/// A host number that no peer has.
const HOST: Host = 999;
pub(super) const FORGER: Incarnation = Incarnation(0x666);

pub(super) struct Forger {
    tape: Rc<RefCell<Vec<Vec<u8>>>>,
    withheld: Rc<RefCell<Vec<(Host, Class)>>>,
    tick: Header,
    epoch: u64,
    /// The next number of its updates in each group, and of all else.
    numbers: BTreeMap<Option<GroupId>, u64>,
}

impl Forger {
    /// Listens until it knows the world's clock.
    pub(super) fn new(sim: &mut Sim) -> Self {
        let tape = Rc::<RefCell<Vec<Vec<u8>>>>::default();
        let withheld = Rc::<RefCell<Vec<_>>>::default();
        let (recorder, barred) = (Rc::clone(&tape), Rc::clone(&withheld));
        sim.network.filter = Box::new(move |packet| {
            recorder.borrow_mut().push(packet.bytes.into());
            !barred.borrow().contains(&(packet.to, packet.header.class))
        });
        sim.run_for(secs(1));
        let tick = Header::read(&tape.borrow()[0]).unwrap();
        let mut forger = Self { tape, withheld, tick, epoch: 0, numbers: BTreeMap::new() };
        let (tick, standing) = forger.overheard(Class::Tick).remove(0);
        (forger.tick, forger.epoch) = (tick, Reader(standing).take::<Standing>().unwrap().epoch.0);
        forger
    }

    /// Keeps these classes from a peer, until the next call.
    pub(super) fn withhold(&self, host: Host, classes: &[Class]) {
        self.withheld.replace(classes.iter().map(|&class| (host, class)).collect());
    }

    /// The datagrams of a class since the last call, decrypted.
    pub(super) fn overheard(&self, class: Class) -> Vec<(Header, &'static [u8])> {
        let mut tape = self.tape.take();
        tape.dedup();
        let open = |bytes: Vec<u8>| {
            let header = Header::read(&bytes).ok().filter(|header| header.class == class)?;
            let (body, tag) = bytes.leak()[header.size()..].split_last_chunk_mut::<12>()?;
            let (cipher, nonce, context) = self.cipher(&header);
            cipher
                .decrypt_inout_detached(&nonce.into(), &context, body.into(), &(*tag).into())
                .unwrap();
            Some((header, &*body))
        };
        tape.into_iter().filter_map(open).collect()
    }

    /// The records of the updates since the last call.
    pub(super) fn overheard_records(&self) -> Vec<Record<'static>> {
        let mut records = Vec::new();
        for (Header { sender, time, .. }, body) in self.overheard(Class::Update) {
            read_records(body, Origin { sender, time }, |record| records.push(record)).unwrap();
        }
        records
    }

    /// The header of its own next datagram.
    pub(super) fn header(&mut self, sim: &Sim, class: Class, group: GroupId) -> Header {
        let number = self.numbers.entry((class == Class::Update).then_some(group)).or_default();
        let (sequence, sender) = (std::mem::replace(number, *number + 1), FORGER);
        Header { class, group, sender, sequence, time: now(sim), ..self.tick }
    }

    /// Sends a datagram to every peer.
    pub(super) fn send(&self, sim: &mut Sim, header: Header, body: &[u8]) {
        for host in sim.hosts() {
            self.send_to(sim, host, header, body);
        }
        sim.run_for(ms(1));
    }

    pub(super) fn send_to(&self, sim: &mut Sim, host: Host, header: Header, body: &[u8]) {
        let (mut body, (cipher, nonce, context)) = (body.to_vec(), self.cipher(&header));
        let tag =
            cipher.encrypt_inout_detached(&nonce.into(), &context, body.as_mut_slice().into());
        // Where it poses as a running peer, it takes that one's address too.
        let from = sim.hosts().into_iter().find(|&it| sim.peer(it).incarnation() == header.sender);
        sim.inject(
            from.unwrap_or(HOST),
            host,
            &[&header.to_bytes()[..], &body, &tag.unwrap()].concat(),
        );
    }

    /// Sends records in an update or a report.
    pub(super) fn write(&mut self, sim: &mut Sim, way: (Class, GroupId), records: &[Record<'_>]) {
        let header = self.header(sim, way.0, way.1);
        let origin = Origin { sender: FORGER, time: header.time };
        self.send(sim, header, &coded(Vec::new(), origin, records));
    }

    /// As `docs/protocol.md` has it.
    fn cipher(&self, header: &Header) -> (AesGcm<Aes128Enc, U12, U12>, [u8; 12], Vec<u8>) {
        let input =
            u128::from(u64::from_be_bytes(*b"dive1key")) << 64 | u128::from(header.sender.0);
        let mut key = input.to_be_bytes().into();
        Aes128Enc::new(&KEY.into()).encrypt_block(&mut key);
        let stream = if header.class == Class::Update { header.group.to_number() } else { 1 << 40 };
        let [_, _, _, _, nonce @ ..] =
            (u128::from(stream) << 48 | u128::from(header.sequence)).to_be_bytes();
        let mut context = header.to_bytes().to_vec();
        context.extend(self.epoch.to_le_bytes().iter().filter(|_| !header.class.is_handshake()));
        (AesGcm::new(&key), nonce, context)
    }
}

pub(super) fn now(sim: &Sim) -> WorldTime {
    sim.hosts().into_iter().filter_map(|host| sim.peer(host).world_time()).max().unwrap()
}

/// Appends records to the start of a body.
pub(super) fn coded(mut body: Vec<u8>, origin: Origin, records: &[Record<'_>]) -> Vec<u8> {
    let mut writer = RecordWriter::new(&mut body, 1 << 20, origin);
    records.iter().for_each(|record| writer.record(record).unwrap());
    drop(writer);
    body
}
