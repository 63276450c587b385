//! Names
//!
//! A name server says where worlds are, and holds no key. An entry is one line of text, as in the
//! file of `dive names`: NAME [open] [public] [via=HOST:PORT]... [url=URL]. Its channel follows
//! from its name. These functions ask the servers that `names` in `dive_config` gives, or without
//! any, those on the local network. Of the rest they read what chooses the interface.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::time::Duration;

use dive_core::names::{EntryError, EntryFileError, NameRefusal, read_entries};
use dive_std::{
    Announcement, Entry, NameHost, NameStatus, UserKey, find_world, list_worlds, load_entries,
};
use libc::{c_char, size_t};

use crate::boundary::{Buffer, Growable, give, offer, optional_string, required};
use crate::config::dive_config;
use crate::failure::{Failure, guard};
use crate::host::{dive_waker, look, poll_number};
use crate::peer::dive_peer;
use crate::proxy_host::admission;
use crate::result::*;

/// Announcement: no server has answered yet.
pub const DIVE_NAMES_ASKING: u32 = 1;
/// Announcement: a server holds the entry.
pub const DIVE_NAMES_ANSWERED: u32 = 2;
/// Announcement: no server answers.
pub const DIVE_NAMES_SILENT: u32 = 3;
/// Announcement: the server does not have the world's token.
pub const DIVE_NAMES_REFUSED_TOKEN: u32 = 4;
/// Announcement: the server holds as many as it may.
pub const DIVE_NAMES_REFUSED_FULL: u32 = 5;
/// Announcement: the server was given an entry for the world, which stands.
pub const DIVE_NAMES_REFUSED_CONFIGURED: u32 = 6;

/// Entries that name servers have given.
pub struct dive_worlds(Vec<Entry>);

/// Keeps a world known to name servers, on a thread of its own.
pub struct dive_announcement(Announcement);

/// A name server.
pub struct dive_names(NameHost);

/// Field of an entry: its whole line.
pub const DIVE_ENTRY_LINE: u32 = 1;
/// Field of an entry: the world's name.
pub const DIVE_ENTRY_NAME: u32 = 2;
/// Field of an entry: its proxies with commas between, as `via` in `dive_config` takes them.
pub const DIVE_ENTRY_PROXIES: u32 = 3;
/// Field of an entry: the URL of the world's initial state, which nothing fetches unasked.
pub const DIVE_ENTRY_URL: u32 = 4;
/// Field of an entry: "open" if the world is said to be.
pub const DIVE_ENTRY_IS_OPEN: u32 = 5;
/// Field of an entry: "public" if the world is listed to everyone even though it is sealed.
pub const DIVE_ENTRY_IS_PUBLIC: u32 = 6;

impl From<EntryError> for Failure {
    fn from(error: EntryError) -> Self {
        Self::because(DIVE_ERROR_ENTRY, error)
    }
}

impl From<EntryFileError> for Failure {
    fn from(error: EntryFileError) -> Self {
        Self::because(DIVE_ERROR_ENTRY, error)
    }
}

/// Asks where the world called `name` is, which gives one entry or none. With NULL it lists the
/// open and public worlds by name, and the sealed ones of servers that have this user's master
/// token. It waits for a few seconds at most, and fails with `DIVE_ERROR_NOBODY_ANSWERED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_find_worlds(
    name: *const c_char,
    config: *const dive_config,
    config_size: size_t,
    worlds: Option<&mut MaybeUninit<*mut dive_worlds>>,
    count: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        give(worlds, || {
            let options = dive_config::load(config, config_size)?.for_network()?;
            let entries = match optional_string(name)? {
                Some(name) => find_world(name, &options)?.into_iter().collect(),
                None => list_worlds(UserKey::load().ok().map(|key| key.master_token()), &options)?,
            };
            offer(count, entries.len());
            Ok(Box::into_raw(Box::new(dive_worlds(entries))))
        })
    })
}

/// A `DIVE_ENTRY_` field of an entry, counting from 0. One that it lacks is an empty string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_worlds_get(
    worlds: Option<&dive_worlds>,
    index: size_t,
    field: u32,
    text: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let entry = required(worlds)?.0.get(index).ok_or(DIVE_ERROR_RANGE)?;
        let word = |is: bool, word: &str| String::from(if is { word } else { "" });
        Buffer::new(text, capacity, len)?.put_string(&match field {
            DIVE_ENTRY_LINE => entry.to_string(),
            DIVE_ENTRY_NAME => entry.name().into(),
            DIVE_ENTRY_PROXIES => Vec::from_iter(entry.proxies()).join(","),
            DIVE_ENTRY_URL => entry.url().unwrap_or_default().into(),
            DIVE_ENTRY_IS_OPEN => word(entry.is_open, "open"),
            DIVE_ENTRY_IS_PUBLIC => word(entry.is_public, "public"),
            _ => return Err(DIVE_ERROR_RANGE.into()),
        })
    })
}

