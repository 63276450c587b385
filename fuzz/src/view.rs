//! What the peer's own application chooses to see.

use arbitrary::Arbitrary;
use dive_core::{Aura, Duration, Error, Frame, Peer, WorldTime};

use crate::words::{Group, Id, Metres, Number};

#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) enum View {
    Join(Group),
    Leave(Group),
    Reset(Group),
    Aura { centre: Metres, radius: Metres },
    NoAura,
    KeepHistory(Id, Number),
    Locate { id: Id, time: Number, frame: Option<Id> },
}

impl View {
    pub(crate) fn apply(self, peer: &mut Peer) -> Result<(), Error> {
        match self {
            Self::Join(group) => peer.join_group(group.of(peer)),
            Self::Leave(group) => peer.leave_group(group.of(peer)),
            Self::Reset(group) => peer.reset_group(group.of(peer)),
            Self::Aura { centre, radius } => {
                peer.set_aura(Some(Aura::new(centre.point(), radius.get())?));
            }
            Self::NoAura => peer.set_aura(None),
            Self::KeepHistory(id, span) => {
                peer.keep_history(id.of(peer), Duration::from_micros(span.near(1_000_000)))?;
            }
            Self::Locate { id, time, frame } => {
                let time = time.near_time(peer.world_time().unwrap_or(WorldTime::ZERO));
                let frame = frame.map_or(Frame::Parent, |frame| Frame::Of(frame.of(peer)));
                let entity = peer.world().entity(id.of(peer)).ok_or(Error::NoSuchEntity)?;
                let found = entity.locate(time, frame).ok_or(Error::NoSuchEntity)?.transform;
                let finite = found.pose.position.is_finite()
                    && found.pose.rotation.is_finite()
                    && found.scale.is_finite();
                assert!(finite, "an entity is located at {found:?}");
            }
        }
        Ok(())
    }
}
