//! yrs as a contender, with its garbage collection on.

use std::sync::Arc;

use anyhow::Result;
use trials::{Document, Documents};
use yrs::updates::decoder::Decode;
use yrs::{Any, Doc, Map, MapRef, Observable, Out, ReadTxn, StateVector, Transact, Update};

trials::contender!(Documents<Yrs>);

struct Yrs {
    doc: Doc,
    homes: MapRef,
    poses: MapRef,
}

impl Document for Yrs {
    fn new(number: u64) -> Result<Self> {
        let doc = Doc::with_client_id(number);
        Ok(Self { homes: doc.get_or_insert_map("h"), poses: doc.get_or_insert_map("p"), doc })
    }

    fn watch(&mut self, changed: impl Fn(usize) + Send + Sync + 'static) {
        self.poses
            .observe("bench", move |transaction, event| changed(event.keys(transaction).len()));
    }

    fn create<'a>(
        &mut self,
        entities: impl Iterator<Item = (&'a Arc<str>, Vec<u8>, &'a [u8])>,
    ) -> Result<()> {
        let mut transaction = self.doc.transact_mut();
        for (key, home, pose) in entities {
            self.homes.insert(&mut transaction, key.clone(), Any::Buffer(home.into()));
            self.poses.insert(&mut transaction, key.clone(), Any::Buffer(pose.into()));
        }
        Ok(())
    }

    fn write<'a>(
        &mut self,
        poses: impl Iterator<Item = (&'a Arc<str>, &'a [u8])>,
    ) -> Result<Vec<u8>> {
        let mut transaction = self.doc.transact_mut();
        for (key, pose) in poses {
            self.poses.insert(&mut transaction, key.clone(), Any::Buffer(pose.into()));
        }
        Ok(transaction.encode_update_v2())
    }

    fn snapshot(&self) -> Result<Vec<u8>> {
        Ok(self.doc.transact().encode_state_as_update_v2(&StateVector::default()))
    }

    fn import(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.doc.transact_mut().apply_update(Update::decode_v2(message)?)?)
    }

    fn read(&self, mut visit: impl FnMut(&str, &[u8], &[u8])) {
        let transaction = self.doc.transact();
        for (key, home) in self.homes.iter(&transaction) {
            if let (Out::Any(Any::Buffer(home)), Some(Out::Any(Any::Buffer(pose)))) =
                (home, self.poses.get(&transaction, key))
            {
                visit(key, &home, &pose);
            }
        }
    }
}
