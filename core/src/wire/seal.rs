//! Encryption and authentication: AES-128-GCM with a 96-bit tag, under a key per incarnation.
//!
//! AES runs in hardware on hosts, and the block cipher doubles as the key derivation, so a
//! microcontroller links one primitive and no hash.

use aes::Aes128Enc;
use aes::cipher::BlockCipherEncrypt;
use aes_gcm::aead::consts::U12;
use aes_gcm::{AeadInOut, AesGcm, KeyInit};

#[cfg(not(feature = "alloc"))]
use super::lean_gcm::Gcm;
use super::{Buffer, Class, Epoch, Header};
use crate::{DropReason, Incarnation, WorldKey};

#[cfg(feature = "alloc")]
pub(crate) type Gcm = AesGcm<Aes128Enc, U12, U12>;

pub(crate) const TAG_LEN: usize = 12;
/// Every use of the cipher is behind this, so that without the feature none of it is linked.
pub(crate) const SEALING: bool = cfg!(feature = "sealing");

/// The keys that derive from a world's key, if it has one.
pub(crate) struct Keyring {
    key: Option<WorldKey>,
    id: u8,
}

impl Keyring {
    pub(crate) fn new(key: Option<WorldKey>) -> Self {
        let key = key.filter(|_| SEALING);
        let id = key.map_or(0, |key| derive(key, b"dive1 id", 0)[0].max(1));
        Self { key, id }
    }

    pub(crate) fn id(&self) -> u8 {
        self.id
    }

    /// The bytes that sealing adds to a datagram.
    pub(crate) fn tag_len(&self) -> usize {
        self.key.map_or(0, |_| TAG_LEN)
    }

    /// Tells most wrong keys from the header alone.
    pub(crate) fn check_id(&self, id: u8) -> Result<(), DropReason> {
        match (self.id, id) {
            (ours, theirs) if ours == theirs => Ok(()),
            (0, _) => Err(DropReason::Sealed),
            (_, 0) => Err(DropReason::Unsealed),
            _ => Err(DropReason::WrongKey),
        }
    }

    pub(crate) fn cipher_of(&self, sender: Incarnation) -> Cipher {
        let key = self.key.filter(|_| SEALING).map(|key| derive(key, b"dive1key", sender.0));
        Cipher(key.map(|key| Gcm::new(&key.into())))
    }

    /// Strengthens a secret that may come from a guessable device id.
    pub(crate) fn harden(&self, secret: [u8; 16]) -> [u8; 16] {
        let salt = self.key.map_or([0; 16], |key| derive(key, b"dive1own", 0));
        core::array::from_fn(|i| secret[i] ^ salt[i])
    }
}

/// What tells a world from others of its name, from the key that it began with.
#[cfg(feature = "alloc")]
pub(crate) fn world_id(first: WorldKey) -> u128 {
    u128::from_be_bytes(derive(first, b"dive1wid", 0))
}

/// One block of AES as a pseudo-random function.
fn derive(key: WorldKey, label: &[u8; 8], number: u64) -> [u8; 16] {
    let input = u128::from(u64::from_be_bytes(*label)) << 64 | u128::from(number);
    let mut block = input.to_be_bytes().into();
    Aes128Enc::new(&key.0.into()).encrypt_block(&mut block);
    block.into()
}

/// Seals and opens one sender's datagrams. In an open world it leaves them as they are.
pub(crate) struct Cipher(Option<Gcm>);

impl Cipher {
    /// Writes a whole datagram to `out`, which must have room for it, and returns its length.
    pub(crate) fn seal(&self, header: &Header, epoch: Epoch, body: &[u8], out: &mut [u8]) -> usize {
        let clear = header.to_bytes();
        let (head, rest) = out.split_at_mut(clear.len());
        let (text, rest) = rest.split_at_mut(body.len());
        head.copy_from_slice(&clear);
        text.copy_from_slice(body);
        let (Some(cipher), true) = (&self.0, SEALING) else {
            return clear.len() + body.len();
        };
        let context = associated_data(header, &clear, epoch);
        let tag = cipher
            .encrypt_inout_detached(&nonce(header).into(), &context, text.into())
            .expect("GCM takes far more than a datagram");
        rest[..TAG_LEN].copy_from_slice(&tag);
        clear.len() + body.len() + TAG_LEN
    }

    /// Decrypts in place the datagram that `header` was read from, and returns its body.
    pub(crate) fn open<'a>(
        &self,
        header: &Header,
        epoch: Epoch,
        datagram: &'a mut [u8],
    ) -> Result<&'a [u8], DropReason> {
        let (clear, rest) = datagram.split_at_mut(header.size());
        let (Some(cipher), true) = (&self.0, SEALING) else {
            return Ok(rest);
        };
        let (text, tag) = rest.split_last_chunk_mut::<TAG_LEN>().ok_or(DropReason::Unauthentic)?;
        let context = associated_data(header, clear, epoch);
        cipher
            .decrypt_inout_detached(&nonce(header).into(), &context, text.into(), &(*tag).into())
            .map_err(|_| DropReason::Unauthentic)?;
        Ok(text)
    }
}

/// The stream and the sequence number, which one incarnation never repeats.
fn nonce(header: &Header) -> [u8; 12] {
    let (lane, group) = match header.class {
        Class::Update => (0, header.group.to_number()),
        _ => (1, 0),
    };
    let number = lane << 88 | u128::from(group) << 48 | u128::from(header.sequence);
    let [_, _, _, _, nonce @ ..] = number.to_be_bytes();
    nonce
}

/// Binding the whole epoch makes a recording of an earlier founding worthless, even at the same
/// world time. Handshakes must cross epochs, so they go without.
fn associated_data(
    header: &Header,
    clear: &[u8],
    epoch: Epoch,
) -> heapless::Vec<u8, { Header::MAX_LEN + 8 }> {
    let mut data = heapless::Vec::new();
    data.append(clear);
    if !header.class.is_handshake() {
        data.append(&epoch.0.to_le_bytes());
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::WorldTag;
    use crate::{GroupId, WorldTime};

    const HEADER: Header = Header {
        class: Class::Update,
        world: WorldTag(1),
        key_id: 1,
        group: GroupId::WORLD,
        sender: Incarnation(2),
        recipient: None,
        sequence: 3,
        epoch_tag: 4,
        time: WorldTime::ZERO,
    };

    fn cipher(key: u8, sender: u64) -> Cipher {
        Keyring::new(Some(WorldKey([key; 16]))).cipher_of(Incarnation(sender))
    }

    fn sealed() -> [u8; 48] {
        let mut out = [0; 48];
        let len = cipher(1, 2).seal(&HEADER, Epoch(4), b"secret", &mut out);
        assert_eq!(len, 48);
        out
    }

    #[test]
    fn only_the_same_key_sender_and_epoch_open() {
        let open = |cipher: Cipher, epoch| {
            let mut datagram = sealed();
            let body = cipher.open(&HEADER, Epoch(epoch), &mut datagram);
            body.is_ok_and(|body| body == b"secret")
        };
        assert_ne!(&sealed()[30..36], b"secret");
        assert!(open(cipher(1, 2), 4));
        assert!(!open(cipher(9, 2), 4));
        assert!(!open(cipher(1, 9), 4));
        assert!(!open(cipher(1, 2), 4 | 1 << 40));
    }

    #[test]
    fn every_bit_is_authenticated() {
        for bit in 0..48 * 8 {
            let mut datagram = sealed();
            datagram[bit / 8] ^= 1 << (bit % 8);
            assert!(cipher(1, 2).open(&HEADER, Epoch(4), &mut datagram).is_err());
        }
    }
}
