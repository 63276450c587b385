//! The part of transport that needs no heap, and that peers and trackers share.

mod tail;

pub(crate) use tail::Tail;

use crate::wire::{Cipher, Class, ENVELOPE_ROOM, Epoch, Header, Keyring, Ssrc, WorldTag};
use crate::{Address, Destination, DropReason, GroupId, Incarnation, Ticket, WorldTime};

/// A datagram that the caller should send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transmit {
    /// Where to.
    pub to: Destination,
    /// How many bytes of the buffer it takes.
    pub len: usize,
}

/// What a datagram is and where it goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    pub(crate) class: Class,
    pub(crate) group: GroupId,
    pub(crate) to: Destination,
    recipient: Option<Ssrc>,
}

impl Envelope {
    pub(crate) fn to_group(class: Class, group: GroupId) -> Self {
        let to = Destination::Group(group);
        Self { class, group, to, recipient: None }
    }

    pub(crate) fn to_peer(class: Class, group: GroupId, (peer, address): Contact) -> Self {
        Self { class, group, to: Destination::Peer(address), recipient: Some(peer.into()) }
    }
}

/// A peer, and the address that its datagrams come from.
pub(crate) type Contact = (Incarnation, Address);

/// One incarnation in one world: it seals what it sends, and screens what arrives.
pub(crate) struct Endpoint {
    pub(crate) me: Incarnation,
    pub(crate) world: WorldTag,
    pub(crate) keyring: Keyring,
    cipher: Cipher,
    /// The next number for any class but updates.
    sequence: u64,
}

impl Endpoint {
    pub(crate) fn new(ticket: &Ticket, me: Incarnation) -> Self {
        let keyring = Keyring::new(ticket.key());
        Self { me, world: ticket.tag(), cipher: keyring.cipher_of(me), keyring, sequence: 0 }
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn change_key(&mut self, ticket: &Ticket) {
        *self = Self { sequence: self.sequence, ..Self::new(ticket, self.me) };
    }

    /// The most that a body can hold in a datagram of this size.
    pub(crate) fn room(&self, group: GroupId, datagram: usize) -> usize {
        datagram - ENVELOPE_ROOM - Header::len_in(group) - self.keyring.tag_len()
    }

    /// Writes a datagram to `out` and returns its length. Only updates bring their own number.
    pub(crate) fn seal(
        &mut self,
        (envelope, number): (Envelope, Option<u64>),
        (epoch, time): (Epoch, WorldTime),
        body: &[u8],
        out: &mut [u8],
    ) -> usize {
        debug_assert_eq!(number.is_some(), envelope.class == Class::Update);
        let header = Header {
            class: envelope.class,
            world: self.world,
            key_id: self.keyring.id(),
            group: envelope.group,
            sender: self.me,
            recipient: envelope.recipient,
            sequence: number.unwrap_or(self.sequence),
            epoch_tag: epoch.tag(),
            time,
        };
        self.sequence += u64::from(number.is_none());
        self.cipher.seal(&header, epoch, body, out)
    }

    /// Reads the header, and refuses whatever it alone shows to be of no use.
    pub(crate) fn screen(&self, datagram: &[u8]) -> Result<Header, DropReason> {
        let ours = Header::world_of(datagram) == Some(self.world);
        let header = match Header::read(datagram) {
            Ok(header) if ours => header,
            Ok(_) => return Err(DropReason::OtherWorld),
            Err(reason) if ours => return Err(reason),
            Err(_) => return Err(DropReason::Foreign),
        };
        if header.sender == self.me {
            return Err(DropReason::Own);
        }
        self.keyring.check_id(header.key_id).map(|()| header)
    }
}
