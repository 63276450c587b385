//! A host's sockets

use alloc::string::ToString;
use core::mem::{MaybeUninit, offset_of};

use dive_std::{Blockage, Cause, Error, Host, Interface, SocketCounters};
use libc::{c_char, size_t};

use crate::boundary::{Buffer, Growable, give, offer};
use crate::drops::number_of;
use crate::failure::{Failure, Outcome};
use crate::host::look;
use crate::peer::dive_peer;
use crate::result::*;
use crate::uplink::proxy_number;

/// Silence: nothing seems wrong, so no other peer is running.
pub const DIVE_SILENCE_EMPTY_WORLD: u32 = 1;
/// Silence: peers were heard, but differ in key, sealing or protocol version.
pub const DIVE_SILENCE_MISMATCH: u32 = 2;
/// Silence: the interface has gone.
pub const DIVE_SILENCE_INTERFACE_DOWN: u32 = 3;
/// Silence: the system refuses to send, as it does behind a local firewall.
pub const DIVE_SILENCE_CANNOT_SEND: u32 = 4;
/// Silence: none of the proxies that `via` or the ticket name answers.
pub const DIVE_SILENCE_PROXY_SILENT: u32 = 5;
/// Silence: none of them admits the peer, and one refuses it.
pub const DIVE_SILENCE_PROXY_REFUSED: u32 = 6;
/// Only from a checkup: the interface cannot be used, or the world is on another.
pub const DIVE_SILENCE_WRONG_INTERFACE: u32 = 7;
/// Only from a checkup: the system has no route for multicast.
pub const DIVE_SILENCE_NO_MULTICAST_ROUTE: u32 = 8;
/// Only from a checkup: a peer's multicast does not arrive here.
pub const DIVE_SILENCE_MULTICAST_IN_BLOCKED: u32 = 9;
/// Only from a checkup: multicast from here does not reach a peer.
pub const DIVE_SILENCE_MULTICAST_OUT_BLOCKED: u32 = 10;
/// Only from a checkup: multicast passes, and unicast does not.
pub const DIVE_SILENCE_UNICAST_BLOCKED: u32 = 11;
/// Only from a checkup: the interface cannot send the largest datagrams.
pub const DIVE_SILENCE_INTERFACE_MTU: u32 = 12;
/// Only from a checkup: the path to a peer loses them.
pub const DIVE_SILENCE_PATH_MTU: u32 = 13;
/// Only from a checkup: the system grants receive buffers that a burst overflows.
pub const DIVE_SILENCE_SMALL_BUFFERS: u32 = 14;

/// What has happened at a host's sockets. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_socket_counters {
    /// Successful system calls to send, each with one or more datagrams.
    pub sends: u64,
    /// Times that sending paused for a full buffer. Nothing is lost by this.
    pub stalls: u64,
    /// Datagrams that the system refused to send.
    pub refused: u64,
    /// Datagrams dropped for reaching the shared port by unicast, over another interface, or just
    /// before their group was left; or the port for proxies from anyone else.
    pub strays: u64,
    /// Times that the sockets were made again because the interface changed.
    pub rejoins: u64,
    /// Addresses of light-weight groups that are needed now and not heard, because the system
    /// refuses them or the interface is away.
    pub unjoined: u64,
}

// SAFETY: its members are integers.
unsafe impl Growable for dive_socket_counters {
    const FIRST_SIZE: usize = offset_of!(Self, unjoined) + size_of::<u64>();
}

impl From<SocketCounters> for dive_socket_counters {
    fn from(counters: SocketCounters) -> Self {
        let SocketCounters { sends, stalls, refused, strays, rejoins, unjoined, .. } = counters;
        Self { sends, stalls, refused, strays, rejoins, unjoined }
    }
}

pub(crate) fn cause_number(cause: Cause) -> Outcome<u32> {
    Ok(match cause {
        Cause::EmptyWorld => DIVE_SILENCE_EMPTY_WORLD,
        Cause::Mismatch(_) => DIVE_SILENCE_MISMATCH,
        Cause::InterfaceDown => DIVE_SILENCE_INTERFACE_DOWN,
        Cause::CannotSend(_) => DIVE_SILENCE_CANNOT_SEND,
        Cause::ProxySilent => DIVE_SILENCE_PROXY_SILENT,
        Cause::ProxyRefused(_) => DIVE_SILENCE_PROXY_REFUSED,
        Cause::WrongInterface => DIVE_SILENCE_WRONG_INTERFACE,
        Cause::NoMulticastRoute => DIVE_SILENCE_NO_MULTICAST_ROUTE,
        Cause::Blocked(Blockage::MulticastIn) => DIVE_SILENCE_MULTICAST_IN_BLOCKED,
        Cause::Blocked(Blockage::MulticastOut) => DIVE_SILENCE_MULTICAST_OUT_BLOCKED,
        Cause::Blocked(Blockage::Unicast) => DIVE_SILENCE_UNICAST_BLOCKED,
        Cause::InterfaceMtu => DIVE_SILENCE_INTERFACE_MTU,
        Cause::PathMtu => DIVE_SILENCE_PATH_MTU,
        Cause::SmallBuffers => DIVE_SILENCE_SMALL_BUFFERS,
        _ => return Err(DIVE_ERROR_INTERNAL.into()),
    })
}

