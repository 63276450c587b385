//! loro as a contender.

use std::sync::Arc;

use anyhow::Result;
use loro::event::{Diff, DiffEvent};
use loro::{ContainerTrait, ExportMode, LoroDoc, LoroMap, LoroValue, ValueOrContainer};
use trials::{Document, Documents};

trials::contender!(Documents<Loro>);

struct Loro {
    doc: LoroDoc,
    homes: LoroMap,
    poses: LoroMap,
}

impl Document for Loro {
    fn new(number: u64) -> Result<Self> {
        let doc = LoroDoc::new();
        doc.set_peer_id(number)?;
        Ok(Self { homes: doc.get_map("h"), poses: doc.get_map("p"), doc })
    }

    fn watch(&mut self, changed: impl Fn(usize) + Send + Sync + 'static) {
        let subscriber = move |event: DiffEvent<'_>| {
            for container in event.events {
                if let Diff::Map(delta) = container.diff {
                    changed(delta.updated.len());
                }
            }
        };
        self.doc.subscribe(&self.poses.id(), Arc::new(subscriber)).detach();
    }

    fn create<'a>(
        &mut self,
        entities: impl Iterator<Item = (&'a Arc<str>, Vec<u8>, &'a [u8])>,
    ) -> Result<()> {
        for (key, home, pose) in entities {
            self.homes.insert(key, home)?;
            self.poses.insert(key, pose)?;
        }
        self.doc.commit();
        Ok(())
    }

    fn write<'a>(
        &mut self,
        mut poses: impl Iterator<Item = (&'a Arc<str>, &'a [u8])>,
    ) -> Result<Vec<u8>> {
        let before = self.doc.oplog_vv();
        poses.try_for_each(|(key, pose)| self.poses.insert(key, pose))?;
        self.doc.commit();
        Ok(self.doc.export(ExportMode::updates(&before))?)
    }

    /// Without the history, which is smaller and loads sooner.
    fn snapshot(&self) -> Result<Vec<u8>> {
        Ok(self.doc.export(ExportMode::shallow_snapshot(&self.doc.oplog_frontiers()))?)
    }

    fn import(&mut self, message: &[u8]) -> Result<()> {
        self.doc.import(message)?;
        Ok(())
    }

    fn read(&self, mut visit: impl FnMut(&str, &[u8], &[u8])) {
        self.homes.for_each(|key, home| {
            if let Some((home, pose)) = bytes(home).zip(self.poses.get(key).and_then(bytes)) {
                visit(key, &home, &pose);
            }
        });
    }
}

fn bytes(value: ValueOrContainer) -> Option<loro::LoroBinaryValue> {
    match value {
        ValueOrContainer::Value(LoroValue::Binary(bytes)) => Some(bytes),
        _ => None,
    }
}
