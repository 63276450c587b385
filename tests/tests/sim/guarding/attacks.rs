//! What a member with modified code tries on a guarded entity.

use dive_core::wire::{
    Buffer, Change, Fragment, Grip, Home, Key, Origin, ParcelId, Position, Reader, Record,
    RegisterKind, Remains, Repair, Section, Stage, Statement, Warrant, Write, guarded_id,
};
use dive_core::{DropReason, Grab, Precision, Stamp, WorldTime};

use super::forger::{FORGER, Forger, coded, now};
use super::*;

const MALLORY: u8 = 66;
const UPDATE: (Class, GroupId) = (Class::Update, GroupId::WORLD);
const COLOUR: Key<'_> = Key { kind: RegisterKind::PROPERTY, name: "colour" };
/// The value `true`.
const TRUE: &[u8] = &[0, 1];
const LAST: Stamp = Stamp::new(WorldTime::from_micros(1 << 62), u32::MAX);

/// Alice's door, which has been changed once, and her box, which she has destroyed.
struct Scene {
    sim: Sim,
    forger: Forger,
    store: Host,
    door: EntityId,
    gone: EntityId,
    /// All that she wrote at first.
    old: Vec<Record<'static>>,
    /// The signed death of the box.
    death: Write<'static>,
    /// What any peer has to show of the door.
    genuine: String,
    deliveries: usize,
}

impl Scene {
    fn new(seed: u64) -> Self {
        let mut sim = alice_and_bob(seed);
        let (store, forger) = (open_store(&mut sim, Disk::default()), Forger::new(&mut sim));
        let mut editor = sim.edit(0);
        let hall = editor.create(EntityId::ROOT, "hall").unwrap();
        editor.set_group(hall, "hall", None).unwrap();
        let [door, gone] = ["gate", "box"].map(|name| {
            let id = editor.create_guarded(EntityId::ROOT, name).unwrap();
            editor.set_position(id, DVec3::X).unwrap();
            editor.set_property(id, "colour", &"red".into()).map(|()| id).unwrap()
        });
        sim.run_for(secs(2));
        let old = forger.overheard_records();
        let mut editor = sim.edit(0);
        editor.move_to(door, EntityId::ROOT, "door").unwrap();
        editor.set_position(door, DVec3::Y).unwrap();
        editor.set_property(door, "colour", &"blue".into()).unwrap();
        editor.destroy(gone).unwrap();
        sim.run_for(secs(1));
        let death = stolen(&forger.overheard_records(), gone, Key::sole(RegisterKind::DEATH));
        let genuine = describe(sim.world(0).entity(door).unwrap());
        Self { sim, forger, store, door, gone, old, death, genuine, deliveries: 0 }
    }

