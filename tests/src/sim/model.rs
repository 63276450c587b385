//! What a converged world may hold, judged without stamps and without the core's merge rules.
//!
//! The model knows only who wrote what, and what each writer was looking at. A write *survives* if
//! its author is still running at the end, or left with its flush confirmed by peers that are. In
//! the end every register must hold something that was written to it, and that no surviving write
//! was made after seeing. An author that leaves groups out may have handed its write to another
//! peer, so its writes are sure to survive only if nobody has gone since. A write
//! also survives once a store has confirmed it, since every store is brought back in the end.

use std::collections::{BTreeMap, BTreeSet};

use dive_core::{Entity, EntityId, GroupId, LinkId, World};

use super::Host;
use super::features::is_staged;

/// One register of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Register {
    Home,
    Position,
    Rotation,
    Scale,
    Carries,
    Type(&'static str),
    Property(&'static str),
    Link(LinkId),
}

/// A register's contents in a form that can be compared.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reading {
    /// Of a home. It is `None` where the entity is lost, and so does not show what was written.
    parent: Option<EntityId>,
    text: String,
}

impl Register {
    pub(super) fn read(self, entity: Entity<'_>) -> Reading {
        let text = match self {
            Self::Home => entity.name().into(),
            Self::Position => format!("{:?}", entity.position()),
            Self::Rotation => format!("{:?}", entity.rotation()),
            Self::Scale => format!("{:?}", entity.scale()),
            Self::Carries => format!("{:?}", entity.carried_group()),
            Self::Type(name) => format!("{:?}", entity.has_type(name)),
            Self::Property(key) => format!("{:?}", entity.property(key)),
            Self::Link(link) => format!("{:?}", entity.link(link)),
        };
        let parent = entity.parent().map(Entity::id).filter(|_| self == Self::Home);
        Reading { parent: parent.filter(|&parent| parent != EntityId::LOST_AND_FOUND), text }
    }
}

impl Reading {
    /// Replaces the parent that shows with the one that was written.
    pub(super) fn under(self, parent: EntityId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Of a link before it was made.
    pub(super) fn no_link() -> Self {
        Self { parent: None, text: "None".into() }
    }

    pub(super) fn named(self, text: String) -> Self {
        Self { text, ..self }
    }

    fn could_be(&self, written: &Self) -> bool {
        self.text == written.text && self.parent.is_none_or(|_| self.parent == written.parent)
    }
}

struct Write {
    /// `None` for the value that a register has before anyone writes it.
    author: Option<Host>,
    value: Reading,
    /// Earlier writes that this one must beat.
    beats: Vec<usize>,
    /// How many peers had gone when it was made.
    departures: usize,
    /// How many edits had been made before it.
    edit: usize,
}

#[derive(Default)]
pub(super) struct Model {
    registers: BTreeMap<(EntityId, Register), Vec<Write>>,
    destroyed: BTreeMap<EntityId, Vec<(Host, usize)>>,
    partial: BTreeSet<Host>,
    pub(super) departures: usize,
    pub(super) edits: usize,
    /// For each author, how many edits had been made at its last confirmed flush to a store.
    pub(super) stored: BTreeMap<Host, usize>,
}

impl Model {
    pub(super) fn is_partial(&self, host: Host) -> bool {
        self.partial.contains(&host)
    }

    pub(super) fn set_partial(&mut self, host: Host) {
        self.partial.insert(host);
    }

    /// Notes an entity's first home, which beats nothing.
    pub(super) fn made(&mut self, author: Host, id: EntityId, value: Reading) {
        let (departures, edit) = (self.departures, self.count_edit());
        let write = Write { author: Some(author), value, beats: Vec::new(), departures, edit };
        self.registers.entry((id, Register::Home)).or_default().push(write);
    }

    /// Notes a write that replaced `seen` at its author.
    pub(super) fn wrote(
        &mut self,
        author: Host,
        key: (EntityId, Register),
        seen: Reading,
        value: Reading,
    ) {
        let edit = self.count_edit();
        let (writes, departures) = (self.registers.entry(key).or_default(), self.departures);
        if writes.is_empty() {
            writes.push(Write {
                author: None,
                value: seen.clone(),
                beats: Vec::new(),
                departures,
                edit,
            });
        }
        let indices = |test: &dyn Fn(&Write) -> bool| -> Vec<_> {
            (0..writes.len()).filter(|&i| test(&writes[i])).collect()
        };
        let mut beats = indices(&|write| write.author.is_none_or(|earlier| earlier == author));
        // Several writes can have one value, and then there is no telling which was seen.
        if let [only] = indices(&|write| seen.could_be(&write.value))[..] {
            beats.push(only);
        }
        writes.push(Write { author: Some(author), value, beats, departures, edit });
    }

