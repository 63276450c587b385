//! Messages
//!
//! A message is not state: it is delivered at most once, in its sender's order, and is then gone.
//! `dive_send` takes it to its entity's owner, and `dive_say` to all who listen in its group.
//!
//!   dive_message kick = {0};
//!   kick.to = ball;
//!   kick.method = "kick";
//!   dive_send(peer, &kick, sizeof kick, &nonce);
//!
//! And at the owner, after each poll:
//!
//!   while (dive_next_message(peer, &got, sizeof got) == DIVE_OK) puts(got.method);

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;

use dive_core::{Delivery, Duration, Incarnation, Message, MessageId, Received, WorldTime};

use crate::boundary::{Growable, array, array_mut, give, offer, required, string};
use crate::failure::{Outcome, guard};
use crate::guarding::dive_identity;
use crate::id::dive_id;
use crate::peer::{change, dive_peer, read};
use crate::result::*;
use crate::value::dive_value;

/// Delivery: under way.
pub const DIVE_DELIVERY_PENDING: u32 = 1;
/// Delivery: its recipient has it, or for one that was said, some listener.
pub const DIVE_DELIVERY_DELIVERED: u32 = 2;
/// Delivery: nobody confirmed it in time. It may have been delivered, but will not be from now on.
pub const DIVE_DELIVERY_TIMED_OUT: u32 = 3;
/// Delivery: nobody owns its entity, or the owner let go first.
pub const DIVE_DELIVERY_NO_OWNER: u32 = 4;
/// Delivery: it is too large for its recipient, which is a tracker or has a small memory budget.
pub const DIVE_DELIVERY_TOO_LARGE: u32 = 5;
/// Delivery: it was not sent, since this peer's message that it depends on was not delivered.
pub const DIVE_DELIVERY_DEPENDENCY_FAILED: u32 = 6;
/// Delivery: this peer sent no such message, or so long ago that it has forgotten.
pub const DIVE_DELIVERY_UNKNOWN: u32 = 7;

/// A message's identity, the same at every peer.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct dive_message_id {
    /// The incarnation of the peer that sent it.
    pub sender: u64,
    /// Its number among that peer's messages. Zero stands for no message.
    pub nonce: u64,
}

/// A parameter of a message.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_param {
    /// It may repeat, but not be empty.
    pub key: *const c_char,
    /// Any value.
    pub value: dive_value,
}

/// A message. Growable. To send one, clear it and set `to`, `method` and whatever else you need.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_message {
    /// The entity that it is for.
    pub to: dive_id,
    /// The entity that it is from.
    pub from: dive_id,
    /// What it asks for.
    pub method: *const c_char,
    /// Its type. NULL means "message".
    pub kind: *const c_char,
    /// Its parameters, in order.
    pub params: *const dive_param,
    /// How many.
    pub param_count: u32,
    /// In one that has come: whether it was said to all listeners.
    pub said: dive_bool,
    /// In one that has come: its sender and its nonce.
    pub id: dive_message_id,
    /// The message that it is a reply to. It is then sent to that one's sender.
    pub answers: dive_message_id,
    /// It is delivered only after this message.
    pub dependency: dive_message_id,
    /// The world time at which to deliver it, or zero. Later messages do not wait for that.
    pub time: u64,
    /// How long to try. Zero means 10 seconds, and the most is 10 minutes.
    pub timeout: u64,
    /// In one that has come: the user who signed it, or all zeros. Nothing proves `id` or `from`.
    pub identity: dive_identity,
}

// SAFETY: its members are integers and pointers.
unsafe impl Growable for dive_message {
    const FIRST_SIZE: usize = offset_of!(Self, identity) + size_of::<dive_identity>();
}

impl dive_message_id {
    fn new(id: Option<MessageId>) -> Self {
        id.map_or(Self::default(), |id| Self { sender: id.sender.0, nonce: id.nonce })
    }

