//! A peer, through the C ABI of the shared library.

#![expect(clippy::macro_metavars_in_unsafe, reason = "`call!` is only for calls to the library")]

pub mod header;

use std::ffi::{CStr, CString};
use std::hint::black_box;
use std::ptr;

use anyhow::{Result, bail};
use bench_libdive::{Api, Taken};
use dive_core::{Address, Destination, GroupId, Instant, MAX_DATAGRAM, MAX_NAME, Ticket, Transmit};
use trials::{Precision, Scene, Seen, Update};

use header::*;

/// How many poses or events go in one call.
pub const BATCH: usize = 256;

/// Makes a call that a trial cannot go on without.
#[macro_export]
macro_rules! call {
    ($call:expr) => {
        // SAFETY: a handle lives until `drop`, each buffer is passed with its own length, and the
        // error is a C string until the next call.
        unsafe { assert!($call == 0, "{:?}", CStr::from_ptr(dive_last_error())) }
    };
}

pub struct Peer {
    pub handle: Handle,
    events: [Event; BATCH],
}

impl Peer {
    /// Every entity but the root, parents first.
    pub fn entities(&self) -> Vec<Id> {
        let (root, mut len) = (Id::default(), 0);
        call!(dive_count_entities(self.handle, &mut len));
        let mut ids = vec![root; len + 1];
        call!(dive_get_subtree(self.handle, root, ids.as_mut_ptr(), ids.len(), &mut len));
        ids.remove(0);
        ids
    }
}

impl Api for Peer {
    type Id = Id;

    fn start(ticket: Ticket, device: &[u8], now: Instant) -> Result<Self> {
        let (ticket, now) = (CString::new(ticket.to_string())?, now.as_micros());
        let (id, len, mut handle) = (device.as_ptr(), device.len(), ptr::null_mut());
        call!(dive_new_on_device(ticket.as_ptr(), ptr::null(), 0, id, len, 1, now, &mut handle));
        Ok(Self { handle, events: [Event::default(); BATCH] })
    }

    fn build(&mut self, scene: &Scene, precision: Precision, now: Instant) -> Result<Vec<Id>> {
        if precision == Precision::Rounded {
            call!(dive_set_precision(self.handle, Precision::METRES, Precision::DEGREES));
        }
        let make = if scene.ensured { dive_ensure } else { dive_create };
        let mut entities = vec![Id::default(); scene.entities.len()];
        for (index, entity) in scene.entities.iter().enumerate() {
            let parent = entity.parent.map_or(Id::default(), |index| entities[index]);
            let name = CString::new(&*entity.name)?;
            call!(make(self.handle, parent, name.as_ptr(), &mut entities[index]));
            self.write(&entities, &[Update { entity: index, pose: entity.pose }], now)?;
        }
        Ok(entities)
    }

    fn write(&mut self, entities: &[Id], updates: &[Update], now: Instant) -> Result<()> {
        let (mut ids, mut poses) = ([Id::default(); BATCH], [Pose::default(); BATCH]);
        call!(dive_set_time(self.handle, now.as_micros()));
        for batch in updates.chunks(BATCH) {
            for ((id, pose), update) in ids.iter_mut().zip(&mut poses).zip(batch) {
                let trials::Pose { position, rotation } = update.pose.widen();
                (*id, *pose) = (entities[update.entity], Pose { position, rotation });
            }
            call!(dive_set_poses(self.handle, ids.as_ptr(), poses.as_ptr(), batch.len()));
        }
        Ok(())
    }

    fn transmit(&mut self, now: Instant, buffer: &mut [u8; MAX_DATAGRAM]) -> Option<Transmit> {
        let (now, mut datagram) = (now.as_micros(), Datagram::default());
        call!(dive_transmit(self.handle, now, buffer.as_mut_ptr(), buffer.len(), &mut datagram));
        let to = match datagram.multicast {
            0 => Destination::Peer(Address(datagram.address)),
            _ => Destination::Group(GroupId::from_number(datagram.group)),
        };
        (datagram.len > 0).then_some(Transmit { to, len: datagram.len as usize })
    }

    fn receive(&mut self, now: Instant, from: Address, datagram: &mut [u8]) {
        let now = now.as_micros();
        call!(dive_receive(self.handle, now, &from.0, datagram.as_mut_ptr(), datagram.len()));
    }

    fn deadline(&self) -> Instant {
        let mut deadline = 0;
        call!(dive_get_deadline(self.handle, &mut deadline));
        Instant::from_micros(deadline)
    }

    fn take_events(&mut self) -> Taken {
        let (mut taken, mut count) = (Taken::default(), BATCH);
        while count == BATCH {
            let events = self.events.as_mut_ptr();
            call!(dive_next_events(self.handle, events, size_of::<Event>(), BATCH, &mut count));
            let events = black_box(&self.events[..count]).iter();
            events.for_each(|event| taken.count(event.kind == EVENT_POSED));
        }
        taken
    }

    fn is_caught_up(&self) -> Result<bool> {
        let mut status = 0;
        call!(dive_get_status(self.handle, &mut status));
        match status {
            STATUS_CAUGHT_UP => Ok(true),
            STATUS_JOINING | STATUS_CATCHING_UP => Ok(false),
            _ => bail!("joining ended with status {status}"),
        }
    }

    fn read(&self, mut visit: impl FnMut(Seen<'_, Id>)) {
        let (root, mut name, mut len) = (Id::default(), [0; MAX_NAME + 1], 0);
        for id in self.entities() {
            let (mut parent, mut pose) = (root, Pose::default());
            call!(dive_get_parent(self.handle, id, &mut parent));
            call!(dive_get_pose(self.handle, id, &mut pose));
            call!(dive_get_name(self.handle, id, name.as_mut_ptr(), name.len(), &mut len));
            visit(Seen {
                id,
                parent: (parent != root).then_some(parent),
                name: str::from_utf8(&name[..len]).expect("names are UTF-8"),
                pose: trials::Pose { position: pose.position, rotation: pose.rotation },
            });
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: the handle came from the library, and is not used again.
        unsafe { dive_free(self.handle) }
    }
}
