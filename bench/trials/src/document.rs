//! A scene in a CRDT document, which has maps of bytes but no entities.
//!
//! The cheapest layout is two flat maps with short keys: one of homes, which never change, and one
//! of poses. A container for each entity would cost more of everything.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use bytemuck::{bytes_of, pod_read_unaligned};

use crate::{Meter, Pair, Pose, Precision, Scene, Seen, Update};

const NO_PARENT: u32 = u32::MAX;

/// One replica of a document with the two maps.
pub trait Document: Sized {
    /// No two replicas may share a `number`.
    fn new(number: u64) -> Result<Self>;

    /// Has `changed` called with the number of poses that each import changes.
    fn watch(&mut self, changed: impl Fn(usize) + Send + Sync + 'static);

    /// Adds a key, a home and a pose for each entity, in one transaction.
    fn create<'a>(
        &mut self,
        entities: impl Iterator<Item = (&'a Arc<str>, Vec<u8>, &'a [u8])>,
    ) -> Result<()>;

    /// Sets poses in one transaction, and returns the message that tells of it.
    fn write<'a>(
        &mut self,
        poses: impl Iterator<Item = (&'a Arc<str>, &'a [u8])>,
    ) -> Result<Vec<u8>>;

    /// The message for a replica that holds nothing.
    fn snapshot(&self) -> Result<Vec<u8>>;

    fn import(&mut self, message: &[u8]) -> Result<()>;

    /// Visits the key, the home and the pose of each entity.
    fn read(&self, visit: impl FnMut(&str, &[u8], &[u8]));
}

/// A writer and a receiver of one kind of document.
pub struct Documents<D> {
    writer: D,
    receiver: D,
    /// The entities' numbers, as text.
    keys: Vec<Arc<str>>,
    /// Poses that the receiver has announced, once it is watched.
    announced: Option<Arc<AtomicUsize>>,
}

impl<D: Document> Documents<D> {
    fn deliver(&mut self, message: &[u8], meter: &mut Meter) -> Result<()> {
        meter.count_message(message.len());
        meter.receiver.charge(|| self.receiver.import(message))
    }
}

impl<D: Document> Pair for Documents<D> {
    type Id = u32;

    fn new(scene: &Scene, precision: Precision) -> Result<Self> {
        ensure!(precision == Precision::Exact, "a document does not round poses");
        let keys: Vec<Arc<str>> =
            (0..scene.entities.len()).map(|n| format!("{n:x}").into()).collect();
        let mut writer = D::new(1)?;
        writer.create(keys.iter().zip(&scene.entities).map(|(key, entity)| {
            let parent = entity.parent.map_or(NO_PARENT, |parent| parent as u32);
            (key, [bytes_of(&parent), entity.name.as_bytes()].concat(), bytes_of(&entity.pose))
        }))?;
        Ok(Self { writer, receiver: D::new(2)?, keys, announced: None })
    }

    fn join(&mut self, meter: &mut Meter) -> Result<()> {
        let snapshot = meter.writer.charge(|| self.writer.snapshot())?;
        self.deliver(&snapshot, meter)
    }

    fn play(&mut self, updates: &[Update], meter: &mut Meter) -> Result<usize> {
        let poses =
            updates.iter().map(|update| (&self.keys[update.entity], bytes_of(&update.pose)));
        let message = meter.writer.charge(|| self.writer.write(poses))?;
        // Only now, since events would slow catching up.
        let announced = Arc::clone(self.announced.get_or_insert_with(|| {
            let announced = Arc::new(AtomicUsize::new(0));
            let total = announced.clone();
            self.receiver.watch(move |count| _ = total.fetch_add(count, Relaxed));
            announced
        }));
        self.deliver(&message, meter)?;
        Ok(announced.swap(0, Relaxed))
    }

    fn read(&mut self, mut visit: impl FnMut(Seen<'_, u32>)) {
        self.receiver.read(|key, home, pose| {
            let (parent, name) = home.split_at(size_of::<u32>());
            visit(Seen {
                id: u32::from_str_radix(key, 16).expect("a key is a number"),
                parent: Some(pod_read_unaligned(parent)).filter(|&parent| parent != NO_PARENT),
                name: str::from_utf8(name).expect("a name is text"),
                pose: pod_read_unaligned::<Pose>(pose).widen(),
            });
        });
    }

    fn into_receiver(self) -> impl Sized {
        self.receiver
    }
}