    fn get(self) -> Option<MessageId> {
        (self.nonce != 0)
            .then_some(MessageId { sender: Incarnation(self.sender), nonce: self.nonce })
    }
}

impl dive_message {
    unsafe fn to_message(self) -> Outcome<Message> {
        let mut message = Message::new(self.to.into(), string(self.method)?);
        if !self.kind.is_null() {
            message.kind = string(self.kind)?.into();
        }
        (message.from, message.answers) = (self.from.into(), self.answers.get());
        message.dependency = self.dependency.get();
        message.time = (self.time != 0).then_some(WorldTime::from_micros(self.time));
        if self.timeout != 0 {
            message.timeout = Duration::from_micros(self.timeout);
        }
        // Parameters may share their values, so all are measured before any is copied.
        let (params, mut room) =
            (array(self.params, self.param_count as usize)?, dive_core::wire::MAX_MESSAGE);
        for param in params {
            param.value.measure(0, &mut room).map_err(|failure| {
                failure.renamed(DIVE_ERROR_VALUE_TOO_LARGE, DIVE_ERROR_MESSAGE_TOO_LARGE)
            })?;
        }
        for param in params {
            message.params.push((string(param.key)?.into(), param.value.to_value()?));
        }
        Ok(message)
    }
}

/// Keeps alive what the latest message points to.
#[derive(Default)]
pub(crate) struct Loan {
    labels: Vec<CString>,
    cells: Vec<Vec<MaybeUninit<dive_value>>>,
    params: Vec<dive_param>,
}

impl Loan {
    fn label(&mut self, text: &str) -> *const c_char {
        self.labels.push(CString::new(text).expect("a label holds no control character"));
        self.labels[self.labels.len() - 1].as_ptr()
    }

    fn lend(&mut self, Received { id, said, identity, message, .. }: Received) -> dive_message {
        *self = Self::default();
        for (key, value) in &message.params {
            let (key, (value, cells)) = (self.label(key), dive_value::lay_out(value));
            self.cells.push(cells);
            self.params.push(dive_param { key, value });
        }
        dive_message {
            to: message.to.into(),
            from: message.from.into(),
            method: self.label(&message.method),
            kind: self.label(&message.kind),
            params: self.params.as_ptr(),
            param_count: self.params.len() as u32,
            said: said.into(),
            id: dive_message_id::new(Some(id)),
            answers: dive_message_id::new(message.answers),
            dependency: dive_message_id::new(message.dependency),
            time: message.time.map_or(0, WorldTime::as_micros),
            timeout: 0,
            identity: identity.map(Into::into).unwrap_or_default(),
        }
    }
}

fn delivery_number(delivery: Delivery) -> u32 {
    match delivery {
        Delivery::Pending => DIVE_DELIVERY_PENDING,
        Delivery::Delivered => DIVE_DELIVERY_DELIVERED,
        Delivery::TimedOut => DIVE_DELIVERY_TIMED_OUT,
        Delivery::NoOwner => DIVE_DELIVERY_NO_OWNER,
        Delivery::TooLarge => DIVE_DELIVERY_TOO_LARGE,
        Delivery::DependencyFailed => DIVE_DELIVERY_DEPENDENCY_FAILED,
        _ => DIVE_DELIVERY_UNKNOWN,
    }
}

unsafe fn load(message: *const dive_message, size: usize) -> Outcome<dive_message> {
    required((!message.is_null()).then_some(()))?;
    dive_message::load(message, size)
}

unsafe fn post(
    peer: Option<&mut dive_peer>,
    (message, size): (*const dive_message, usize),
    nonce: Option<&mut MaybeUninit<u64>>,
    is_said: bool,
) -> dive_result {
    change(peer, |peer| {
        let (message, mut messenger) = (load(message, size)?.to_message()?, peer.level.messenger());
        offer(nonce, if is_said { messenger.say(&message)? } else { messenger.send(&message)? });
        Ok(())
    })
}

