//! Work that must not grow with the world, counted in rows read, and the caches that spare it.

use alloc::format;
use alloc::vec::Vec;
use core::iter::from_fn;

use super::*;
use crate::wire::{Change, Home, RegisterKind, Write};
use crate::wire::{Claim, Key, Position, Section, Summary};

/// A world, and a writer that goes straight to the merge rules.
struct Bench {
    world: World,
    time: WorldTime,
}

/// Scattered, as ensured ids are.
fn id(number: u32) -> EntityId {
    EntityId::first_ensured(EntityId::ROOT, &format!("{number}"))
}

impl Bench {
    fn new() -> Self {
        Self::hashing(1)
    }

    fn hashing(hash_seed: u64) -> Self {
        let mut world = World::new(Incarnation(1), hash_seed, true);
        world.set_memory_limit(usize::MAX / 2);
        Self { world, time: WorldTime::from_micros(1_000) }
    }

    fn write(&mut self, id: EntityId, change: Change<'_>) {
        self.time += Duration::from_millis(1);
        let write = Write { id, stamp: Stamp::new(self.time, 1), change };
        assert!(Merger(&mut self.world).merge(&write, GroupId::WORLD).unwrap());
    }

    fn place(&mut self, number: u32, parent: EntityId, name: &str) {
        self.write(id(number), Change::Home(Home { parent, order: number.into(), name }));
    }

    fn set(&mut self, number: u32, key: &str) {
        self.write(
            id(number),
            Change::Keyed(Key { kind: RegisterKind::PROPERTY, name: key }, &[0, 1]),
        );
    }

    fn destroy(&mut self, number: u32) {
        let slot = self.world.row_of(id(number)).unwrap();
        Reaper(&mut self.world).destroy([slot].into(), self.time);
    }

    fn chain(&mut self, depth: u32) {
        self.place(0, EntityId::ROOT, "link");
        (1..depth).for_each(|link| self.place(link, id(link - 1), "link"));
    }

    fn events(&mut self) -> Vec<Event> {
        from_fn(|| self.world.next_event()).collect()
    }

    fn summary(&mut self, cutoff: WorldTime) -> Summary {
        Survey::new(&mut self.world, GroupId::WORLD, cutoff).summarise(&EVERYTHING)
    }

    fn reads<T>(&mut self, job: impl FnOnce(&mut Self) -> T) -> (u32, T) {
        self.world.table.reads.set(0);
        let result = job(self);
        (self.world.table.reads.get(), result)
    }
}

#[test]
fn a_survey_reads_what_changed_and_gives_what_a_fresh_one_would() {
    let (mut kept, mut fresh) = (Bench::new(), Bench::new());
    let change = |bench: &mut Bench| {
        for number in (0..20_000).step_by(400) {
            bench.set(number, "key");
            bench.place(number + 1, id(number), "moved");
            bench.destroy(number + 2);
            bench.place(number + 20_000, EntityId::ROOT, "new");
        }
    };
    for bench in [&mut kept, &mut fresh] {
        (0..20_000).for_each(|number| bench.place(number, EntityId::ROOT, "old"));
    }
    let before = kept.time;
    let (all, _) = kept.reads(|bench| bench.summary(before));
    change(&mut kept);
    change(&mut fresh);
    let after = kept.time;
    // As peers' cut-offs do, these go back and forth.
    for cutoff in [after - Duration::from_millis(20), before, after] {
        let (reads, _) = kept.reads(|bench| bench.summary(cutoff));
        assert!(reads < all / 20, "{reads} of {all}");
    }
    for cutoff in [after, before] {
        assert_eq!(kept.summary(cutoff), fresh.summary(cutoff));
    }
}

#[test]
fn moving_leaves_in_a_deep_chain_does_not_climb_it() {
    let mut bench = Bench::new();
    bench.chain(2_000);
    (2_000..3_000).for_each(|leaf| bench.place(leaf, id(1_998), &format!("{leaf}")));
    // With something lost, there may be a cycle to mend.
    bench.place(3_000, id(3_001), "one");
    bench.place(3_001, id(3_000), "other");
    bench.events();
    let (reads, events) = bench.reads(|bench| {
        for leaf in 2_000..3_000 {
            let [slot, parent] = [leaf, 1_999].map(|n| bench.world.row_of(id(n)).unwrap());
            assert!(!bench.world.would_close_cycle(slot, parent));
            bench.place(leaf, id(1_999), &format!("{leaf}"));
        }
        bench.events()
    });
    assert_eq!(events, Vec::from_iter((2_000..3_000).map(|leaf| Event::Moved(id(leaf)))));
    assert!(reads < 1_000 * 300, "{reads}");
}