    pub(super) fn destroyed(&mut self, author: Host, id: EntityId) {
        let edit = self.count_edit();
        self.destroyed.entry(id).or_default().push((author, edit));
    }

    fn count_edit(&mut self) -> usize {
        self.edits += 1;
        self.edits - 1
    }

    fn is_stored(&self, author: Host, edit: usize) -> bool {
        self.stored.get(&author).is_some_and(|&edits| edit < edits)
    }

    pub(super) fn check(
        &self,
        world: &World,
        running: &[Host],
        survivors: &BTreeSet<Host>,
    ) -> Result<(), String> {
        let survives = |write: &Write| {
            let kept = |author| !self.is_partial(author) || write.departures == self.departures;
            write.author.is_some_and(|author| {
                survivors.contains(&author) && kept(author) || self.is_stored(author, write.edit)
            })
        };
        for (&id, authors) in &self.destroyed {
            let lasts =
                |&(author, edit)| survivors.contains(&author) || self.is_stored(author, edit);
            if world.entity(id).is_some() && authors.iter().any(lasts) {
                return Err(format!("{id} was destroyed and is back"));
            }
        }
        if let Some(stranger) = world.entities().find(|entity| {
            entity.id() != EntityId::LOST_AND_FOUND
                && !is_staged(*entity)
                && !self.registers.contains_key(&(entity.id(), Register::Home))
        }) {
            return Err(format!("nobody made {stranger:?}"));
        }
        for entity in world.entities() {
            // A guarded entity changes group only while a peer of its guardian's is there to sign.
            let group_under = |above: Entity<'_>| {
                let carried = above.carried_group().map(GroupId::named);
                carried.or(above.guardian().map(|_| above.group()))
            };
            let carrier = entity.lineage().skip(1).find_map(group_under);
            let lost = entity.lineage().any(|above| above.id() == EntityId::LOST_AND_FOUND);
            if !lost && entity.guardian().is_none() && entity.group() != carrier.unwrap_or_default()
            {
                return Err(format!(
                    "{entity:?} is not in the group that climbing finds, {carrier:?}"
                ));
            }
        }
        self.check_links(world)?;
        for (&(id, register), writes) in &self.registers {
            let Some(entity) = world.entity(id) else {
                if register == Register::Home
                    && writes.iter().any(|write| {
                        survives(write)
                            && (!id.is_ephemeral()
                                || write.author.is_some_and(|owner| running.contains(&owner)))
                    })
                    && !self.destroyed.contains_key(&id)
                {
                    return Err(format!("{id} has vanished, and nobody destroyed it"));
                }
                continue;
            };
            if id.is_ephemeral()
                && writes
                    .iter()
                    .filter_map(|write| write.author)
                    .any(|owner| !running.contains(&owner))
            {
                return Err(format!("{entity:?} has outlived its owner"));
            }
            let mut beaten = vec![false; writes.len()];
            for (i, write) in writes.iter().enumerate().rev() {
                if beaten[i] || survives(write) {
                    write.beats.iter().for_each(|&earlier| beaten[earlier] = true);
                }
            }
            let held = register.read(entity);
            let mut standing = writes.iter().zip(beaten).filter(|(_, beaten)| !beaten);
            if !standing.any(|(write, _)| {
                held.could_be(&write.value) && is_placed_rightly(entity, &held, &write.value, world)
            }) {
                return Err(format!(
                    "{register:?} of {entity:?} holds {held:.80?}, which is beaten or was never written"
                ));
            }
        }
        Ok(())
    }

    /// Every link was made by somebody, and its target knows of it and of no other.
    fn check_links(&self, world: &World) -> Result<(), String> {
        let (mut outgoing, mut incoming) = (BTreeSet::new(), BTreeSet::new());
        for entity in world.root().subtree() {
            for link in entity.links() {
                if !self.registers.contains_key(&(entity.id(), Register::Link(link.id()))) {
                    return Err(format!("nobody made {link:?} of {entity:?}"));
                }
                outgoing.extend(link.entity().map(|target| (entity.id(), link.id(), target.id())));
            }
            incoming
                .extend(entity.incoming().map(|link| (link.source().id(), link.id(), entity.id())));
        }
        let odd = outgoing.symmetric_difference(&incoming).next();
        odd.map_or(Ok(()), |link| Err(format!("only one end knows of the link {link:?}")))
    }
}

/// An entity may be lost only if its parent is gone, or is under it.
fn is_placed_rightly(entity: Entity<'_>, held: &Reading, written: &Reading, world: &World) -> bool {
    let (None, Some(parent)) = (held.parent, written.parent) else {
        return true;
    };
    world
        .entity(parent)
        .is_none_or(|parent| parent.lineage().any(|above| above.id() == entity.id()))
}