unsafe fn take(
    peer: Option<&mut dive_peer>,
    question: Option<u64>,
    (message, size): (*mut dive_message, usize),
) -> dive_result {
    change(peer, |dive_peer { level, loan, .. }| {
        dive_message::check_size(size)?;
        let (room, mut messenger) = (array_mut(message.cast(), size)?, level.messenger());
        let received = match question {
            Some(nonce) => messenger.take_reply(nonce),
            None => messenger.next_message(),
        };
        loan.lend(received.ok_or(DIVE_ERROR_NO_MESSAGE)?).store_in(room);
        Ok(())
    })
}

/// Sends a message to the owner of its entity, or a reply to the peer that asked. The owner is the
/// holder of the entity's grab, the maker of an ephemeral one, or a tracker with a mailbox. For a
/// guarded entity it is a peer with its guardian's identity that has made it or is listening.
/// `nonce` may be NULL. After `DIVE_ERROR_BACKLOG`, poll and try again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_send(
    peer: Option<&mut dive_peer>,
    message: *const dive_message,
    message_size: usize,
    nonce: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    post(peer, (message, message_size), nonce, false)
}

/// Like `dive_send`, but to every other peer in the entity's group that is listening.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_say(
    peer: Option<&mut dive_peer>,
    message: *const dive_message,
    message_size: usize,
    nonce: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    post(peer, (message, message_size), nonce, true)
}

/// Says whether this peer takes what others say. At first it does not.
#[unsafe(no_mangle)]
pub extern "C" fn dive_set_listening(
    peer: Option<&mut dive_peer>,
    listening: dive_bool,
) -> dive_result {
    change(peer, |peer| {
        peer.level.messenger().set_listening(listening != 0);
        Ok(())
    })
}

/// Takes the next message, or gives `DIVE_ERROR_NO_MESSAGE`. What it points to lasts until another
/// is taken, or the peer is freed. Unread messages take room, and when that is full senders wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_next_message(
    peer: Option<&mut dive_peer>,
    message: *mut dive_message,
    message_size: usize,
) -> dive_result {
    take(peer, None, (message, message_size))
}

/// Like `dive_next_message`, for the next reply to the message that was sent with `nonce`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_take_reply(
    peer: Option<&mut dive_peer>,
    nonce: u64,
    message: *mut dive_message,
    message_size: usize,
) -> dive_result {
    take(peer, Some(nonce), (message, message_size))
}

/// Makes a message that has come into a reply to it, with the same method and no parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_make_reply(
    message: *mut dive_message,
    message_size: usize,
) -> dive_result {
    guard(|| {
        let dive_message { to, from, method, id, .. } = load(message, message_size)?;
        let (kind, blank) = (c"reply".as_ptr(), dive_message::load(ptr::null(), 0)?);
        dive_message { to: from, from: to, method, kind, answers: id, ..blank }
            .store(message, message_size)
    })
}

/// What has become of the message that was sent with `nonce`: a `DIVE_DELIVERY_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_delivery(
    peer: Option<&dive_peer>,
    nonce: u64,
    delivery: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(peer, |peer| give(delivery, || Ok(delivery_number(peer.mailroom().delivery(nonce)))))
}

/// Gives the outcome of a message that is no longer pending, once for each, or else
/// `DIVE_ERROR_NO_MESSAGE`. Reading them is optional.
#[unsafe(no_mangle)]
pub extern "C" fn dive_next_delivery(
    peer: Option<&mut dive_peer>,
    nonce: Option<&mut MaybeUninit<u64>>,
    delivery: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    change(peer, |peer| {
        let (nonce, delivery) = (required(nonce)?, required(delivery)?);
        let next = peer.level.messenger().next_delivery().ok_or(DIVE_ERROR_NO_MESSAGE)?;
        nonce.write(next.0);
        delivery.write(delivery_number(next.1));
        Ok(())
    })
}
