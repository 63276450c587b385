//! Checkups
//!
//! What `dive doctor` does: finding what keeps this machine from a world, and the fix.

use alloc::boxed::Box;
use alloc::ffi::CString;
use alloc::vec::Vec;
use core::mem::{MaybeUninit, offset_of};

use dive_std::{Cause, Checkup, Finding};
use libc::{c_char, size_t};

use crate::boundary::{Buffer, Growable, give, required, string};
use crate::config::dive_config;
use crate::drops::number_of;
use crate::failure::guard;
use crate::result::*;
use crate::sockets::cause_number;

/// The outcome of `dive_checkup_run`.
pub struct dive_checkup(Checkup, Vec<[CString; 5]>);

/// A checkup in brief. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_checkup_summary {
    /// How many findings there are.
    pub findings: u32,
    /// How many of them, from the first, are faults. With none the way is healthy.
    pub faults: u32,
    /// How many other peers were heard.
    pub peers: u64,
    /// The longest round trip to any of them, or 0 if none answered.
    pub round_trip: u64,
}

// SAFETY: its members are integers.
unsafe impl Growable for dive_checkup_summary {
    const FIRST_SIZE: usize = offset_of!(Self, round_trip) + size_of::<u64>();
}

/// One thing that is wrong. Its strings are never NULL, and last as long as the checkup. Growable.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct dive_finding {
    /// A short, stable name for the cause: "wrong-key".
    pub name: *const c_char,
    /// The cause as a sentence, with its particulars.
    pub problem: *const c_char,
    /// What to do, in words.
    pub fix: *const c_char,
    /// A shell command that does it, as root on Linux, or else empty.
    pub command: *const c_char,
    /// Options of the `dive` command that do it instead, or else empty.
    pub options: *const c_char,
    /// A `DIVE_SILENCE_` constant.
    pub cause: u32,
    /// With `DIVE_SILENCE_MISMATCH`, a `DIVE_DROP_` constant.
    pub reason: u32,
    /// False for a warning: the world can be used all the same.
    pub is_fault: dive_bool,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: its members are integers and pointers.
unsafe impl Growable for dive_finding {
    const FIRST_SIZE: usize = offset_of!(Self, reserved) + size_of::<u32>();
}

fn texts(finding: &Finding) -> [CString; 5] {
    let [command, options] = [&finding.command, &finding.options].map(Option::as_deref);
    let (command, options) = (command.unwrap_or_default(), options.unwrap_or_default());
    [finding.cause.name(), &finding.problem, &finding.fix, command, options]
        .map(|text| CString::new(text).unwrap_or_default())
}

/// Examines the way that `dive_start` would take to `world`, which takes three seconds and writes
/// nothing there. With a NULL `world` it examines only this machine and the proxies in `via`.
/// Whatever it finds is no error. Free the checkup with `dive_checkup_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_checkup_run(
    world: *const c_char,
    config: *const dive_config,
    config_size: size_t,
    checkup: Option<&mut MaybeUninit<*mut dive_checkup>>,
) -> dive_result {
    guard(|| {
        give(checkup, || {
            let config = dive_config::load(config, config_size)?;
            let options = config.for_network()?;
            let checkup = if world.is_null() {
                Checkup::of_machine(options)?
            } else {
                let ticket = config.ticket(string(world)?)?;
                Checkup::of_world(config.for_peer(ticket)?, options)?
            };
            let texts = checkup.findings.iter().map(texts).collect();
            Ok(Box::into_raw(Box::new(dive_checkup(checkup, texts))))
        })
    })
}

/// How much was found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_checkup_get_summary(
    checkup: Option<&dive_checkup>,
    summary: *mut dive_checkup_summary,
    summary_size: size_t,
) -> dive_result {
    guard(|| {
        let Checkup { findings, peers, round_trip, .. } = &required(checkup)?.0;
        let whole = dive_checkup_summary {
            findings: findings.len() as u32,
            faults: findings.iter().filter(|finding| finding.is_fault).count() as u32,
            peers: *peers as u64,
            round_trip: dive_core::Duration::from(round_trip.unwrap_or_default()).as_micros(),
        };
        whole.store(summary, summary_size)
    })
}

/// One finding, counting from 0. `DIVE_ERROR_RANGE` past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_checkup_get_finding(
    checkup: Option<&dive_checkup>,
    index: size_t,
    finding: *mut dive_finding,
    finding_size: size_t,
) -> dive_result {
    guard(|| {
        let dive_checkup(checkup, texts) = required(checkup)?;
        let &Finding { cause, is_fault, .. } =
            checkup.findings.get(index).ok_or(DIVE_ERROR_RANGE)?;
        let [name, problem, fix, command, options] = texts[index].each_ref().map(|t| t.as_ptr());
        let reason = if let Cause::Mismatch(reason) = cause { number_of(reason)? } else { 0 };
        let (cause, is_fault) = (cause_number(cause)?, is_fault.into());
        dive_finding { name, problem, fix, command, options, cause, reason, is_fault, reserved: 0 }
            .store(finding, finding_size)
    })
}

/// The name of the interface that a peer would use, or an empty string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_checkup_get_interface(
    checkup: Option<&dive_checkup>,
    name: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let interface = required(checkup)?.0.interface.as_ref();
        Buffer::new(name, capacity, len)?.put_string(interface.map_or("", |on| &on.name))
    })
}

/// Frees a checkup. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_checkup_free(checkup: *mut dive_checkup) {
    if !checkup.is_null() {
        drop(Box::from_raw(checkup));
    }
}
