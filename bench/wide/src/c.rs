//! The steps, through the C ABI.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use bench_libdive::Api;
use bench_libdive_c::header::*;
use bench_libdive_c::{BATCH, Peer, call};
use dive_core::Instant;
use trials::Update;

use crate::memory::Calls;
use crate::model::{Op, Text, Value};

/// Room for the longest path.
const MAX_PATH: usize = 1 << 16;

impl Calls for Peer {
    fn root() -> Id {
        Id::default()
    }

    fn run(&mut self, steps: &[Op], ids: &mut Vec<Id>, now: Instant) -> Result<()> {
        let (peer, mut id, mut poses) = (self.handle, Id::default(), Vec::new());
        call!(dive_set_time(peer, now.as_micros()));
        for (index, step) in steps.iter().enumerate() {
            match step {
                Op::Create(_, home) => {
                    call!(dive_create(peer, ids[home.parent], home.name.as_c(), &mut id));
                    ids.push(id);
                }
                Op::Move(e, home) => {
                    call!(dive_move_to(peer, ids[*e], ids[home.parent], home.name.as_c()))
                }
                Op::Destroy(e) => call!(dive_destroy(peer, ids[*e])),
                &Op::Pose(entity, pose) => {
                    poses.push(Update { entity, pose });
                    if poses.len() == BATCH || !matches!(steps.get(index + 1), Some(Op::Pose(..))) {
                        self.write(ids, &poses, now)?;
                        poses.clear();
                    }
                }
                &Op::Turn(e, [x, y, z, w]) => call!(dive_set_rotation(peer, ids[e], x, y, z, w)),
                Op::Set(e, key, Value::Int(number)) => {
                    call!(dive_set_int(peer, ids[*e], key.as_c(), *number));
                }
                Op::Set(e, key, Value::Bytes(bytes)) => {
                    call!(dive_set_bytes(peer, ids[*e], key.as_c(), bytes.as_ptr(), bytes.len()));
                }
                Op::Find(e, path) => {
                    call!(dive_find(peer, path.as_c(), &mut id));
                    ensure!(id == ids[*e], "a path leads to another entity");
                }
                Op::Link(e, to) => {
                    call!(dive_set_link(
                        peer,
                        ids[*e],
                        c"next".as_ptr(),
                        ids[*to],
                        null(),
                        null_mut()
                    ))
                }
                Op::Say(e) => {
                    let mut message = Message::default();
                    (message.to, message.method) = (ids[*e], c"poke".as_ptr());
                    call!(dive_say(peer, &message, size_of::<Message>(), null_mut()));
                }
                Op::Begin => call!(dive_begin(peer)),
                Op::Commit => call!(dive_commit(peer)),
                Op::Dump => unreachable!("a dump has a frame to itself"),
            }
        }
        Ok(())
    }

    fn take_messages(&mut self, _: Instant) -> usize {
        call!(dive_set_listening(self.handle, 1));
        let mut message = Message::default();
        // SAFETY: the handle is live, and the size is the message's.
        let next = || unsafe { dive_next_message(self.handle, &mut message, size_of::<Message>()) };
        std::iter::repeat_with(next).take_while(|&result| result == 0).count()
    }

    fn dump(&self, mut visit: impl FnMut(Id, &str, trials::Pose)) {
        let (mut path, mut len, mut pose) = (vec![0; MAX_PATH], 0, Pose::default());
        for id in self.entities() {
            call!(dive_get_path(self.handle, id, path.as_mut_ptr(), path.len(), &mut len));
            call!(dive_get_pose(self.handle, id, &mut pose));
            let (position, rotation) = (pose.position.map(|metres| metres as f32), pose.rotation);
            let path = str::from_utf8(&path[..len]).expect("paths are UTF-8");
            visit(id, path, trials::Pose { position, rotation });
        }
    }

    fn properties(&self, id: Id) -> BTreeMap<String, Value> {
        let peer = self.handle;
        let keys = fetch(|to, room, len| call!(dive_get_keys(peer, id, to, room, len)));
        let property = |key: &str| {
            let (text, mut number) = (Text::new(key.into()), 0);
            // SAFETY: the handle is live, and the key ends in NUL.
            if unsafe { dive_get_int(peer, id, text.as_c(), &mut number) } == 0 {
                return (key.into(), Value::Int(number));
            }
            let bytes =
                fetch(|to, room, len| call!(dive_get_bytes(peer, id, text.as_c(), to, room, len)));
            (key.into(), Value::Bytes(bytes.into()))
        };
        str::from_utf8(&keys)
            .expect("keys are UTF-8")
            .split_terminator('\0')
            .map(property)
            .collect()
    }
}

/// Asks for the length of an answer, and then for the answer.
fn fetch(get: impl Fn(*mut u8, usize, &mut usize)) -> Vec<u8> {
    let mut len = 0;
    get(null_mut(), 0, &mut len);
    let mut bytes = vec![0; len + 1];
    get(bytes.as_mut_ptr(), bytes.len(), &mut len);
    bytes.truncate(len);
    bytes
}
