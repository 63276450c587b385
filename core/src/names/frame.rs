//! What a name server and its clients say, and how a token seals it.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use aes_gcm::{AeadInOut, KeyInit};
use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher24;

use super::entry::NameHash;
use super::{Entry, EntryError};
use crate::proxy::{Remote, Route};
use crate::wire::{Buffer, Cookie, Gcm, MAX_DATAGRAM, Malformed, Reader, TAG_LEN, WorldTag};
use crate::{Counters, DropReason, Seed, Token};

/// RTP's version field reads 1, as in a proxy's frames.
const KIND: u8 = 0x46;
const VERSION: u8 = 1;
/// What is left for a page's entries by the longest head, the page's own fields, and the seal.
pub(super) const PAGE_ROOM: usize = MAX_DATAGRAM - 36 - 19 - TAG_LEN;
/// Past this, frames are lost as the network might lose them, and every client retries.
const MAX_WAITING: usize = 1_024;

/// Whose token seals a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scope {
    World(WorldTag),
    Master,
}

/// Why a name server does not take an announcement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum NameRefusal {
    /// It cannot open it.
    #[error("it does not have the world's token")]
    Token,
    /// It holds as many as it may.
    #[error("it is full")]
    Full,
    /// It was given an entry for that world, which stands.
    #[error("its file has an entry for the world")]
    Configured,
}

/// Entries follow some of these, to the end of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Message {
    Hello,
    Challenge,
    Find(NameHash),
    /// With the entry, nameless, if there is one.
    Found,
    List(Option<NameHash>),
    /// With the entries after that hash, in order of theirs.
    Page {
        after: Option<NameHash>,
        is_last: bool,
    },
    /// With the entry.
    Announce {
        stays: bool,
    },
    Noted {
        stays: bool,
    },
    Refusal(NameRefusal),
}

#[derive(Serialize, Deserialize)]
struct Listing<'a> {
    name: &'a str,
    is_open: bool,
    is_public: bool,
    #[serde(borrow)]
    proxies: heapless::Vec<&'a str, 8>,
    url: Option<&'a str>,
}

impl Entry {
    /// Writes it under `name`, which is its own or empty.
    pub(super) fn write(&self, name: &str, out: &mut Vec<u8>) {
        let (is_open, is_public, url) = (self.is_open, self.is_public, self.url());
        out.put(&Listing { name, is_open, is_public, proxies: self.proxies().collect(), url });
    }

    /// Reads one, whose name is `known` if it is not sent.
    pub(super) fn read(reader: &mut Reader<'_>, known: Option<&str>) -> Result<Self, Malformed> {
        let Listing { name, is_open, is_public, proxies, url } = reader.take()?;
        let make = || -> Result<Self, EntryError> {
            let mut entry = Self::new(known.unwrap_or(name))?;
            (entry.is_open, entry.is_public) = (is_open, is_public);
            url.into_iter()
                .try_fold(proxies.into_iter().try_fold(entry, Self::with_proxy)?, Self::with_url)
        };
        make().map_err(|_| Malformed::Name)
    }
}

/// The cookies that the server and the client have given each other's address.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Passes {
    pub(super) server: Cookie,
    pub(super) client: Cookie,
}

/// A frame whose body may still be sealed.
pub(super) struct Frame<'a> {
    pub(super) passes: Passes,
    seal: Option<(Scope, [u8; 12])>,
    head: &'a [u8],
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self, DropReason> {
        let mut reader = match bytes {
            [KIND, VERSION, ..] if bytes.len() > MAX_DATAGRAM => return Err(DropReason::TooLarge),
            [KIND, VERSION, rest @ ..] => Reader(rest),
            [KIND, newer, ..] if *newer > VERSION => return Err(DropReason::NewerVersion),
            _ => return Err(DropReason::Foreign),
        };
        let (passes, seal) = reader.take()?;
        let (head, body) = bytes.split_at(bytes.len() - reader.0.len());
        Ok(Self { passes, seal, head, body })
    }

    pub(super) fn scope(&self) -> Option<Scope> {
        self.seal.map(|(scope, _)| scope)
    }

    /// The message, if it is not sealed and can be read.
    pub(super) fn peek(&self) -> Option<Message> {
        Reader(self.body).take().ok().filter(|_| self.seal.is_none())
    }

    /// The body, and which of `tokens` opened it if it was sealed.
    pub(super) fn open(
        &self,
        mut tokens: impl Iterator<Item = Token>,
    ) -> Option<(Vec<u8>, Option<Token>)> {
        let Some((_, nonce)) = self.seal else { return Some((self.body.into(), None)) };
        let (text, &tag) = self.body.split_last_chunk::<TAG_LEN>()?;
        tokens.find_map(|token| {
            let mut body = text.to_vec();
            let text = body.as_mut_slice().into();
            cipher(token)
                .decrypt_inout_detached(&nonce.into(), self.head, text, &tag.into())
                .ok()?;
            Some((body, Some(token)))
        })
    }
}

