use dive_core::{Draft, DraftLink, DraftTarget, Error, Grab};
use dive_tests::sim::Network;

use super::*;

fn with_ball(seed: u64, peers: usize) -> (Sim, EntityId) {
    let mut sim = Sim::with_peers(seed, peers);
    let ball = sim.edit(0).ensure_path("/room/ball").unwrap();
    sim.run_for(ms(50));
    (sim, ball)
}

fn grab(sim: &Sim, host: Host, id: EntityId) -> Grab {
    sim.world(host).entity(id).unwrap().grab()
}

/// The one holder, if every peer names it.
fn holder(sim: &Sim, id: EntityId) -> Option<Host> {
    let holder = sim.hosts().into_iter().find(|&host| grab(sim, host, id) == Grab::Mine)?;
    let theirs = Grab::Theirs(sim.peer(holder).incarnation());
    sim.hosts()
        .iter()
        .all(|&host| host == holder || grab(sim, host, id) == theirs)
        .then_some(holder)
}

fn take(sim: &mut Sim, host: Host, id: EntityId) {
    sim.edit(host).own(id).unwrap();
    sim.run_until((ms(5), secs(5)), |sim| holder(sim, id) == Some(host)).expect("it wins");
}

fn time_to_free(sim: &mut Sim, id: EntityId) -> dive_core::Duration {
    let is_free = |sim: &mut Sim| sim.hosts().iter().all(|&host| grab(sim, host, id) == Grab::Free);
    sim.run_until((ms(1), secs(10)), is_free).expect("the grab ends")
}

#[test]
fn a_hundred_peers_grab_at_once_and_agree_on_one_holder() {
    for (seed, latency, loss) in [(1, ms(1) / 10, 0.0), (2, ms(1) / 10, 0.2), (3, ms(40), 0.2)] {
        let mut sim = Sim::new(seed);
        sim.network = Network::uniform(latency);
        sim.populate(100);
        let ball = sim.edit(0).ensure_path("/ball").unwrap();
        sim.run_for(secs(3));
        (sim.network.loss, sim.network.jitter) = (loss, latency);
        (0..100).for_each(|host| sim.edit(host).own(ball).unwrap());
        let took = sim.run_until((ms(1), secs(2)), |sim| {
            let winners = (0..100).filter(|&host| grab(sim, host, ball) == Grab::Mine).count();
            assert!(winners <= 1, "{winners} peers were told that they had won");
            holder(sim, ball).is_some()
        });
        let (winner, sent) = (holder(&sim, ball).unwrap(), sim.sent(Class::Grab).datagrams);
        println!("{latency:?}, loss {loss}: {took:?}, {sent} datagrams");
        assert!(sent < 400, "{sent} datagrams");
        sim.run_for(secs(5));
        assert_eq!(holder(&sim, ball), Some(winner));
        for host in 0..100 {
            let written = sim.edit(host).set_position(ball, DVec3::X);
            assert_eq!(written, if host == winner { Ok(()) } else { Err(Error::Held) });
        }
    }
}

