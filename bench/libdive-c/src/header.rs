//! The part of `include/dive.h` that the trials use.

use std::ffi::{c_char, c_void};

pub const STATUS_JOINING: u32 = 1;
pub const STATUS_CATCHING_UP: u32 = 2;
pub const STATUS_CAUGHT_UP: u32 = 3;
pub const EVENT_POSED: u32 = 4;

pub type Handle = *mut c_void;

/// The default is the root.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Id(u32, u32, u32);

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Pose {
    pub position: [f64; 3],
    pub rotation: [f32; 4],
}

#[repr(C)]
#[derive(Default)]
pub struct Datagram {
    pub len: u32,
    pub multicast: i32,
    pub group: u64,
    pub address: [u8; 24],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub kind: u32,
    id: Id,
    key: *const c_char,
}

#[repr(C)]
#[derive(Default)]
pub struct Message {
    pub to: Id,
    from: Id,
    pub method: *const c_char,
    /// From `kind` to `identity`, which stay zero.
    rest: [u64; 15],
}

#[rustfmt::skip]
unsafe extern "C" {
    pub fn dive_last_error() -> *const c_char;
    pub fn dive_new_on_device(ticket: *const c_char, config: *const c_void, config_size: usize,
        device_id: *const u8, device_id_len: usize, boot_count: u64, now: u64, peer: &mut Handle) -> i32;
    pub fn dive_free(peer: Handle);
    pub fn dive_transmit(peer: Handle, now: u64, buffer: *mut u8, capacity: usize, datagram: &mut Datagram) -> i32;
    pub fn dive_receive(peer: Handle, now: u64, from: &[u8; 24], datagram: *mut u8, len: usize) -> i32;
    pub fn dive_get_deadline(peer: Handle, deadline: &mut u64) -> i32;
    pub fn dive_set_time(peer: Handle, now: u64) -> i32;
    pub fn dive_get_status(peer: Handle, status: &mut u32) -> i32;
    pub fn dive_create(peer: Handle, parent: Id, name: *const c_char, id: &mut Id) -> i32;
    pub fn dive_ensure(peer: Handle, parent: Id, name: *const c_char, id: &mut Id) -> i32;
    pub fn dive_set_precision(peer: Handle, metres: f64, degrees: f64) -> i32;
    pub fn dive_set_poses(peer: Handle, ids: *const Id, poses: *const Pose, count: usize) -> i32;
    pub fn dive_next_events(peer: Handle, events: *mut Event, event_size: usize, capacity: usize, count: &mut usize) -> i32;
    pub fn dive_get_subtree(peer: Handle, id: Id, subtree: *mut Id, capacity: usize, len: &mut usize) -> i32;
    pub fn dive_get_name(peer: Handle, id: Id, name: *mut u8, capacity: usize, len: &mut usize) -> i32;
    pub fn dive_get_parent(peer: Handle, id: Id, parent: &mut Id) -> i32;
    pub fn dive_get_pose(peer: Handle, id: Id, pose: &mut Pose) -> i32;
    pub fn dive_count_entities(peer: Handle, count: &mut usize) -> i32;
    pub fn dive_set_link(peer: Handle, id: Id, name: *const c_char, target: Id, url: *const c_char, link: *mut u64) -> i32;
    pub fn dive_say(peer: Handle, message: &Message, size: usize, nonce: *mut u64) -> i32;
    pub fn dive_set_listening(peer: Handle, listening: i32) -> i32;
    pub fn dive_next_message(peer: Handle, message: &mut Message, size: usize) -> i32;
    pub fn dive_begin(peer: Handle) -> i32;
    pub fn dive_commit(peer: Handle) -> i32;
    pub fn dive_set_rotation(peer: Handle, id: Id, x: f32, y: f32, z: f32, w: f32) -> i32;
    pub fn dive_set_int(peer: Handle, id: Id, key: *const c_char, value: i64) -> i32;
    pub fn dive_set_bytes(peer: Handle, id: Id, key: *const c_char, bytes: *const u8, len: usize) -> i32;
    pub fn dive_move_to(peer: Handle, id: Id, parent: Id, name: *const c_char) -> i32;
    pub fn dive_destroy(peer: Handle, id: Id) -> i32;
    pub fn dive_find(peer: Handle, path: *const c_char, id: &mut Id) -> i32;
    pub fn dive_get_path(peer: Handle, id: Id, path: *mut u8, capacity: usize, len: &mut usize) -> i32;
    pub fn dive_get_keys(peer: Handle, id: Id, keys: *mut u8, capacity: usize, len: &mut usize) -> i32;
    pub fn dive_get_int(peer: Handle, id: Id, key: *const c_char, value: &mut i64) -> i32;
    pub fn dive_get_bytes(peer: Handle, id: Id, key: *const c_char, bytes: *mut u8, capacity: usize, len: &mut usize) -> i32;
}