/// Its key is of no use at a proxy.
fn cipher(token: Token) -> Gcm {
    Gcm::new(&SipHasher24::new_with_key(&token.0).hash(b"names").as_bytes().into())
}

/// What both machines have: a secret, the frames that wait to leave, and counters.
pub(super) struct Desk {
    secret: SipHasher24,
    sealed: u64,
    waiting: VecDeque<(Route, Vec<u8>)>,
    pub(super) counters: Counters,
}

impl Desk {
    pub(super) fn new(seed: &Seed) -> Self {
        let secret = SipHasher24::new_with_key(&seed.secret);
        Self { secret, sealed: 0, waiting: VecDeque::new(), counters: Counters::default() }
    }

    /// What only somebody who receives at `to` can echo.
    pub(super) fn cookie(&self, to: Route) -> Cookie {
        Cookie(match to {
            Route::To(Remote { side, address }) => {
                self.secret.hash(&address.0).h1.wrapping_add(side as u64)
            }
            Route::Channel(_) => self.secret.hash(b"channel").h1,
        })
    }

    pub(super) fn send(
        &mut self,
        (to, passes): (Route, Passes),
        seal: Option<(Scope, Token)>,
        (message, entries): (Message, &[u8]),
    ) {
        if self.waiting.len() == MAX_WAITING {
            return self.counters.count_drop(DropReason::Busy);
        }
        self.sealed += 1;
        let [_, _, _, _, nonce @ ..] = self.secret.hash(&self.sealed.to_le_bytes()).as_bytes();
        let mut frame = Vec::new();
        frame.put(&(KIND, VERSION, passes, seal.map(|(scope, _)| (scope, nonce))));
        let start = frame.len();
        frame.put(&message);
        frame.extend_from_slice(entries);
        if let Some((_, token)) = seal {
            let (head, text) = frame.split_at_mut(start);
            let tag = cipher(token).encrypt_inout_detached(&nonce.into(), head, text.into());
            frame.extend_from_slice(&tag.expect("GCM takes far more than a datagram"));
        }
        self.waiting.push_back((to, frame));
    }

    pub(super) fn transmit(&mut self, out: &mut [u8; MAX_DATAGRAM]) -> Option<(Route, usize)> {
        let (to, frame) = self.waiting.pop_front()?;
        out[..frame.len()].copy_from_slice(&frame);
        self.counters.sent.count(frame.len());
        Some((to, frame.len()))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_as_they_were_released() {
        use Message::*;
        let hash = Entry::new("lobby").unwrap().hash();
        let page = Page { after: Some(hash), is_last: true };
        let mut body = Vec::new();
        body.put(&(Hello, Challenge, Find(hash), Found, List(None), page));
        body.put(&(Announce { stays: true }, Noted { stays: false }, Refusal(NameRefusal::Full)));
        Entry::new("a").unwrap().with_proxy("b:1").unwrap().write("a", &mut body);

        let mut desk = Desk::new(&Seed::from_device(b"names", 1).unwrap());
        let passes = Passes { server: Cookie(1), client: Cookie(2) };
        let to = Route::Channel(crate::Ticket::open("a").unwrap().channel(crate::GroupId::WORLD));
        desk.send((to, passes), Some((Scope::Master, Token([3; 16]))), (Hello, &body));
        let digits = desk.waiting[0].1.iter().map(|byte| alloc::format!("{byte:02x}"));
        assert_eq!(
            alloc::string::String::from_iter(digits),
            "46010100000000000000020000000000000001017b45f7dab5b5cbcfa6e94451b7fe094a219060f5\
             2c48bfc64acc6d2763622eb4bf0b7ef5a612238f44d5be297265411c411cb60e8634dce62788d0bf\
             2196cdbfb02541879c81e485d3db0f41621d08894a15"
        );
    }
}