pub(crate) fn capture_outcome(error: Option<&Error>) -> Outcome {
    error.map_or(Ok(()), |error| Err(Failure::because(DIVE_ERROR_FILE, error)))
}

fn interface(host: &Host) -> Outcome<&Interface> {
    Ok(host.interface().ok_or(DIVE_ERROR_INTERFACE)?)
}

/// The name of the interface in use. `DIVE_ERROR_INTERFACE` while it is away, through a relay,
/// or with only proxies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_interface(
    peer: Option<&dive_peer>,
    name: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| Buffer::new(name, capacity, len)?.put_string(&interface(host)?.name))
}

/// The system's number for that interface, which changes when it is made again.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_interface_index(
    peer: Option<&dive_peer>,
    index: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    look(peer, |host| give(index, || Ok(interface(host)?.index)))
}

/// One of that interface's addresses, as text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_interface_address(
    peer: Option<&dive_peer>,
    address: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| {
        Buffer::new(address, capacity, len)?.put_string(&interface(host)?.address.to_string())
    })
}

/// The address and port that the peer sends from, as text. `DIVE_ERROR_INTERFACE` while its
/// interface is away.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_local_address(
    peer: Option<&dive_peer>,
    address: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| {
        let address = Buffer::new(address, capacity, len)?;
        address.put_string(&host.local_address().ok_or(DIVE_ERROR_INTERFACE)?.to_string())
    })
}

/// One of the proxies that `via` or the ticket name, counting from 0. `status` gets a `DIVE_PROXY_`
/// constant. `DIVE_ERROR_NO_PROXY` past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_named_proxy(
    peer: Option<&dive_peer>,
    index: size_t,
    status: Option<&mut MaybeUninit<u32>>,
    name: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| {
        give(status, || {
            let (named, status) = host.proxies().nth(index).ok_or(DIVE_ERROR_NO_PROXY)?;
            Buffer::new(name, capacity, len)?.put_string(named)?;
            proxy_number(Some(status))
        })
    })
}

/// The address of the proxy in use, as text, or `DIVE_ERROR_NO_PROXY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_proxy_address(
    peer: Option<&dive_peer>,
    address: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| {
        let address = Buffer::new(address, capacity, len)?;
        address.put_string(&host.proxy_address().ok_or(DIVE_ERROR_NO_PROXY)?.to_string())
    })
}

/// A sentence with the likeliest reason that nobody has answered, such as a wrong key, for a
/// program that expected company and finds `DIVE_STATUS_FIRST`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_diagnose(
    peer: Option<&dive_peer>,
    text: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    look(peer, |host| Buffer::new(text, capacity, len)?.put_string(&host.diagnose().to_string()))
}

/// The same as a `DIVE_SILENCE_` constant. `reason` may be NULL. It is written only with
/// `DIVE_SILENCE_MISMATCH`, and gets a `DIVE_DROP_` constant.
#[unsafe(no_mangle)]
pub extern "C" fn dive_get_silence(
    peer: Option<&dive_peer>,
    cause: Option<&mut MaybeUninit<u32>>,
    reason: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    look(peer, |host| {
        give(cause, || {
            let cause = host.diagnose().cause;
            if let Cause::Mismatch(dropped) = cause {
                offer(reason, number_of(dropped)?);
            }
            cause_number(cause)
        })
    })
}

/// `DIVE_ERROR_FILE` if writing the `pcap` file has stopped, as on a full disk, and
/// `dive_last_error` then says why. Nothing else stops with it.
#[unsafe(no_mangle)]
pub extern "C" fn dive_check_capture(peer: Option<&dive_peer>) -> dive_result {
    look(peer, |host| capture_outcome(host.capture_error()))
}

/// Totals for the host's sockets since it started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_get_socket_counters(
    peer: Option<&dive_peer>,
    counters: *mut dive_socket_counters,
    counters_size: size_t,
) -> dive_result {
    look(peer, |host| {
        dive_socket_counters::from(host.socket_counters()).store(counters, counters_size)
    })
}
