//! A library that carries messages, through `links/link.h`. The node keeps the state for it.

use std::slice;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, bail, ensure};
use trials::network::{Library, Setup};
use trials::{Pose, Scene};

use crate::rally::Rally;
use crate::{Link, Record, TURN};

/// `struct setup`.
#[repr(C)]
struct RawSetup {
    host: u32,
    hosts: u32,
    rally: bool,
    lossy: bool,
    offload: bool,
    megabits: f64,
    first: [u8; 4],
    serve_microseconds: u32,
    hear: unsafe extern "C" fn(&Inbox, *const Record, usize, *mut Record) -> bool,
    inbox: &'static Inbox,
}

pub struct Shim {
    inbox: &'static Inbox,
    is_connected: extern "C" fn() -> bool,
    send: unsafe extern "C" fn(*const Record, usize),
    serve: extern "C" fn(),
}

/// Where updates go, on whichever thread they arrive.
struct Inbox {
    table: Mutex<Table>,
    rally: Option<Rally>,
}

struct Table {
    poses: Vec<Pose>,
    applied: u64,
}

impl Inbox {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("another thread panicked")
    }
}

/// # Safety
///
/// There must be `count` records to read, and room for an answer.
unsafe extern "C" fn hear(
    inbox: &Inbox,
    records: *const Record,
    count: usize,
    answer: *mut Record,
) -> bool {
    // SAFETY: the caller's promise.
    let records = unsafe { slice::from_raw_parts(records, count) };
    let mut table = inbox.table();
    for record in records {
        table.poses[record.entity as usize] = record.pose;
    }
    table.applied += count as u64;
    let rally = inbox.rally.as_ref().zip(records.last());
    let reply = rally.and_then(|(rally, record)| rally.answer(record.pose));
    // SAFETY: the caller's promise.
    reply.map(|reply| unsafe { answer.write(reply) }).is_some()
}

impl Shim {
    pub fn open(setup: &Setup, scene: &Scene, rally: Option<Rally>) -> Result<Self> {
        let Library::Shim { ref path, offload, megabits, .. } = setup.library else {
            bail!("{:?} has no shim", setup.library);
        };
        let poses = scene.entities.iter().map(|entity| entity.pose).collect();
        let table = Mutex::new(Table { poses, applied: 0 });
        // The library's threads run until the process ends, and so must what they use.
        let inbox = &*Box::leak(Box::new(Inbox { table, rally }));
        let raw = RawSetup {
            host: setup.host,
            hosts: setup.hosts,
            rally: inbox.rally.is_some(),
            lossy: setup.lossy,
            offload,
            megabits,
            first: setup.first.octets(),
            serve_microseconds: TURN.as_micros() as u32,
            hear,
            inbox,
        };
        // SAFETY: the object implements `link.h`, whose types these are, and is never unloaded.
        unsafe {
            let object = Box::leak(Box::new(libloading::Library::new(path)?));
            object.get::<extern "C" fn(&RawSetup)>(b"link_open")?(&raw);
            Ok(Self {
                inbox,
                is_connected: *object.get(b"link_is_connected")?,
                send: *object.get(b"link_send")?,
                serve: *object.get(b"link_serve")?,
            })
        }
    }
}

impl Link for Shim {
    fn is_connected(&mut self) -> bool {
        (self.is_connected)()
    }

    fn send(&mut self, frame: &[Record]) -> Result<()> {
        // SAFETY: it reads that many records, and keeps no pointer to them.
        unsafe { (self.send)(frame.as_ptr(), frame.len()) };
        Ok(())
    }

    fn serve(&mut self) -> Result<()> {
        (self.serve)();
        Ok(())
    }

    fn applied(&self) -> u64 {
        self.inbox.table().applied
    }

    fn check(&self, scene: &Scene) -> Result<()> {
        let table = self.inbox.table();
        let pairs = table.poses.iter().zip(&scene.entities);
        let wrong = pairs.filter(|(held, entity)| **held != entity.pose).count();
        ensure!(wrong == 0, "{wrong} entities lack their last pose");
        Ok(())
    }
}
