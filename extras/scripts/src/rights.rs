//! A script has the rights of any member, and none of its runner's own. So it does the same
//! wherever it runs, and whoever writes one gains nothing by it.

use dive_core::{Entity, Grab};

/// Whether anybody may put entities under it.
pub(crate) fn check_open(entity: Entity<'_>) -> Result<(), &'static str> {
    match entity.id().is_ephemeral() {
        true => Err("a script cannot change an ephemeral entity; send it a message"),
        false => Ok(()),
    }
}

/// False while somebody has grabbed it. That is no error, since users do so at any moment.
pub(crate) fn may_write(entity: Entity<'_>) -> Result<bool, &'static str> {
    if entity.id().is_guarded() {
        return Err("a script cannot change a guarded entity; send its guardian a message");
    }
    check_open(entity).map(|()| entity.grab() == Grab::Free)
}

/// Others' ephemeral entities outlive what they are under, but the runner's would not.
pub(crate) fn may_destroy(
    entity: Entity<'_>,
    world: &dive_core::World,
) -> Result<bool, &'static str> {
    let is_spared = |below: &Entity<'_>| below.id().is_ephemeral() && !world.may_write(below.id());
    let mut dying = entity.subtree().skip(1).filter(|below| !is_spared(below));
    dying.try_fold(may_write(entity)?, |all, below| Ok(all & may_write(below)?))
}
