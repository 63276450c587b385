//! Messages as an application sees them.

use alloc::string::String;
use alloc::vec::Vec;

use crate::name::check_label;
use crate::wire::{Buffer, Letter, MAX_MESSAGE, Malformed, Param, Reader, Reason};
use crate::{Duration, EntityId, Error, Identity, MessageId, Value, WorldTime};

/// The longest that a message may be tried for, and so that a recipient must remember it.
pub(super) const MAX_TIMEOUT: Duration = Duration::from_secs(600);

/// A message. Start from [`Message::new`] or [`Received::reply`], and change fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// Its type, which means something only to applications: `message`, or `reply` for a reply.
    pub kind: String,
    /// The entity that it is for.
    pub to: EntityId,
    /// The entity that it is from, such as the sender's avatar. The default is the root.
    pub from: EntityId,
    /// What it asks for.
    pub method: String,
    /// The message that it is a reply to. It is then sent to that one's sender.
    pub answers: Option<MessageId>,
    /// It is delivered only after this message.
    pub dependency: Option<MessageId>,
    /// It is delivered at this time, and messages sent after it do not wait for that.
    pub time: Option<WorldTime>,
    /// Keys, which may repeat, and their values.
    pub params: Vec<(String, Value)>,
    /// How long to try: 10 seconds by default, and 10 minutes at most. It does not travel.
    pub timeout: Duration,
    /// Leaves it unsigned, as what a peer sends for others must be. It does not travel.
    pub anonymous: bool,
}

impl Message {
    /// A message with no parameters.
    pub fn new(to: EntityId, method: &str) -> Self {
        Self {
            kind: "message".into(),
            to,
            from: EntityId::ROOT,
            method: method.into(),
            answers: None,
            dependency: None,
            time: None,
            params: Vec::new(),
            timeout: Duration::from_secs(10),
            anonymous: false,
        }
    }

    /// Adds a parameter, after the others.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.params.push((key.into(), value.into()));
        self
    }

    /// The first parameter with this key.
    pub fn param(&self, key: &str) -> Option<&Value> {
        self.params.iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }

    pub(super) fn encode(&self, nonce: u64) -> Result<Vec<u8>, Error> {
        let Self { ref kind, to, from, ref method, answers, dependency, time, .. } = *self;
        check_label(kind).and(check_label(method))?;
        let (mut out, mut encoded) = (Vec::new(), Vec::new());
        out.put(&Letter { nonce, kind, to, from, method, answers, dependency, time });
        for (key, value) in &self.params {
            check_label(key)?;
            encoded.clear();
            value.encode(&mut encoded)?;
            out.put(&Param { key, value: &encoded });
            if out.len() > MAX_MESSAGE {
                return Err(Error::MessageTooLarge);
            }
        }
        out.shrink_to_fit();
        Ok(out)
    }

    /// Reads bytes that have passed [`Letter::check`].
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let (Letter { kind, to, from, method, answers, dependency, time, .. }, params) =
            Letter::read(bytes)?;
        let decode =
            |param: Param<'_>| Ok((param.key.into(), Value::decode(&mut Reader(param.value))?));
        let (kind, params) = (kind.into(), params.map(decode).collect::<Result<_, _>>()?);
        Ok(Self { kind, from, answers, dependency, time, params, ..Self::new(to, method) })
    }
}

/// A message that has been delivered here.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Received {
    /// Its sender and its nonce.
    pub id: MessageId,
    /// Whether it was said to all listeners, and not sent to this peer alone.
    pub said: bool,
    /// The user who sent it, as its signature proves. Any member can send as any peer or entity,
    /// but not as another identity. It is `None` if the sender has [none](crate::Peer::set_identity),
    /// or sent it [anonymously](Message::anonymous).
    pub identity: Option<Identity>,
    /// The message.
    pub message: Message,
}

impl Received {
    /// A reply with the same method and no parameters, to be [sent](crate::Messenger::send).
    pub fn reply(&self) -> Message {
        let Message { to, from, ref method, .. } = self.message;
        let (kind, answers) = ("reply".into(), Some(self.id));
        Message { kind, from: to, answers, ..Message::new(from, method) }
    }
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Delivery {
    /// It is under way.
    #[error("the message is under way")]
    Pending,
    /// Its recipient has it, or for one that was said, some listener. One with a time is kept there
    /// until then.
    #[error("the message was delivered")]
    Delivered,
    /// Nobody confirmed it in time. It may have been delivered, but will not be from now on.
    #[error("nobody confirmed the message in time")]
    TimedOut,
    /// It was not delivered: nobody owns its entity, or the owner let go first.
    #[error("nobody owns the entity")]
    NoOwner,
    /// It was not delivered: its recipient is a tracker, or has too small a memory budget.
    #[error("the message is too large for its recipient")]
    TooLarge,
    /// It was not sent: it depends on a message of this peer's that is not known to be delivered.
    #[error("the message that it depends on was not delivered")]
    DependencyFailed,
    /// This peer sent no such message, or so long ago that it has forgotten.
    #[error("no such message is remembered")]
    Unknown,
}

impl From<Reason> for Delivery {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Lapsed => Self::TimedOut,
            Reason::NotOwner => Self::NoOwner,
            Reason::TooLarge => Self::TooLarge,
        }
    }
}
