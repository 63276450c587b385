//! The steps, through Rust.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bench_libdive::{from_pose, to_pose};
use dive_core::{EntityId, Instant, Message, Peer, Quat};
use trials::Pose;

use crate::memory::Calls;
use crate::model::{Op, Value};

impl Calls for Peer {
    fn root() -> EntityId {
        EntityId::ROOT
    }

    fn run(&mut self, steps: &[Op], ids: &mut Vec<EntityId>, now: Instant) -> Result<()> {
        let mut editor = self.edit(now);
        for step in steps {
            match step {
                Op::Create(_, home) => ids.push(editor.create(ids[home.parent], &home.name)?),
                Op::Move(e, home) => editor.move_to(ids[*e], ids[home.parent], &home.name)?,
                Op::Destroy(e) => editor.destroy(ids[*e])?,
                Op::Pose(e, pose) => editor.set_pose(ids[*e], to_pose(*pose))?,
                Op::Turn(e, turn) => editor.set_rotation(ids[*e], Quat::from_array(*turn))?,
                Op::Set(e, key, Value::Int(number)) => {
                    editor.set_property(ids[*e], key, &(*number).into())?;
                }
                Op::Set(e, key, Value::Bytes(bytes)) => {
                    editor.set_property(ids[*e], key, &bytes[..].into())?;
                }
                Op::Find(e, path) => {
                    let found = editor.world().find(path).map(|entity| entity.id());
                    ensure!(found == Some(ids[*e]), "a path leads to {found:?}");
                }
                Op::Link(e, to) => _ = editor.set_link(ids[*e], "next", ids[*to])?,
                Op::Say(e) => {
                    self.messenger(now).say(&Message::new(ids[*e], "poke"))?;
                    editor = self.edit(now);
                }
                Op::Begin => editor.begin(),
                Op::Commit => _ = editor.commit(),
                Op::Dump => unreachable!("a dump has a frame to itself"),
            }
        }
        Ok(())
    }

    fn take_messages(&mut self, now: Instant) -> usize {
        let mut messenger = self.messenger(now);
        messenger.set_listening(true);
        std::iter::from_fn(|| messenger.next_message()).count()
    }

    fn dump(&self, mut visit: impl FnMut(EntityId, &str, Pose)) {
        for entity in self.world().root().subtree().skip(1) {
            visit(entity.id(), &entity.path(), from_pose(entity.pose()));
        }
    }

    fn properties(&self, id: EntityId) -> BTreeMap<String, Value> {
        let properties = self.world().entity(id).into_iter().flat_map(|e| e.properties());
        let convert = |(key, value): (&str, _)| match value {
            dive_core::Value::Int(number) => (key.into(), Value::Int(number)),
            dive_core::Value::Bytes(bytes) => (key.into(), Value::Bytes(bytes.into())),
            other => panic!("no step wrote {other:?}"),
        };
        properties.map(convert).collect()
    }
}
