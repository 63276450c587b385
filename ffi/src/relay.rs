//! The relay
//!
//! A stand-in for a lossy multicast link, for tests and demonstrations. It carries datagrams between
//! hosts on 127.0.0.1 whose `relay_port` is its port. It runs on a thread of its own, and any number
//! of threads may use it at once.

use alloc::boxed::Box;
use core::mem::MaybeUninit;

use dive_std::Relay;

use crate::boundary::{give, offer, required};
use crate::failure::guard;
use crate::result::*;

/// A running relay.
pub struct dive_relay(Relay);

/// Starts a relay that drops each delivery with probability `loss`, as drawn from `seed`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_relay_start(
    loss: f32,
    seed: u64,
    relay: Option<&mut MaybeUninit<*mut dive_relay>>,
) -> dive_result {
    guard(|| give(relay, || Ok(Box::into_raw(Box::new(dive_relay(Relay::start(loss, seed)?))))))
}

/// Its port, for `dive_config`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_relay_port(
    relay: Option<&dive_relay>,
    port: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    guard(|| give(port, || Ok(required(relay)?.0.address().port().into())))
}

/// Changes the probability of loss: 0 heals the link and 1 cuts it.
#[unsafe(no_mangle)]
pub extern "C" fn dive_relay_set_loss(relay: Option<&dive_relay>, loss: f32) -> dive_result {
    guard(|| Ok(required(relay)?.0.set_loss(loss)?))
}

/// The deliveries made and dropped so far. A datagram for a group counts once for each receiver.
/// Either output may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn dive_relay_count(
    relay: Option<&dive_relay>,
    forwarded: Option<&mut MaybeUninit<u64>>,
    dropped: Option<&mut MaybeUninit<u64>>,
) -> dive_result {
    guard(|| {
        let dive_relay(relay) = required(relay)?;
        offer(forwarded, relay.forwarded());
        offer(dropped, relay.dropped());
        Ok(())
    })
}

/// Stops a relay, waits for its thread and frees it. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_relay_free(relay: *mut dive_relay) {
    if !relay.is_null() {
        guard(|| {
            drop(Box::from_raw(relay));
            Ok(())
        });
    }
}