#[test]
fn a_chain_that_changed_from_the_bottom_is_told_from_the_top_in_one_climb() {
    let mut bench = Bench::new();
    bench.chain(2_000);
    bench.events();
    (1..2_000).rev().for_each(|link| bench.place(link, id(link - 1), "renamed"));
    let (reads, events) = bench.reads(Bench::events);
    assert_eq!(events, Vec::from_iter((1..2_000).map(|link| Event::Moved(id(link)))));
    assert!(reads < 2_000 * 30, "{reads}");
}

#[test]
fn a_lost_entity_is_found_by_name_without_reading_the_others() {
    let mut bench = Bench::new();
    bench.place(0, EntityId::ROOT, "parent");
    (1..=2_000).for_each(|child| bench.place(child, id(0), &format!("{}", child % 1_000)));
    bench.destroy(0);
    let find = |bench: &mut Bench, name: &str| {
        let (reads, found) =
            bench.reads(|b| b.world.find(&format!("/lost+found/{name}")).map(Entity::id));
        assert!(reads < 10, "{reads}");
        found
    };
    assert_eq!(find(&mut bench, "7"), Some(id(7)));
    bench.place(7, id(0), "renamed");
    assert_eq!(
        [find(&mut bench, "7"), find(&mut bench, "renamed")],
        [1_007, 7].map(|n| Some(id(n)))
    );
    bench.place(7, EntityId::ROOT, "renamed");
    bench.destroy(1_007);
    assert_eq!([find(&mut bench, "7"), find(&mut bench, "renamed")], [None, None]);
}

#[test]
fn namesakes_among_many_siblings_take_over_in_order() {
    let mut bench = Bench::new();
    (0..300).for_each(|child| bench.place(child, EntityId::ROOT, &format!("{}", child % 100)));
    for child in 0..300 {
        assert_eq!(bench.world.root().children().len(), 300 - child as usize);
        assert_eq!(bench.world.find(&format!("{}", child % 100)).map(Entity::id), Some(id(child)));
        bench.destroy(child);
    }
    assert!(!bench.world.tree.is_parent(Slot::ROOT));
}

#[test]
fn properties_are_listed_and_told_in_order_however_many() {
    for count in [3, 100] {
        let mut bench = Bench::new();
        bench.chain(2);
        bench.events();
        let keys: Vec<_> = (0..count).map(|key| format!("{key:03}")).collect();
        keys.iter().rev().chain(&keys).for_each(|key| bench.set(0, key));
        assert!(bench.world.entity(id(0)).unwrap().keys().eq(&keys));
        let events = bench.events();
        let told = events.iter().map(|event| match event {
            Event::Property(_, key) => &**key,
            other => panic!("{other:?}"),
        });
        assert!(told.eq(&keys));
        bench.destroy(0);
        assert_eq!(bench.world.keyed.memory(), 0);
    }
}

#[test]
fn parents_and_poses_cost_the_same_however_many_links_there_are() {
    let mut bench = Bench::new();
    (0..2_000).for_each(|number| bench.place(number, EntityId::ROOT, &format!("{number}")));
    let mut link = |source, link, name, target| {
        let (mut value, key) = (Vec::new(), format!("{}", crate::LinkId(link)));
        crate::wire::LinkValue { rank: &[], name, target: id(target).into() }.write(&mut value);
        bench
            .write(id(source), Change::Keyed(Key { kind: RegisterKind::LINK, name: &key }, &value));
    };
    (3..2_000).for_each(|follower| link(follower, 0, "position", 0));
    (0..2_000).for_each(|nth| link(2, nth, "again", 1));
    bench.events();
    let (reads, count) = bench.reads(|bench| bench.world.entity(id(1)).unwrap().parents().count());
    assert!(count == 2 && reads < 20, "{reads}");

    let pose = Change::Pose(Some(Position::ORIGIN), None);
    let (reads, ()) = bench.reads(|bench| (0..100).for_each(|_| bench.write(id(0), pose)));
    assert!(reads < 100 * 10, "{reads}");
    assert_eq!(bench.events().len(), 1 + 1_997);
    bench.write(id(1), pose);
    assert!(!bench.world.table.links.has_news());
    (0..2_000).for_each(|number| bench.destroy(number));
    assert!(bench.world.table.links.graph.memory() == 0 && !bench.world.table.links.has_news());
}

#[test]
fn moving_half_of_a_deep_chain_climbs_it_in_strides() {
    let mut bench = Bench::new();
    bench.chain(4_000);
    let mut swing = |parent| {
        let moved = bench.reads(|bench| {
            let [slot, above] = [2_000, parent].map(|n| bench.world.row_of(id(n)).unwrap());
            assert!(!bench.world.would_close_cycle(slot, above));
            bench.place(2_000, id(parent), "tail");
        });
        moved.0
    };
    swing(1_998);
    let reads: u32 = (1_900..1_998).map(swing).sum();
    assert!(reads < 98 * 600, "{reads}");
}