#[test]
fn every_write_of_another_peer_is_refused_until_the_release() {
    let (mut sim, ball) = with_ball(4, 2);
    let room = sim.world(1).find("/room").unwrap().id();
    sim.edit(0).set_property(ball, "k", &1.into()).unwrap();
    let link = sim.edit(0).link(ball, "home", room).unwrap();
    take(&mut sim, 0, ball);
    assert!(events(&mut sim, 1).ends_with(&[Event::Added(ball), Event::Grabbed(ball)]));

    let (revision, mut editor) = (sim.world(1).revision(), sim.edit(1));
    let refusals = [
        editor.own(ball),
        editor.set_pose(ball, Pose::IDENTITY),
        editor.set_poses([(ball, Pose::IDENTITY)].into_iter()),
        editor.set_rotation(ball, Quat::IDENTITY),
        editor.set_scale(ball, dive_core::Vec3::ONE),
        editor.set_property(ball, "k", &2.into()),
        editor.remove_property(ball, "k").map(drop),
        editor.add_type(ball, "t"),
        editor.remove_type(ball, "t").map(drop),
        editor.link(ball, "position", room).map(drop),
        editor.set_link(ball, "home", ball).map(drop),
        editor.relink(ball, link, "position", room),
        editor.move_link(ball, link, 0),
        editor.unlink(ball, link).map(drop),
        editor.occlude(ball),
        editor.set_order(ball, 1),
        editor.set_group(ball, "g", None),
        editor.move_to(ball, EntityId::ROOT, "ball"),
        editor.destroy(ball),
        editor.destroy(room),
    ];
    assert_eq!(refusals, [Err(Error::Held); 20]);
    assert!(!editor.release(ball) && !editor.world().may_write(ball));
    assert_eq!(editor.world().revision(), revision);
    // The grab is of the entity alone.
    editor.set_position(room, DVec3::Y).unwrap();
    editor.ensure_path("/room/ball/label").unwrap();
    editor.link(room, "toy", ball).unwrap();

    assert!(sim.edit(0).release(ball));
    assert!(time_to_free(&mut sim, ball) <= ms(1));
    assert!(events(&mut sim, 1).contains(&Event::Grabbed(ball)));
    sim.edit(1).set_pose(ball, Pose::IDENTITY).unwrap();
    take(&mut sim, 1, ball);
}

#[test]
fn a_load_writes_nothing_to_what_another_holds() {
    let (mut sim, ball) = with_ball(4, 2);
    let mut drafts = [Draft::new(0, ""), Draft::new(0, "label")];
    drafts[0].properties.insert("k".into(), 1.into());
    sim.edit(1).load("/room/ball", &drafts).unwrap();
    take(&mut sim, 0, ball);
    // It is no write to load the same again, or to put a child under it.
    drafts[1].name = "tag".into();
    assert_eq!(sim.edit(1).load("/room/ball", &drafts).map(|loaded| loaded.added), Ok(1));

    let target = DraftTarget::Entity(EntityId::ROOT);
    drafts[0].links.push(DraftLink { id: None, name: "position".into(), target });
    drafts[1].name = "sticker".into();
    let revision = sim.world(1).revision();
    assert_eq!(sim.edit(1).load("/room/ball", &drafts), Err(Error::Held));
    assert_eq!(sim.world(1).revision(), revision);
    sim.edit(0).load("/room/ball", &drafts).unwrap();
}

#[test]
fn a_reader_that_never_learns_that_an_entity_was_away_is_told_of_its_grab() {
    let (mut sim, ball) = with_ball(5, 2);
    let room = sim.world(0).find("/room").unwrap().id();
    sim.edit(0).set_group(room, "room", None).unwrap();
    sim.run_for(secs(2));
    take(&mut sim, 0, ball);
    events(&mut sim, 1);
    sim.call(1).0.leave_group(GroupId::named("room"));
    sim.run_for(secs(10));
    sim.edit(0).release(ball);
    sim.call(1).0.join_group(GroupId::named("room"));
    sim.run_for(secs(3));
    let told = events(&mut sim, 1);
    assert!(told.contains(&Event::Added(ball)) || told.contains(&Event::Grabbed(ball)), "{told:?}");
    assert_eq!(grab(&sim, 1, ball), Grab::Free);
}

#[test]
fn a_grab_ends_when_its_holder_leaves_or_falls_silent_and_leaves_no_trace() {
    let (mut sim, ball) = with_ball(5, 4);
    take(&mut sim, 1, ball);
    sim.network.loss = 0.2;
    sim.flush(1, secs(2), true);
    sim.crash(1);
    assert!(time_to_free(&mut sim, ball) <= ms(1));

    take(&mut sim, 2, ball);
    sim.network.heal();
    sim.run_for(secs(20));
    sim.crash(2);
    let lapse = time_to_free(&mut sim, ball);
    assert!(secs(3) <= lapse && lapse <= secs(5), "{lapse:?}");

    let (sent, joiner) = (sim.sent(Class::Grab), sim.start());
    sim.settle(joiner);
    sim.run_for(secs(5));
    assert_eq!((grab(&sim, joiner, ball), sim.sent(Class::Grab)), (Grab::Free, sent));
}

