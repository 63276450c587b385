//! A tracker's messages
//!
//! A mailbox makes a tracker the owner of its entities, and holds their messages, one at a time.
//! Call its receive, transmit and wait in place of the tracker's or the uplink's. In each, `uplink`
//! is NULL unless the tracker has one. It lives in storage of yours, and there is nothing to free.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use dive_core::{Address, Mailbox, Scalar};

use crate::boundary::{array_mut, give, place, required, room_for};
use crate::datagram::{dive_address, dive_datagram};
use crate::failure::guard;
use crate::result::*;
use crate::tracker::{change, dive_tracker, read};
use crate::uplink::dive_uplink;

/// Enough storage for a mailbox.
pub const DIVE_MAILBOX_SIZE: usize = 256;

const _: () = assert!(room_for::<Mailbox>() <= DIVE_MAILBOX_SIZE);

/// Where a tracker's messages come.
pub struct dive_mailbox(Mailbox);

/// A message to a tracker. Its texts have no NUL, and last until the mailbox next receives.
#[repr(C)]
pub struct dive_tracker_message {
    /// The incarnation of the peer that sent it.
    pub sender: u64,
    /// Its number among that peer's messages.
    pub nonce: u64,
    /// What it asks for.
    pub method: *const c_char,
    /// Its type.
    pub kind: *const c_char,
    /// The length of the method.
    pub method_len: u32,
    /// The length of the type.
    pub kind_len: u32,
    /// The handle of the entity that it is for.
    pub entity: u32,
    /// How many parameters it has.
    pub param_count: u32,
    /// The entity that it is from, as the members of a `dive_id`.
    pub from: [u32; 3],
}

/// A parameter of such a message. Its texts have no NUL either.
#[repr(C)]
pub struct dive_tracker_param {
    /// A `DIVE_BOOL` or a `DIVE_INT`.
    pub integer: i64,
    /// A `DIVE_FLOAT`.
    pub number: f64,
    /// A `DIVE_TEXT` or `DIVE_BYTES`, of `len` bytes.
    pub bytes: *const u8,
    /// The key.
    pub key: *const c_char,
    /// The length of the text or the bytes.
    pub len: u32,
    /// The length of the key.
    pub key_len: u32,
    /// Which of those it is, or zero for a list or a map.
    pub kind: u32,
}

/// Makes an empty mailbox. `storage` may have any alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_mailbox_init(
    storage: *mut c_void,
    capacity: usize,
    mailbox: Option<&mut MaybeUninit<*mut dive_mailbox>>,
) -> dive_result {
    guard(|| give(mailbox, || Ok(place(storage, capacity)?.write(dive_mailbox(Mailbox::new())))))
}

/// As `dive_tracker_receive`, or with an uplink as `dive_uplink_receive`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_mailbox_receive(
    mailbox: Option<&mut dive_mailbox>,
    uplink: Option<&mut dive_uplink>,
    tracker: Option<&mut dive_tracker>,
    now: u32,
    from: Option<&dive_address>,
    datagram: *mut u8,
    len: usize,
) -> dive_result {
    change(tracker, |tracker| {
        let (mailbox, datagram) = (&mut required(mailbox)?.0, array_mut(datagram, len)?);
        match uplink {
            Some(uplink) => mailbox.receive_via(&mut uplink.0, tracker, now, datagram),
            None => mailbox.receive(
                tracker,
                now,
                Address(from.copied().unwrap_or_default().bytes),
                datagram,
            ),
        }
        Ok(())
    })
}

/// As `dive_tracker_transmit`. With an uplink only `datagram->len` is set, and it goes to the proxy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_mailbox_transmit(
    mailbox: Option<&mut dive_mailbox>,
    uplink: Option<&mut dive_uplink>,
    tracker: Option<&mut dive_tracker>,
    now: u32,
    buffer: *mut u8,
    capacity: usize,
    datagram: Option<&mut MaybeUninit<dive_datagram>>,
) -> dive_result {
    change(tracker, |tracker| {
        let room = array_mut(buffer, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        let mailbox = &mut required(mailbox)?.0;
        give(datagram, || {
            let Some(uplink) = uplink else {
                return Ok(mailbox
                    .transmit(tracker, now, room)
                    .map(Into::into)
                    .unwrap_or_default());
            };
            let len = mailbox.transmit_via(&mut uplink.0, tracker, now, room).unwrap_or(0);
            Ok(dive_datagram { len: len as u32, ..dive_datagram::default() })
        })
    })
}

/// As `dive_tracker_get_wait`, for `dive_mailbox_transmit`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_mailbox_get_wait(
    mailbox: Option<&dive_mailbox>,
    uplink: Option<&dive_uplink>,
    tracker: Option<&dive_tracker>,
    ticks: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    read(tracker, |tracker| {
        let mailbox = &required(mailbox)?.0;
        give(ticks, || {
            Ok(uplink.map_or(mailbox.wait(tracker), |up| mailbox.wait_via(&up.0, tracker)))
        })
    })
}

/// Gives the message that has come, once, or else `DIVE_ERROR_NO_MESSAGE`. Only then can the next
/// come.
#[unsafe(no_mangle)]
pub extern "C" fn dive_mailbox_take(
    mailbox: Option<&mut dive_mailbox>,
    message: Option<&mut MaybeUninit<dive_tracker_message>>,
) -> dive_result {
    guard(|| {
        give(message, || {
            let taken = required(mailbox)?.0.take().ok_or(DIVE_ERROR_NO_MESSAGE)?;
            let creator = taken.from.creator();
            Ok(dive_tracker_message {
                sender: taken.id.sender.0,
                nonce: taken.id.nonce,
                method: taken.method.as_ptr().cast(),
                kind: taken.kind.as_ptr().cast(),
                method_len: taken.method.len() as u32,
                kind_len: taken.kind.len() as u32,
                entity: taken.entity.0.into(),
                param_count: taken.params().count() as u32,
                from: [creator as u32, (creator >> 32) as u32, taken.from.counter()],
            })
        })
    })
}

/// A parameter of the message that came last, counting from 0.
#[unsafe(no_mangle)]
pub extern "C" fn dive_mailbox_get_param(
    mailbox: Option<&dive_mailbox>,
    index: u32,
    param: Option<&mut MaybeUninit<dive_tracker_param>>,
) -> dive_result {
    guard(|| {
        give(param, || {
            let message = required(mailbox)?.0.latest().ok_or(DIVE_ERROR_NO_MESSAGE)?;
            let (key, value) = message.params().nth(index as usize).ok_or(DIVE_ERROR_RANGE)?;
            // The kinds' constants are in a chapter that a tracker's build leaves out.
            let (kind, integer, number, bytes) = match value {
                Ok(Scalar::Bool(value)) => (1, value.into(), 0.0, None),
                Ok(Scalar::Int(integer)) => (2, integer, 0.0, None),
                Ok(Scalar::Float(number)) => (3, 0, number, None),
                Ok(Scalar::Text(text)) => (4, 0, 0.0, Some(text.as_bytes())),
                Ok(Scalar::Bytes(bytes)) => (5, 0, 0.0, Some(bytes)),
                Err(_) => (0, 0, 0.0, None),
            };
            let (bytes, len) = bytes.map_or((ptr::null(), 0), |b| (b.as_ptr(), b.len() as u32));
            let (key, key_len) = (key.as_ptr().cast(), key.len() as u32);
            Ok(dive_tracker_param { integer, number, bytes, key, len, key_len, kind })
        })
    })
}
