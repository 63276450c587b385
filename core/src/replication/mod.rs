//! Keeping replicas alike: what to send, on which group, what to repair, and how to catch up.
//!
//! There are two layers. Each group's `stream` of numbered updates is fast, but sees only what live
//! senders have lately sent. The `backstop` compares whole replicas, and heals everything else.

mod apply;
mod backstop;
mod batch;
mod catch_up;
mod custody;
mod donor;
mod flush;
mod grabbing;
mod groups;
mod membership;
mod newcomers;
mod outbox;
mod presence;
mod pull;
pub(crate) mod repair;
mod saver;
mod stream;

pub(crate) use apply::apply;
pub use catch_up::Status;
pub use flush::FlushStatus;
pub(crate) use grabbing::Grabber;
pub(crate) use groups::Groups;
pub(crate) use membership::Membership;
pub(crate) use newcomers::Newcomers;
pub use saver::Batch;

use self::backstop::Settled;
use self::saver::Saver;
use crate::transport::{Announcement, Incoming, Source, Transport};
use crate::wire::ParcelId;
use crate::{Counters, DropReason, GroupId, World};

/// The state that all of a peer's groups share.
pub(crate) struct Replica {
    pub(crate) world: World,
    pub(crate) settled: Settled,
    pub(crate) saver: Saver,
    /// Set while a peer with a store only listens, to a world that is younger than its last save.
    pub(crate) newcomers: Option<Newcomers>,
    pub(crate) counters: Counters,
    /// Whether the peer will outlast the others' flushes, as visitors and leavers will not.
    pub(crate) staying: bool,
    /// Whether it has confirmed a flush in any group.
    has_vouched: bool,
}

impl Replica {
    pub(crate) fn new(world: World, staying: bool) -> Self {
        let (settled, saver, counters) = Default::default();
        Self { world, settled, saver, newcomers: None, counters, staying, has_vouched: false }
    }

    /// Whether others may take this peer's word, and its state.
    fn is_reliable(&self) -> bool {
        self.staying && self.newcomers.is_none()
    }

    /// Makes room for a parcel, if the budget allows.
    fn expect(
        &self,
        net: &mut Transport,
        from: (&Source, GroupId),
        parcel: (ParcelId, u32),
        announcement: Option<Announcement>,
    ) -> Result<(), DropReason> {
        if !self.world.has_room_for(Incoming::cost(parcel.1)) {
            // If other parcels are what takes the room, it will be free again soon.
            let passing = net.incoming.memory() >= Incoming::cost(parcel.1);
            return Err(if passing { DropReason::Busy } else { DropReason::OverBudget });
        }
        net.incoming
            .expect(net.now, from, parcel, announcement)
            .then_some(())
            .ok_or(DropReason::Busy)
    }
}