    /// Each would change the door or bring the box back, if it were taken.
    fn forgeries(&self) -> Vec<(&'static str, Vec<Record<'static>>)> {
        let (door, later) = (self.door, Stamp::by(FORGER, now(&self.sim) + secs(60)));
        let colour = stolen(&self.old, door, COLOUR);
        let Change::Keyed(_, bytes) = colour.change else { unreachable!() };
        let (red, Some(real)) = Warrant::split(bytes) else { unreachable!() };
        let plain = |stamp, change| Write { id: door, stamp, change };
        let with = |warrant: Warrant, change: Change<'static>| {
            let mut bytes = Vec::new();
            let key = change.write_guarded(&mut bytes);
            bytes.put(&warrant);
            plain(later, Change::Keyed(key, bytes.leak()))
        };
        let signed = |(user, world): (u8, &str), guardian, change: Change<'static>| {
            let mut value = Vec::new();
            let key = change.write_guarded(&mut value);
            let signature =
                Statement::of_write(world, (door, later), key, &value).sign(&key_of(user));
            with(Warrant { guardian, signature, ..real }, change)
        };
        let (mallory, here) = (key_of(MALLORY).identity(), &*self.sim.config.ticket.full_name());
        let namesake = &*Ticket::sealed("sim", WorldKey::from_bytes([8; 16])).unwrap().full_name();
        let as_mallory = |change| signed((MALLORY, here), mallory, change);
        let as_alice = |change| signed((MALLORY, here), real.guardian, change);
        let pose = Change::Pose(Position::new(DVec3::Z, Precision::EXACT).ok(), None);
        let home = Change::Home(Home { parent: EntityId::ROOT, order: 0, name: "mine" });
        let hall = GroupId::named("hall").to_number().to_be_bytes()[3..].to_vec().leak();
        let claim = Change::Keyed(Key::sole(RegisterKind::GROUP), hall);
        let death = Change::Keyed(Key::sole(RegisterKind::DEATH), &[]);
        let paint = Change::Keyed(COLOUR, TRUE);
        let ajar = Change::Keyed(Key { name: "ajar", ..COLOUR }, red);
        let unknown = Change::Keyed(Key { kind: RegisterKind(200), name: "new" }, &[9; 200]);
        let carries = Change::Keyed(Key::sole(RegisterKind::CARRIES), b"\x01g\0");
        let writes = [
            ("an unsigned pose", plain(later, pose)),
            ("an unsigned home", plain(later, home)),
            ("an unsigned property", plain(LAST, paint)),
            ("an unsigned initial value", plain(Stamp::INITIAL, ajar)),
            ("an unsigned claim", plain(later, claim)),
            ("an unsigned death", plain(later, death)),
            ("an unsigned register of an unknown kind", plain(later, unknown)),
            ("a claim to own it", as_mallory(claim)),
            ("a property signed by another", as_mallory(paint)),
            ("a death signed by another", as_mallory(death)),
            ("a pose in the guardian's name", as_alice(pose)),
            ("a home in the guardian's name", as_alice(home)),
            ("a claim in the guardian's name", as_alice(claim)),
            ("a group in the guardian's name", as_alice(carries)),
            ("a death in the guardian's name", as_alice(death)),
            (
                "the guardian's write in another world",
                signed((ALICE, "other"), real.guardian, paint),
            ),
            ("the same in one of this name", signed((ALICE, namesake), real.guardian, paint)),
            ("a signature on another value", with(real, paint)),
            ("a signature on another register", Write { stamp: colour.stamp, ..with(real, ajar) }),
            ("an old value under a later stamp", Write { stamp: later, ..colour }),
            ("an old value under the last stamp", Write { stamp: LAST, ..colour }),
            ("another entity's death", Write { id: door, ..self.death }),
        ];
        let (time, all) = (later.time(), EntityId::new(door.creator(), 0));
        let deaths = [
            ("a plain death", Record::Death { first: door, more: 0, time }),
            ("a range of deaths", Record::Death { first: all, more: u32::MAX, time }),
        ];
        let records = writes.map(|(name, write)| (name, Record::Write(write)));
        records.into_iter().chain(deaths).map(|(name, record)| (name, vec![record])).collect()
    }

    /// Has `deliver` bring records to a peer, behind a write that shows them to have arrived.
    fn try_on(
        &mut self,
        (what, forgery): (&str, &[Record<'static>]),
        deliver: impl FnOnce(&mut Self, &[Record<'_>]) -> Host,
    ) {
        self.deliveries += 1;
        let name = &self.deliveries.to_string();
        let (id, stamp) = (self.sim.world(0).find("/hall").unwrap().id(), Stamp::INITIAL);
        let change = Change::Keyed(Key { name, ..COLOUR }, TRUE);
        let host =
            deliver(self, &[&[Record::Write(Write { id, stamp, change })], forgery].concat());
        let has_come = |sim: &mut Sim| {
            sim.world(host).entity(id).is_some_and(|it| it.property(name).is_some())
        };
        assert!(
            self.sim.run_until((ms(10), secs(10)), has_come).is_some(),
            "{what} did not arrive"
        );
        self.assert_unmoved(what);
    }

    fn assert_unmoved(&self, what: &str) {
        for world in self.sim.hosts().into_iter().map(|host| self.sim.world(host)) {
            let shown = world.entity(self.door).map(describe);
            assert_eq!(shown.as_ref(), Some(&self.genuine), "after {what}");
            assert!(world.entity(self.gone).is_none(), "after {what}");
        }
    }

    fn by_repair(&mut self, records: &[Record<'_>]) -> Host {
        let Self { sim, forger, .. } = self;
        forger.withhold(1, &[Class::Update, Class::Repair]);
        set(sim, 0, "lost", self.deliveries as i64);
        sim.run_for(ms(1));
        let (lost, _) = forger.overheard(Class::Update).pop().unwrap();
        sim.run_until((ms(1), secs(2)), |_| !forger.overheard(Class::Request).is_empty()).unwrap();
        let (covers, time) = ((lost.sequence..lost.sequence + 1).into(), lost.time);
        let remains = Remains::Winners { covers, time, thinned: false };
        let mut start = Vec::new();
        start.put(&Repair { origin: lost.sender, remains });
        let header = forger.header(sim, Class::Repair, GroupId::WORLD);
        forger.send(sim, header, &coded(start, Origin { sender: lost.sender, time }, records));
        forger.withhold(1, &[]);
        1
    }

    fn by_parcel(&mut self, records: &[Record<'_>]) -> Host {
        let Self { sim, forger, .. } = self;
        let parcel = coded(Vec::new(), Origin::of_parcel(FORGER), records);
        let (number, len) = (self.deliveries as u64, parcel.len() as u32);
        forger.write(sim, UPDATE, &[Record::Parcel { number, len }]);
        let header = forger.header(sim, Class::Fragment, GroupId::WORLD);
        forger.send(sim, header, &whole(ParcelId::Announced(number), parcel));
        1
    }

    /// Takes the place of a late joiner's donor.
    fn by_reply(&mut self, records: &[Record<'_>]) -> Host {
        let Self { sim, forger, .. } = self;
        let (joiner, mut replies) = (sim.start(), Vec::new());
        let recipient = Some(sim.peer(joiner).incarnation().into());
        forger.withhold(joiner, &[Class::Fragment]);
        sim.run_until((ms(1), secs(5)), |_| {
            replies = forger.overheard(Class::Fragment);
            replies.retain(|(header, _)| header.recipient == recipient);
            !replies.is_empty()
        });
        let ((header, body), mut start) = (replies[0], Vec::new());
        Section::write_all(&[], &mut start);
        let reply = coded(start, Origin::of_parcel(header.sender), records);
        let parcel = Reader(body).take::<Fragment>().unwrap().parcel;
        forger.send_to(sim, joiner, header, &whole(parcel, reply));
        sim.run_for(ms(1));
        forger.withhold(joiner, &[]);
        joiner
    }
}

fn describe(entity: dive_core::Entity<'_>) -> String {
    let (place, groups) =
        ((entity.path(), entity.pose()), (entity.group(), entity.carried_group()));
    format!("{:?}", (entity.guardian(), place, groups, Vec::from_iter(entity.properties())))
}

fn stolen(records: &[Record<'static>], id: EntityId, key: Key<'_>) -> Write<'static> {
    let found = records.iter().find_map(|record| match *record {
        Record::Write(write @ Write { change: Change::Keyed(other, _), .. }) => {
            (write.id == id && other == key).then_some(write)
        }
        _ => None,
    });
    found.unwrap()
}

fn whole(parcel: ParcelId, bytes: Vec<u8>) -> Vec<u8> {
    let mut body = Vec::new();
    body.put(&Fragment { parcel, len: bytes.len() as u32, offset: 0 });
    [body, bytes].concat()
}

/// What the old records say of one entity.
fn about(records: &[Record<'static>], id: EntityId) -> Vec<Record<'static>> {
    let is_about = |record: &&Record<'_>| matches!(record, Record::Write(write) if write.id == id);
    records.iter().filter(is_about).copied().collect()
}

#[test]
fn no_forgery_or_recording_is_taken_in_an_update_a_report_a_repair_or_a_parcel() {
    let mut scene = Scene::new(1);
    let forgeries = scene.forgeries();
    let count = forgeries.len() as u64;
    let recordings = [("roll-back", scene.door), ("revival", scene.gone)];
    let recordings = recordings.map(|(what, id)| (what, about(&scene.old, id)));
    for (what, forgery) in forgeries.into_iter().chain(recordings) {
        for way in
            [UPDATE, (Class::Report, GroupId::WORLD), (Class::Update, GroupId::named("hall"))]
        {
            // On another group, the write in front would take the hall there.
            match way.1 {
                GroupId::WORLD => scene.try_on((what, &forgery), |scene, records| {
                    scene.forger.write(&mut scene.sim, way, records);
                    1
                }),
                _ => scene.forger.write(&mut scene.sim, way, &forgery),
            }
        }
        scene.try_on((what, &forgery), Scene::by_repair);
        scene.try_on((what, &forgery), Scene::by_parcel);
    }
    assert_eq!(scene.sim.peer(1).counters().dropped(DropReason::Malformed), 5 * count);

    scene.sim.crash(0);
    join(&mut scene.sim, None);
    assert_at_rest(&mut scene.sim);
    scene.assert_unmoved("joining late");
    let disk = shelve(&mut scene.sim, scene.store);
    scene.sim = Sim::new(2);
    open_store(&mut scene.sim, disk);
    scene.assert_unmoved("opening the store");
    assert!(scene.sim.world(0).is_destroyed(scene.gone));
}

#[test]
fn a_late_joiner_takes_no_forgery_from_its_donor() {
    let mut scene = Scene::new(2);
    for (what, forgery) in scene.forgeries() {
        scene.try_on((what, &forgery), |scene, records| {
            let joiner = scene.by_reply(records);
            assert!(
                scene.sim.world(joiner).is_empty()
                    && !scene.sim.world(joiner).is_destroyed(scene.door)
            );
            assert_eq!(scene.sim.peer(joiner).counters().dropped(DropReason::Malformed), 1);
            joiner
        });
        scene.sim.crash(scene.sim.hosts().pop().unwrap());
    }
}

#[test]
fn old_state_that_a_late_joiner_is_given_yields_to_any_honest_peer() {
    let mut scene = Scene::new(3);
    scene.sim.crash(0);
    let old = [about(&scene.old, scene.door), about(&scene.old, scene.gone)];
    for old in old {
        let joiner = scene.by_reply(&old);
        assert_eq!(scene.sim.world(joiner).len(), 1);
        converge(&mut scene.sim);
        scene.assert_unmoved("a stale donor");
    }
}

#[test]
fn a_write_played_back_on_another_group_shows_nothing_there() {
    let Scene { mut sim, mut forger, door, .. } = Scene::new(4);
    sim.edit(0).set_group(door, "beyond", None).unwrap();
    sim.run_for(secs(2));
    let key = sim.edit(0).create_guarded(door, "key").unwrap();
    sim.run_for(secs(1));
    let home = stolen(&forger.overheard_records(), key, Key::sole(RegisterKind::HOME));
    let visitor = start_in(&mut sim, &["hall"]);
    sim.hosts().into_iter().filter(|&host| host != visitor).for_each(|host| sim.crash(host));
    let revision = sim.world(visitor).revision();
    forger.write(&mut sim, (Class::Update, GroupId::named("hall")), &[Record::Write(home)]);
    sim.run_for(secs(15));
    assert!(sim.world(visitor).revision() > revision && sim.world(visitor).entity(key).is_none());
}

#[test]
fn a_grab_a_cycle_and_a_dead_parent_leave_it_its_owners() {
    let Scene { mut sim, mut forger, door, .. } = Scene::new(5);
    let (mut grip, since) = (Vec::new(), now(&sim));
    grip.put(&Grip { id: door, stage: Stage::Held, since });
    let header = forger.header(&sim, Class::Grab, GroupId::WORLD);
    forger.send(&mut sim, header, &grip);
    assert_eq!(sim.world(0).entity(door).unwrap().grab(), Grab::Free);

    let room = sim.edit(1).create(EntityId::ROOT, "room").unwrap();
    sim.run_for(ms(10));
    sim.edit(0).move_to(door, room, "door").unwrap();
    let change = Change::Home(Home { parent: door, order: 0, name: "room" });
    let cycle = Record::Write(Write { id: room, stamp: LAST, change });
    let death = Record::Death { first: room, more: 0, time: since };
    for (record, path) in [(cycle, "/lost+found/room/door"), (death, "/lost+found/door")] {
        sim.run_for(ms(10));
        forger.write(&mut sim, UPDATE, &[record]);
        let shown = sim.world(1).entity(door).unwrap();
        assert_eq!((&*shown.path(), shown.position()), (path, DVec3::Y));
    }
    sim.edit(0).move_to(door, EntityId::ROOT, "door").unwrap();
    sim.run_for(ms(10));
    assert_eq!(sim.world(1).entity(door).unwrap().path(), "/door");
}

#[test]
fn the_owner_signs_no_stamp_that_a_member_has_driven_out_of_reach() {
    let Scene { mut sim, mut forger, door, .. } = Scene::new(6);
    let hall = sim.world(0).find("/hall").unwrap().id();
    let (id, change) = (EntityId::ROOT, Change::Keyed(COLOUR, TRUE));
    forger.write(&mut sim, UPDATE, &[Record::Write(Write { id, stamp: LAST, change })]);
    for (x, parent) in [(3.0, hall), (2.0, EntityId::ROOT), (1.0, hall)] {
        let mut editor = sim.edit(0);
        editor.move_to(door, parent, "door").unwrap();
        editor.transaction(|editor| editor.set_position(door, DVec3::X * x)).unwrap();
        sim.run_for(ms(50));
        let (shown, parent) = (sim.world(1).entity(door).unwrap(), sim.world(1).entity(parent));
        assert_eq!(
            (shown.position().x, shown.parent().map(|it| it.id())),
            (x, parent.map(|it| it.id()))
        );
        assert_eq!(shown.group() == GroupId::WORLD, x == 2.0);
    }
    let signed = about(&forger.overheard_records(), door);
    let is_sound = |record: &Record<'_>| matches!(record, Record::Write(it) if it.stamp.time() < now(&sim) + secs(1));
    assert!(!signed.is_empty() && signed.iter().all(is_sound));
}

#[test]
fn a_datagram_costs_no_check_after_one_that_fails() {
    let mut scene = Scene::new(7);
    let (_, forgery) = scene.forgeries().swap_remove(10);
    let Scene { sim, forger, door, .. } = &mut scene;
    forger.withhold(1, &[Class::Update, Class::Repair]);
    forger.overheard_records();
    sim.edit(0).set_property(*door, "colour", &"green".into()).unwrap();
    sim.run_for(ms(1));
    let green = Record::Write(stolen(&forger.overheard_records(), *door, COLOUR));
    for (records, colour) in [([forgery[0], green], "blue"), ([green, forgery[0]], "green")] {
        forger.write(sim, UPDATE, &records);
        assert_eq!(sim.world(1).entity(*door).unwrap().property("colour"), Some(colour.into()));
    }
}

/// The values are from Python's `hashlib` and `cryptography`, following `docs/protocol.md`.
#[test]
fn ids_and_signatures_match_an_independent_implementation() {
    let key = IdentityKey::from_bytes(std::array::from_fn(|at| at as u8)).unwrap();
    let id = guarded_id("lobby", key.identity(), *b"twelve bytes");
    assert_eq!(id.to_string(), "caf1f124ef6ced4a07a9aeb6");
    let stamp = Stamp::new(WorldTime::from_micros(2_000_000), 7);
    let [r, s] = Statement::of_write("lobby", (id, stamp), COLOUR, TRUE).sign(&key).0;
    let text = |half| dive_core::Identity::from_bytes(half).to_string();
    assert_eq!(text(r), "faf63262d3bda849fc1b1d9d314327f4c0a2bb905654767ac951ac54b0f62c2c");
    assert_eq!(text(s), "44db8a5ea41da4525aa99e04bea90b3723f3b6a90b5d50f27cd725df56ff9000");
}
