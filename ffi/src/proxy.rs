//! Running a proxy
//!
//! A proxy holds no world's key. It admits by `tokens`: the text of a token file, with one line from
//! `dive_ticket_token` or `dive_master_line` for each world or user. Of a `dive_config` it reads
//! `proxies` or `via` as those to link to, `max_rate` as the limit of each client (125 MB a second
//! by default), `no_multicast`, `max_clients`, `admit_anyone`, and what chooses the interface.
//!
//! At the sans-IO level it has the loop of a peer, with two sides. The wide one is the socket at
//! the address that clients are given. The island is the socket that sends multicast, with those
//! that hear it. Never give a proxy its own multicast.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::c_char;
use core::mem::{MaybeUninit, offset_of};

use dive_core::proxy::{Proxy, Remote, Role, Route, Side};
use dive_core::{Address, Instant};

use crate::boundary::{Buffer, Growable, array, array_mut, give, required, string};
use crate::config::dive_config;
use crate::counters::dive_counters;
use crate::datagram::{dive_address, dive_channel, seed_from};
use crate::drops::numbered;
use crate::failure::{Outcome, contain, guard};
use crate::machine::{DIVE_SUBSCRIPTION_JOIN, DIVE_SUBSCRIPTION_LEAVE, DIVE_SUBSCRIPTION_NONE};
use crate::result::*;
use crate::uplink::proxy_number;

/// Side: the socket at the address that clients and links are given.
pub const DIVE_SIDE_WIDE: u32 = 1;
/// Side: the sockets for multicast.
pub const DIVE_SIDE_ISLAND: u32 = 2;

/// A node of the DIVEBONE. Either level makes one.
pub struct dive_proxy {
    /// `None` after a panic, which may have left it half changed.
    node: Option<Node>,
}

#[allow(clippy::large_enum_variant, reason = "the handle is boxed already")]
pub(crate) enum Node {
    /// With the links that it was given.
    Machine(Proxy, Vec<Address>),
    #[cfg(feature = "std")]
    Host(dive_std::ProxyHost),
}

/// Something that a proxy has to send.
#[repr(C)]
#[derive(Default)]
pub struct dive_route {
    /// How many bytes of the buffer it takes. Zero means that there is nothing to send.
    pub len: u32,
    /// The `DIVE_SIDE_` that sends it.
    pub side: u32,
    /// Whether it goes to `channel`, and not to `address`.
    pub multicast: dive_bool,
    /// An address that you gave.
    pub address: dive_address,
    /// A channel of the island.
    pub channel: dive_channel,
}

/// Someone that a proxy has admitted. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_caller {
    /// Where it is. For a host, see `dive_proxy_get_caller_address`.
    pub address: dive_address,
    /// The `DIVE_SIDE_` that reaches it.
    pub side: u32,
    /// Whether it is another proxy, and not a member of a world.
    pub is_link: dive_bool,
    /// False for a link that stands by, because there is another path.
    pub is_open: dive_bool,
    /// How many groups it wants.
    pub groups: u32,
}

// SAFETY: its members are integers.
unsafe impl Growable for dive_caller {
    const FIRST_SIZE: usize = offset_of!(Self, groups) + size_of::<u32>();
}

impl Node {
    pub(crate) fn into_handle(self) -> *mut dive_proxy {
        Box::into_raw(Box::new(dive_proxy { node: Some(self) }))
    }

    fn proxy(&self) -> &Proxy {
        match self {
            Self::Machine(proxy, _) => proxy,
            #[cfg(feature = "std")]
            Self::Host(host) => host.proxy(),
        }
    }
}

pub(crate) fn inspect(
    proxy: Option<&dive_proxy>,
    body: impl FnOnce(&Node) -> Outcome,
) -> dive_result {
    guard(|| body(required(proxy)?.node.as_ref().ok_or(DIVE_ERROR_INTERNAL)?))
}

