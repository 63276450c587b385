//! What a site and its client say inside TLS. Each message is a length, a kind and a body.

use std::time::Duration;

use dive_core::{MAX_DATAGRAM, Ticket};

use super::{CertificateFault, SiteError};

/// More than a ticket with all its proxies.
const MAX_MESSAGE: usize = 4_096;

/// A refusal's number is its place here.
const REFUSALS: [SiteError; 6] = [
    SiteError::NoSuchWorld,
    SiteError::NoCredentials,
    SiteError::WrongTicket,
    SiteError::Full,
    SiteError::ClientCertificate(CertificateFault::ShutOut),
    SiteError::ClientCertificate(CertificateFault::Public),
];

/// Shows that one end of one connection holds a ticket. All zeros shows nothing.
pub(super) type Proof = [u8; 16];

#[derive(Debug, PartialEq)]
pub(super) enum Message {
    /// The client's first.
    Hello {
        proof: Proof,
        world: String,
    },
    /// Admits by ticket.
    Welcome {
        proof: Proof,
    },
    /// Admits by certificate. If the client proved an earlier ticket, the site proves that too, and
    /// says how long ago it was replaced.
    Ticket {
        proof: Proof,
        retired_for: Duration,
        ticket: Box<Ticket>,
    },
    Refusal(SiteError),
    /// The key is changing, so the client must stop using it, and call again.
    Changing,
    /// What would otherwise be a UDP payload to or from the site's proxy.
    Frame(Vec<u8>),
    /// Shows that the sender is still there.
    Beat,
}

impl Message {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let mut put = |kind: u8, head: &[u8], rest: &[u8]| {
            out.extend(((1 + head.len() + rest.len()) as u16).to_be_bytes());
            out.push(kind);
            out.extend_from_slice(head);
            out.extend_from_slice(rest);
        };
        match self {
            Self::Hello { proof, world } => put(1, proof, world.as_bytes()),
            Self::Welcome { proof } => put(2, proof, &[]),
            Self::Ticket { proof, retired_for, ticket } => {
                let micros = u64::try_from(retired_for.as_micros()).unwrap_or(u64::MAX);
                put(
                    3,
                    &[&proof[..], &micros.to_be_bytes()].concat(),
                    ticket.to_string().as_bytes(),
                );
            }
            Self::Refusal(why) => {
                let number = REFUSALS.iter().position(|known| known == why);
                put(4, &[number.map_or(u8::MAX, |number| number as u8)], &[]);
            }
            Self::Changing => put(5, &[], &[]),
            Self::Frame(frame) => put(6, &[], frame),
            Self::Beat => put(7, &[], &[]),
        }
    }

    /// Takes a message off the front of `bytes`, if all of one is there.
    pub(super) fn take(bytes: &mut &[u8]) -> Result<Option<Self>, SiteError> {
        let Some((&len, rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let len = usize::from(u16::from_be_bytes(len));
        if len > MAX_MESSAGE {
            return Err(SiteError::protocol("a message is too long"));
        }
        let Some((message, rest)) = rest.split_at_checked(len) else { return Ok(None) };
        *bytes = rest;
        Self::parse(message).map(Some).ok_or_else(|| SiteError::protocol("a message is malformed"))
    }

    fn parse(message: &[u8]) -> Option<Self> {
        Some(match message.split_first()? {
            (1, body) => {
                let (&proof, world) = body.split_first_chunk()?;
                Self::Hello { proof, world: str::from_utf8(world).ok()?.into() }
            }
            (2, proof) => Self::Welcome { proof: proof.try_into().ok()? },
            (3, body) => {
                let (&proof, body) = body.split_first_chunk()?;
                let (&micros, text) = body.split_first_chunk()?;
                let ticket = Box::new(str::from_utf8(text).ok()?.parse().ok()?);
                Self::Ticket {
                    proof,
                    retired_for: Duration::from_micros(u64::from_be_bytes(micros)),
                    ticket,
                }
            }
            (4, &[number]) => Self::Refusal(REFUSALS.get(usize::from(number))?.clone()),
            (5, []) => Self::Changing,
            (6, frame) if frame.len() <= MAX_DATAGRAM => Self::Frame(frame.into()),
            (7, []) => Self::Beat,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_survive_being_cut_anywhere_and_damage_is_refused() {
        let ticket = Box::new(Ticket::open("big room").unwrap().with_proxy("a:1").unwrap());
        let mut all = vec![
            Message::Hello { proof: [1; 16], world: "big room".into() },
            Message::Welcome { proof: [2; 16] },
            Message::Ticket { proof: [3; 16], retired_for: Duration::from_micros(3), ticket },
            Message::Changing,
            Message::Frame(vec![4; MAX_DATAGRAM]),
            Message::Beat,
        ];
        all.extend(REFUSALS.map(Message::Refusal));
        let mut released = Vec::new();
        all.iter()
            .filter(|it| !matches!(it, Message::Frame(_)))
            .for_each(|it| it.write(&mut released));
        assert_eq!(
            hex::encode(released),
            "0019010101010101010101010101010101010162696720726f6f6d00110202020202020202020202\
             020202020202003303030303030303030303030303030303030000000000000003646976653a6f70\
             656e4062696720726f6f6d3f7669613d613a31000105000107000204000002040100020402000204\
             030002040400020405"
        );
        for message in all {
            let mut bytes = Vec::new();
            message.write(&mut bytes);
            assert!((0..bytes.len()).all(|cut| Message::take(&mut &bytes[..cut]) == Ok(None)));
            assert_eq!(Message::take(&mut &bytes[..]), Ok(Some(message)));
        }
        for mut bad in [&b"GET /"[..], &[0, 0], &[0, 1, 9], &[0, 2, 1, 0], &[0, 2, 4, 99]] {
            assert!(Message::take(&mut bad).is_err());
        }
    }
}
