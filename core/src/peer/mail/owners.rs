//! Finding the peer that takes an entity's messages.

use alloc::collections::BTreeMap;

use super::Desk;
use super::agenda::Agenda;
use crate::endpoint::Contact;
use crate::transport::{Envelope, Transport};
use crate::wire::{Class, Notice, Signature, Stage, Statement};
use crate::{Address, DropReason, Duration, EntityId, Incarnation, Instant, World};

/// How often to ask before concluding that there is none, and how far apart at the least.
const TRIES: u8 = 12;
const SPACING: Duration = Duration::from_millis(40);
/// How long an answer is believed.
const TRUST: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) enum Owner {
    At(Contact),
    Sought,
    Nobody,
}

struct Search {
    owner: Owner,
    tries: u8,
    /// The nonce of the last message that waits for it, or may go by it if there is nobody.
    last: u64,
    lapses: Instant,
    /// What a guarded entity's guardian has been asked to sign, until it has.
    challenge: Option<u64>,
}

pub(super) struct Owners {
    searches: BTreeMap<EntityId, Search>,
    agenda: Agenda<EntityId>,
}

impl Owners {
    pub(super) fn new() -> Self {
        Self { searches: BTreeMap::new(), agenda: Agenda::new() }
    }

    /// The owner for the message `nonce`. If that is not known, this starts asking.
    pub(super) fn find(
        &mut self,
        world: &World,
        net: &Transport,
        id: EntityId,
        nonce: u64,
    ) -> Owner {
        match world.owning_grasp(id) {
            Some(grasp) if grasp.stage == Stage::Held => return Owner::At(grasp.holder),
            Some(_) => return Owner::Sought,
            None if id.is_ephemeral() && !world.is_foreign(id) => {
                return Owner::At((net.me, Address::default()));
            }
            None => {}
        }
        let is_current = |search: &&mut Search| match search.owner {
            Owner::At(_) => net.now < search.lapses,
            Owner::Sought => true,
            Owner::Nobody => nonce <= search.last,
        };
        if let Some(search) = self.searches.get_mut(&id).filter(is_current) {
            search.last = search.last.max(nonce);
            return search.owner;
        }
        let (owner, lapses) = (Owner::Sought, Instant::NEVER);
        let search = Search { owner, tries: 0, last: nonce, lapses, challenge: None };
        self.searches.insert(id, search);
        self.agenda.set(id, net.now);
        Owner::Sought
    }

    pub(super) fn on_owner(&mut self, now: Instant, id: EntityId, owner: Contact) {
        if let Some(search) = self.searches.get_mut(&id) {
            (search.owner, search.lapses) = (Owner::At(owner), now + TRUST);
            self.agenda.set(id, Instant::NEVER);
        }
    }

    /// Believes a peer that has signed the challenge with the key of the entity's guardian.
    pub(super) fn on_keeper(
        &mut self,
        Desk { world, net, .. }: &Desk<'_>,
        (id, signature): (EntityId, Signature),
        keeper: Contact,
    ) -> Result<(), DropReason> {
        let guardian = world.entity(id).and_then(|entity| entity.guardian());
        let Some(search) = self.searches.get_mut(&id) else { return Ok(()) };
        let Some((guardian, challenge)) = guardian.zip(search.challenge) else { return Ok(()) };
        let statement =
            Statement::of_keeper(&world.notary.world, (id, keeper.0), (net.me, challenge));
        if !statement.is_signed(guardian, signature) {
            return Err(DropReason::Malformed);
        }
        search.challenge = None;
        self.on_owner(net.now, id, keeper);
        Ok(())
    }

    /// Forgets what a peer has answered, since it has just disowned something.
    pub(super) fn distrust(&mut self, peer: Incarnation) {
        self.searches.retain(|_, search| !matches!(search.owner, Owner::At((at, _)) if at == peer));
    }

    /// Asks again. `first` is the nonce of the oldest message that has no lane yet.
    pub(super) fn tick(&mut self, world: &World, net: &mut Transport, first: u64) {
        for id in self.agenda.due(net.now) {
            self.agenda.set(id, Instant::NEVER);
            let Some(search) = self.searches.get_mut(&id) else { continue };
            // An ephemeral entity has an owner for as long as it shows.
            let is_worth_asking =
                search.last >= first && (search.tries < TRIES || id.is_ephemeral());
            let Some(entity) = world.entity(id).filter(|_| is_worth_asking) else {
                (search.owner, search.lapses) = (Owner::Nobody, net.now);
                continue;
            };
            let notice = match id.is_guarded() {
                true => Notice::Challenge(
                    id,
                    *search.challenge.get_or_insert_with(|| net.dice.number()),
                ),
                false => Notice::Inquiry(id),
            };
            net.post.send(Envelope::to_group(Class::Notice, entity.group()), &notice);
            search.tries = search.tries.saturating_add(1);
            let slack = if search.tries > TRIES { 6 } else { 1 };
            self.agenda.set(id, net.now + SPACING.max(net.link.typical_distance() * 2) * slack);
        }
    }

    pub(super) fn forget_old(&mut self, now: Instant, first: u64) {
        self.searches.retain(|_, search| now < search.lapses || search.last >= first);
    }

    pub(super) fn deadline(&self) -> Instant {
        self.agenda.deadline()
    }

    pub(super) fn memory(&self) -> usize {
        self.searches.len() * 192
    }
}
