//! A peer that has a world to itself, for what reads into one.

use dive_core::{Config, Frame, IdentityKey, Instant, Peer, Seed, Ticket, World, WorldTime};

pub(crate) fn config() -> Config {
    Config::new(Ticket::open("fuzz").expect("a plain name"))
}

pub(crate) fn seed(boot: u64) -> Seed {
    Seed::from_device(b"fuzz", boot).expect("a device id")
}

pub(crate) fn key() -> IdentityKey {
    IdentityKey::from_bytes(std::array::from_fn(|at| at as u8)).expect("the bytes differ")
}

pub(crate) fn loner() -> Peer {
    Peer::new(config(), seed(1), Instant::ZERO).expect("the defaults")
}

/// Every entity must be somewhere, in its parent and in the world.
#[track_caller]
pub(crate) fn assert_finite(world: &World, time: WorldTime) {
    for entity in world.entities().take(64) {
        for frame in [Frame::Parent, Frame::World] {
            let Some(found) = entity.locate(time, frame) else { continue };
            let (pose, scale) = (found.transform.pose, found.transform.scale);
            let is_finite = pose.position.is_finite() && scale.is_finite();
            assert!(is_finite && pose.rotation.is_finite(), "{found:?} in {frame:?}");
        }
    }
}