pub(crate) fn change(
    proxy: Option<&mut dive_proxy>,
    body: impl FnOnce(&mut Node) -> Outcome,
) -> dive_result {
    guard(|| {
        let (dive_proxy { node }, mut panicked) = (required(proxy)?, false);
        let outcome =
            contain(|| body(node.as_mut().ok_or(DIVE_ERROR_INTERNAL)?), || panicked = true);
        node.take_if(|_| panicked);
        outcome
    })
}

fn drive(proxy: Option<&mut dive_proxy>, body: impl FnOnce(&mut Proxy) -> Outcome) -> dive_result {
    change(proxy, |node| match node {
        Node::Machine(proxy, _) => body(proxy),
        #[cfg(feature = "std")]
        Node::Host(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

fn parts(Remote { side, address: Address(bytes) }: Remote) -> (u32, dive_address) {
    (if side == Side::Wide { DIVE_SIDE_WIDE } else { DIVE_SIDE_ISLAND }, dive_address { bytes })
}

/// Starts a sans-IO proxy. `entropy` is as for `dive_new`. `tokens` may be NULL only with
/// `admit_anyone`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_new(
    tokens: *const c_char,
    config: *const dive_config,
    config_size: usize,
    entropy: *const u8,
    entropy_len: usize,
    now: u64,
    proxy: Option<&mut MaybeUninit<*mut dive_proxy>>,
) -> dive_result {
    guard(|| {
        give(proxy, || {
            let seed = seed_from(array(entropy, entropy_len)?)?;
            let config = dive_config::load(config, config_size)?;
            let config = config.for_proxy(match tokens.is_null() && config.admit_anyone != 0 {
                true => Default::default(),
                false => string(tokens)?.parse()?,
            })?;
            let links = config.links.clone();
            let made = Proxy::new(config, seed, Instant::from_micros(now))?;
            Ok(Node::Machine(made, links).into_handle())
        })
    })
}

/// Takes in whatever has arrived on a side. Give it all that is waiting before you transmit, so
/// that datagrams share frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_receive(
    proxy: Option<&mut dive_proxy>,
    now: u64,
    side: u32,
    from: Option<&dive_address>,
    datagram: *mut u8,
    len: usize,
) -> dive_result {
    drive(proxy, |proxy| {
        let side = match side {
            DIVE_SIDE_WIDE => Side::Wide,
            DIVE_SIDE_ISLAND => Side::Island,
            _ => return Err(DIVE_ERROR_RANGE.into()),
        };
        let from = Remote { side, address: Address(required(from)?.bytes) };
        proxy.receive(Instant::from_micros(now), from, array_mut(datagram, len)?);
        Ok(())
    })
}

/// Like `dive_transmit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_transmit(
    proxy: Option<&mut dive_proxy>,
    now: u64,
    buffer: *mut u8,
    capacity: usize,
    route: Option<&mut MaybeUninit<dive_route>>,
) -> dive_result {
    drive(proxy, |proxy| {
        let room = array_mut(buffer, capacity)?.first_chunk_mut().ok_or(DIVE_ERROR_SHORT_BUFFER)?;
        give(route, || {
            let Some((to, len)) = proxy.transmit(Instant::from_micros(now), room) else {
                return Ok(dive_route::default());
            };
            let blank =
                dive_route { len: len as u32, side: DIVE_SIDE_ISLAND, ..Default::default() };
            Ok(match to {
                Route::Channel(to) => dive_route { multicast: 1, channel: to.into(), ..blank },
                Route::To(remote) => {
                    let (side, address) = parts(remote);
                    dive_route { side, address, ..blank }
                }
            })
        })
    })
}

/// The next change in what to listen to on the island: `kind` gets a `DIVE_SUBSCRIPTION_`
/// constant, and unless that is `DIVE_SUBSCRIPTION_NONE`, `channel` gets the channel.
#[unsafe(no_mangle)]
pub extern "C" fn dive_proxy_next_subscription(
    proxy: Option<&mut dive_proxy>,
    kind: Option<&mut MaybeUninit<u32>>,
    channel: Option<&mut MaybeUninit<dive_channel>>,
) -> dive_result {
    drive(proxy, |proxy| {
        let channel = required(channel)?;
        give(kind, || {
            Ok(proxy.next_subscription().map_or(DIVE_SUBSCRIPTION_NONE, |(next, wanted)| {
                channel.write(next.into());
                if wanted { DIVE_SUBSCRIPTION_JOIN } else { DIVE_SUBSCRIPTION_LEAVE }
            }))
        })
    })
}

/// Like `dive_get_deadline`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_proxy_get_deadline(
    proxy: Option<&dive_proxy>,
    deadline: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    inspect(proxy, |node| match node {
        Node::Machine(proxy, _) => give(deadline, || Ok(proxy.deadline().as_micros())),
        #[cfg(feature = "std")]
        Node::Host(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

/// Sans-IO level: replaces the `proxies` of its `dive_config`, which are those that it links to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_set_links(
    proxy: Option<&mut dive_proxy>,
    proxies: *const dive_address,
    count: usize,
) -> dive_result {
    change(proxy, |node| match node {
        Node::Machine(proxy, links) => {
            let new = crate::config::addresses(proxies, count)?;
            Ok(proxy.set_links(&new).map(|()| *links = new)?)
        }
        #[cfg(feature = "std")]
        Node::Host(_) => Err(DIVE_ERROR_WRONG_LEVEL.into()),
    })
}

/// How it stands with a link that it was given, counting from 0, as a `DIVE_PROXY_` constant.
/// `DIVE_ERROR_NO_PROXY` past the last.
#[unsafe(no_mangle)]
pub extern "C" fn dive_proxy_get_link_status(
    proxy: Option<&dive_proxy>,
    index: usize,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    inspect(proxy, |node| {
        let found = match node {
            Node::Machine(proxy, links) => links.get(index).and_then(|&at| proxy.link_status(at)),
            #[cfg(feature = "std")]
            Node::Host(host) => host.links().nth(index).map(|(_, status)| status),
        };
        give(status, || proxy_number(found))
    })
}

/// Everyone that it has admitted. `caller_size` is `sizeof(dive_caller)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_get_callers(
    proxy: Option<&dive_proxy>,
    callers: *mut dive_caller,
    caller_size: usize,
    capacity: usize,
    len: Option<&mut MaybeUninit<usize>>,
) -> dive_result {
    inspect(proxy, |node| {
        let all = node.proxy().callers().map(|caller| {
            let (side, address) = parts(caller.remote);
            let is_link = matches!(caller.role, Role::Link | Role::IslandLink).into();
            let (is_open, groups) = (caller.is_open.into(), caller.groups as u32);
            dive_caller { address, side, is_link, is_open, groups }
        });
        dive_caller::check_size(caller_size)?;
        let all: Vec<_> = all.collect();
        let bytes = Buffer::new(callers.cast::<u8>(), capacity.saturating_mul(caller_size), len)?;
        bytes.fill(all.len(), all.len().saturating_mul(caller_size), |room| {
            for (caller, place) in all.iter().zip(room.chunks_mut(caller_size)) {
                caller.store_in(place);
            }
        })
    })
}

/// What it has sent and received. A frame counts as one datagram, and the other members are zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_get_counters(
    proxy: Option<&dive_proxy>,
    counters: *mut dive_counters,
    counters_size: usize,
) -> dive_result {
    inspect(proxy, |node| {
        dive_counters::of(node.proxy().counters(), 0).store(counters, counters_size)
    })
}

/// Like `dive_get_dropped`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_proxy_get_dropped(
    proxy: Option<&dive_proxy>,
    reason: u32,
    count: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    inspect(proxy, |node| give(count, || Ok(node.proxy().counters().dropped(numbered(reason)?))))
}

/// Stops a proxy of either level and frees it. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_proxy_free(proxy: *mut dive_proxy) {
    if !proxy.is_null() {
        drop(Box::from_raw(proxy));
    }
}