/// Frees entries. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_worlds_free(worlds: *mut dive_worlds) {
    if !worlds.is_null() {
        drop(Box::from_raw(worlds));
    }
}

/// Announces a host's world, by its ticket's token, until `dive_announcement_free`. `entry` is the
/// line to announce, or NULL for the ticket's name and proxies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_announce(
    peer: Option<&dive_peer>,
    entry: *const c_char,
    config: *const dive_config,
    config_size: size_t,
    announcement: Option<&mut MaybeUninit<*mut dive_announcement>>,
) -> dive_result {
    look(peer, |host| {
        give(announcement, || {
            let options = dive_config::load(config, config_size)?.for_network()?;
            let ticket = host.peer().ticket();
            let [entry] = match optional_string(entry)? {
                Some(line) => read_entries(line)?.try_into().map_err(|_| DIVE_ERROR_ENTRY)?,
                None => [Entry::of(ticket)?],
            };
            let started = Announcement::start(entry, ticket, &options)?;
            Ok(Box::into_raw(Box::new(dive_announcement(started))))
        })
    })
}

/// How an announcement stands, as a `DIVE_NAMES_` constant. It keeps trying, whichever that is.
#[unsafe(no_mangle)]
pub extern "C" fn dive_announcement_get_status(
    announcement: Option<&dive_announcement>,
    status: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    guard(|| {
        give(status, || {
            Ok(match required(announcement)?.0.status() {
                NameStatus::Asking => DIVE_NAMES_ASKING,
                NameStatus::Answered => DIVE_NAMES_ANSWERED,
                NameStatus::Silent | NameStatus::Incomplete => DIVE_NAMES_SILENT,
                NameStatus::Refused(NameRefusal::Token) => DIVE_NAMES_REFUSED_TOKEN,
                NameStatus::Refused(NameRefusal::Full) => DIVE_NAMES_REFUSED_FULL,
                NameStatus::Refused(NameRefusal::Configured) => DIVE_NAMES_REFUSED_CONFIGURED,
                _ => return Err(DIVE_ERROR_INTERNAL.into()),
            })
        })
    })
}

/// Takes the entry back, which may take half a second, and frees it. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_announcement_free(announcement: *mut dive_announcement) {
    if !announcement.is_null() {
        drop(Box::from_raw(announcement));
    }
}

/// Starts a name server, which answers by multicast unless `no_multicast` is set, and at `address`,
/// a "HOST:PORT", unless that is NULL. `entries` is lines of entries, "@FILE" for a file of them,
/// or NULL. `tokens` says whose announcements it takes, as for `dive_proxy_start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_names_start(
    address: *const c_char,
    entries: *const c_char,
    tokens: *const c_char,
    config: *const dive_config,
    config_size: size_t,
    server: Option<&mut MaybeUninit<*mut dive_names>>,
) -> dive_result {
    guard(|| {
        give(server, || {
            let config = dive_config::load(config, config_size)?;
            let island = Some(config.for_network()?).filter(|_| config.no_multicast == 0);
            let text = optional_string(entries)?.unwrap_or_default();
            let entries = match text.strip_prefix('@') {
                Some(file) => load_entries(file.as_ref())?,
                None => read_entries(text)?,
            };
            let (admission, address) = (admission(tokens)?, optional_string(address)?);
            let host = NameHost::start(entries, admission, address, island.as_ref())?;
            Ok(Box::into_raw(Box::new(dive_names(host))))
        })
    })
}

/// Answers until the interface changes, `dive_wake` is called, or `timeout` passes. `why` is as for
/// `dive_poll`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_names_poll(
    server: Option<&mut dive_names>,
    timeout: u64,
    why: Option<&mut MaybeUninit<u32>>,
) -> dive_result {
    guard(|| {
        offer(why, poll_number(required(server)?.0.poll(Duration::from_micros(timeout))?));
        Ok(())
    })
}

/// Like `dive_waker_new`.
#[unsafe(no_mangle)]
pub extern "C" fn dive_names_waker_new(
    server: Option<&dive_names>,
    waker: Option<&mut MaybeUninit<*mut dive_waker>>,
) -> dive_result {
    guard(|| give(waker, || Ok(Box::into_raw(Box::new(dive_waker(required(server)?.0.waker()))))))
}

/// Where it listens, as text, or an empty string if it answers only by multicast.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_names_get_local_address(
    server: Option<&dive_names>,
    address: *mut c_char,
    capacity: size_t,
    len: Option<&mut MaybeUninit<size_t>>,
) -> dive_result {
    guard(|| {
        let local = required(server)?.0.local_address().map(|at| at.to_string());
        Buffer::new(address, capacity, len)?.put_string(&local.unwrap_or_default())
    })
}

/// Stops a name server and frees it. NULL does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dive_names_free(server: *mut dive_names) {
    if !server.is_null() {
        drop(Box::from_raw(server));
    }
}