#[test]
fn strides_agree_with_steps_through_moves_cycles_deaths_and_absences() {
    const LINKS: u32 = 600;
    let mut dice = oorandom::Rand32::new(1);
    for _ in 0..40 {
        let mut bench = Bench::new();
        bench.chain(LINKS);
        for _ in 0..300 {
            let [a, b] = [(); 2].map(|()| dice.rand_range(0..LINKS));
            let b = if dice.rand_range(0..4) == 0 { b } else { a.saturating_sub(b % 4 + 1) };
            let shown = |n| bench.world.entity(id(n)).map(Entity::slot);
            let (Some(slot), Some(parent)) = (shown(a), shown(b)) else { continue };
            let by_steps = tree::climb(&bench.world.table, parent).any(|above| above == slot);
            assert_eq!(bench.world.would_close_cycle(slot, parent), by_steps);
            match dice.rand_range(0..200) {
                0 => bench.destroy(b),
                1 => {
                    let World { tree, table, events, .. } = &mut bench.world;
                    tree.set_out(table, events, parent, true);
                }
                2..60 if a != b => bench.place(a, id(b), "link"),
                _ => {}
            }
            assert!(tree::climb(&bench.world.table, slot).nth(LINKS as usize + 1).is_none());
        }
    }
}

impl Bench {
    /// Any kind of change, among ids that are partly consecutive and names that are often shared.
    fn stir(&mut self, dice: &mut oorandom::Rand32) {
        let mut draw = |limit: u32| dice.rand_range(0..limit);
        let any = |n: u32| if n < 500 { EntityId::new(7, n) } else { id(n) };
        let (subject, name) = (any(draw(800)), format!("{}", draw(60)));
        let parent = [EntityId::ROOT, any(draw(4)), any(draw(800))][draw(3) as usize];
        self.time += Duration::from_millis(5);
        let stamp = Stamp::new(self.time - Duration::from_millis(draw(50).into()), 1);
        let group = [GroupId::WORLD, GroupId::named("other")][usize::from(draw(4) == 0)];
        let claim = Claim { stamp, group, warrant: None }.value();
        let change = match draw(40) {
            0 => {
                let number = subject.to_number();
                Reaper(&mut self.world).merge(number..number + 1, self.time).unwrap();
                return;
            }
            1..4 => Change::Keyed(Key::sole(RegisterKind::GROUP), &claim),
            4..10 => Change::Keyed(Key { kind: RegisterKind::PROPERTY, name: &name }, &[0, 1]),
            10..16 => Change::Pose(Some(Position::ORIGIN), None),
            _ if parent == subject => return,
            _ => Change::Home(Home { parent, order: draw(5).into(), name: &name }),
        };
        let write = Write { id: subject, stamp, change };
        Merger(&mut self.world).merge(&write, GroupId::WORLD).unwrap();
    }

    fn check_sums(&mut self, cutoff: WorldTime) {
        for group in self.world.shards.groups().collect::<Vec<_>>() {
            let mut survey = Survey::new(&mut self.world, group, cutoff);
            let whole = Section { range: EVERYTHING, summary: survey.summarise(&EVERYTHING) };
            // Sections this fine are added up register by register.
            let mut total = Summary::default();
            survey.split(&whole, 1 << 40).iter().for_each(|section| total += section.summary);
            assert_eq!(total, whole.summary);
        }
    }

    /// Checks each look-up against a search, and returns the tree.
    fn check_look_ups(&self) -> Vec<(EntityId, Option<EntityId>)> {
        let world = &self.world;
        for entity in world.entities() {
            assert_eq!(world.row_of(entity.id()), Some(entity.slot()));
            let parent = entity.parent().unwrap();
            let first = parent.children().find(|child| child.name() == entity.name());
            assert_eq!(parent.find(entity.name()).map(Entity::id), first.map(Entity::id));
        }
        world
            .root()
            .subtree()
            .map(|entity| (entity.id(), entity.parent().map(Entity::id)))
            .collect()
    }
}

#[test]
fn sums_and_look_ups_stay_true_through_any_changes_whatever_the_hashes() {
    for seed in 0..2 {
        let trees = [1, 2].map(|hash_seed| {
            let (mut bench, mut dice) = (Bench::hashing(hash_seed), oorandom::Rand32::new(seed));
            bench.time += Duration::from_secs(2);
            let round = |_| {
                (0..dice.rand_range(1..100)).for_each(|_| bench.stir(&mut dice));
                let age = Duration::from_millis(dice.rand_range(0..3).pow(10).into());
                bench.check_sums(bench.time - age);
                bench.world.stop_awaiting_parents();
                bench.check_look_ups()
            };
            (0..100).map(round).collect::<Vec<_>>()
        });
        assert!(trees[0][99].len() > 500);
        assert!(trees[0] == trees[1], "seed {seed}");
    }
}