#[test]
fn a_joiner_knows_every_grab_once_it_has_caught_up() {
    let (mut sim, ball) = with_ball(6, 3);
    let cellar = sim.edit(0).ensure_path("/cellar").unwrap();
    sim.edit(0).set_group(cellar, "cellar", None).unwrap();
    let cask = sim.edit(0).create(cellar, "cask").unwrap();
    sim.run_for(secs(2));
    take(&mut sim, 1, ball);
    take(&mut sim, 2, cask);
    for wait in [0, 130, 270, 410] {
        sim.run_for(ms(wait));
        let joiner = sim.start();
        sim.settle(joiner);
        assert_eq!([ball, cask].map(|id| sim.edit(joiner).destroy(id)), [Err(Error::Held); 2]);
    }
}

#[test]
fn after_a_partition_the_grab_that_was_made_last_stands() {
    let (mut sim, ball) = with_ball(7, 4);
    take(&mut sim, 1, ball);
    sim.network.partition(&[1], &[0, 2, 3]);
    sim.run_for(secs(5));
    sim.edit(2).own(ball).unwrap();
    sim.run_for(secs(1));
    assert_eq!([1, 2].map(|host| grab(&sim, host, ball)), [Grab::Mine; 2]);
    events(&mut sim, 1);
    sim.network.heal();
    sim.run_for(secs(1));
    assert_eq!(holder(&sim, ball), Some(2));
    assert_eq!(events(&mut sim, 1), [Event::Grabbed(ball)]);
}

#[test]
fn an_asker_that_had_not_heard_of_the_holder_loses() {
    let (mut sim, ball) = with_ball(8, 3);
    sim.network.blocked.insert((1, 2));
    sim.edit(1).own(ball).unwrap();
    sim.run_for(ms(620));
    sim.network.heal();
    sim.edit(2).own(ball).unwrap();
    sim.run_for(ms(12));
    assert_eq!(holder(&sim, ball), Some(1));
}

#[test]
fn a_grab_follows_its_entity_and_ends_when_that_is_out_of_view() {
    let (mut sim, ball) = with_ball(9, 2);
    let cellar = sim.edit(0).ensure_path("/cellar").unwrap();
    sim.edit(0).set_group(cellar, "cellar", None).unwrap();
    sim.run_for(secs(2));
    take(&mut sim, 1, ball);
    let outsider = start_in(&mut sim, &[]);
    sim.edit(1).move_to(ball, cellar, "ball").unwrap();
    sim.run_for(secs(1));
    let tape = record(&mut sim);
    sim.run_for(secs(8));
    assert!(tape.borrow().iter().all(|sent| (sent.1, sent.2) != (outsider, Class::Grab)));
    sim.crash(outsider);
    assert_eq!(holder(&sim, ball), Some(1));

    sim.call(1).0.leave_group(GroupId::named("cellar"));
    let freed = sim.run_until((ms(10), secs(3)), |sim| grab(sim, 0, ball) == Grab::Free);
    assert!(freed.is_some());
}

#[test]
fn many_grabs_share_datagrams_and_there_is_a_limit() {
    let mut sim = Sim::new(10);
    let early = sim.start();
    assert_eq!(sim.edit(early).own(EntityId::ROOT), Err(Error::Joining));
    sim.populate(1);
    sim.settle(early);
    let ids = grow(&mut sim, 0, 1_025);
    sim.run_for(secs(1));
    ids[..1_024].iter().for_each(|&id| sim.edit(1).own(id).unwrap());
    assert_eq!(sim.edit(1).own(ids[1_024]), Err(Error::TooManyGrabs));
    sim.run_for(secs(1));
    let before = sim.sent(Class::Grab).datagrams;
    sim.run_for(secs(5));
    assert!(sim.sent(Class::Grab).datagrams - before <= 10 * 22);
    assert!(ids[..1_024].iter().all(|&id| holder(&sim, id) == Some(1)));
    assert!(sim.world(0).may_write(ids[1_024]));
    assert!(sim.edit(1).release(ids[0]));
    take(&mut sim, 1, ids[1_024]);
}
