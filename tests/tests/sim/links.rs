//! Links and paths. The first tests are the numbered rules of VOS's vobject model.

use dive_core::{
    Aspect, Aura, Bounds, Delivery, Entity, Error, Frame, Link, LinkState, Message, PathError,
    Target, Tolerance, Url, Vec3,
};
use dive_tests::sim::Clock;

use super::messages::{deliver, inbox};
use super::*;

/// Two peers that share `paths`, and have read their events.
fn sharing<const N: usize>(paths: [&str; N]) -> (Sim, [EntityId; N]) {
    let mut sim = Sim::with_peers(1, 2);
    let ids = paths.map(|path| sim.edit(0).ensure_path(path).unwrap());
    news(&mut sim);
    (sim, ids)
}

/// What the second peer is told of the writes so far.
fn news(sim: &mut Sim) -> Vec<Event> {
    sim.run_for(ms(50));
    events(sim, 1)
}

fn seen(sim: &Sim, id: EntityId) -> Entity<'_> {
    sim.world(1).entity(id).unwrap()
}

fn names(entity: Entity<'_>) -> Vec<&str> {
    entity.links().map(Link::name).collect()
}

fn parents(entity: Entity<'_>) -> Vec<String> {
    entity.parents().map(Entity::path).collect()
}

fn x_of(sim: &Sim, id: EntityId) -> f64 {
    let (entity, now) = (seen(sim, id), sim.peer(1).world_time().unwrap());
    let located = entity.locate(now, Frame::Parent).unwrap().transform;
    assert_eq!(located, entity.linked_transform());
    located.pose.position.x
}

fn put(sim: &mut Sim, id: EntityId, x: f64) {
    sim.edit(0).set_position(id, DVec3::X * x).unwrap();
}

#[test]
fn rule_1_an_entity_has_one_unique_name_straight_under_its_world() {
    let (mut sim, [ball, hall]) = sharing(["/room/ball", "/hall"]);
    let twin = sim.edit(1).create(hall, "ball").unwrap();
    sim.edit(0).move_to(ball, hall, "ball").unwrap();
    converge(&mut sim);
    for (host, id) in [(0, ball), (0, twin), (1, ball), (1, twin)] {
        for path in [format!("/{id}"), format!("/~{id}")] {
            assert_eq!(sim.world(host).find(&path).map(Entity::id), Some(id));
        }
    }
    // A name can hide the short form, but not the other.
    let impostor = sim.edit(0).create(EntityId::ROOT, &ball.to_string()).unwrap();
    let found = |path: String| sim.world(0).find(&path).map(Entity::id);
    assert_eq!(
        [found(format!("/{ball}")), found(format!("/~{ball}"))],
        [Some(impostor), Some(ball)]
    );
    assert_eq!(found(format!("/hall/{ball}")), None);
    assert!(Sim::with_peers(2, 1).world(0).find(&format!("/~{twin}")).is_none());
}

#[test]
fn rule_2_entities_exchange_messages_and_what_lies_between_carries_them() {
    // Neither peer has multicast, and each has a proxy of its own.
    let mut sim = proxies::world(2);
    let near = proxies::proxy(&mut sim, 1, &[]);
    let far = proxies::proxy(&mut sim, 2, &[near]);
    let [(alice, hand), (bob, bell)] = [(near, "/hand"), (far, "/bell")].map(|(proxy, path)| {
        let host = proxies::client(&mut sim, &[proxy]);
        sim.settle(host);
        let id = sim.edit(host).ensure_path(path).unwrap();
        sim.edit(host).own(id).unwrap();
        (host, id)
    });
    converge(&mut sim);
    sim.edit(alice).link(hand, "holds", bell).unwrap();
    sim.network.loss = 0.1;

    let mut ring = Message::new(sim.world(alice).find("/hand/holds").unwrap().id(), "ring");
    ring.from = hand;
    assert_eq!(deliver(&mut sim, alice, &ring), Delivery::Delivered);
    let heard = inbox(&mut sim, bob).remove(0).message;
    assert_eq!((heard.to, heard.from), (bell, hand));
    let mut back = Message::new(heard.from, "ding");
    back.from = bell;
    assert_eq!(deliver(&mut sim, bob, &back), Delivery::Delivered);
    assert_eq!(inbox(&mut sim, alice).remove(0).message, back);
}

#[test]
fn rule_4_links_are_ordered_and_their_names_may_repeat_or_be_blank() {
    let (mut sim, [list, a, b]) = sharing(["/list", "/a", "/b"]);
    let mut editor = sim.edit(0);
    let first = editor.link(list, "item", a).unwrap();
    editor.link(list, "item", b).unwrap();
    editor.insert_link(list, 1, "", b).unwrap();
    editor.insert_link(list, 0, "self", list).unwrap();
    editor.insert_link(list, 99, "", a).unwrap();
    news(&mut sim);
    assert_eq!(names(seen(&sim, list)), ["self", "item", "", "item", ""]);
    for link in seen(&sim, list).links() {
        let path = format!("/list/{}", link.step());
        assert_eq!(sim.world(1).find(&path).map(|end| end.id().into()), Some(link.target()));
    }

    sim.edit(1).move_link(list, first, 3).unwrap();
    assert_eq!(sim.world(1).find("/list/item").map(Entity::id), Some(b));
    sim.edit(1).relink(list, first, "other", b).unwrap();
    converge(&mut sim);
    assert_eq!(names(sim.world(0).entity(list).unwrap()), ["self", "", "item", "other", ""]);
    assert_eq!([(); 2].map(|()| sim.edit(0).unlink(list, first)), [Ok(true), Ok(false)]);
    assert_eq!(sim.edit(0).move_link(list, first, 0), Err(Error::NoSuchLink));
}

#[test]
fn a_link_lands_at_its_index_from_either_end_of_a_long_list() {
    let (mut sim, [list]) = sharing(["/list"]);
    let mut expected = Vec::new();
    // Walking from the start each time would take 5 billion steps.
    for n in 0..100_000 {
        let index = if n < 300 { sim.random.below(n + 3) } else { n + sim.random.below(5) - 3 };
        let mut editor = sim.edit(0);
        let link = match n % 2 {
            0 => editor.insert_link(list, index, "", list).unwrap(),
            _ => {
                let link = editor.link(list, "", list).unwrap();
                editor.move_link(list, link, index).map(|()| link).unwrap()
            }
        };
        expected.insert(index.min(n), link);
    }
    assert!(sim.world(0).entity(list).unwrap().links().map(Link::id).eq(expected));
}

#[test]
fn a_step_means_its_own_link_and_no_child_or_twin() {
    let (mut sim, [list, child, other]) = sharing(["/list", "/list/item", "/other"]);
    for target in [child, other, other, other, child] {
        sim.edit(0).link(list, "item", target).unwrap();
        sim.edit(0).insert_link(list, 0, "", target).unwrap();
    }
    news(&mut sim);
    let list = seen(&sim, list);
    for link in list.links() {
        let step = link.step();
        assert!(list.child(&step).is_none(), "{step}");
        assert_eq!(list.find_link(&step).map(Link::id), Some(link.id()), "{step}");
        assert_eq!(list.find(&step).map(|end| end.id().into()), Some(link.target()));
    }
}

#[test]
fn rule_5_both_ends_know_of_a_link_and_there_may_be_many_parents() {
    let (mut sim, [ball, room, a, b]) = sharing(["/room/ball", "/room", "/a", "/b"]);
    let link = sim.edit(0).link(a, "toy", ball).unwrap();
    assert_eq!(news(&mut sim), [Event::Linked(a), Event::LinkedTo(ball)]);
    for (source, name) in [(b, "one"), (b, "two"), (room, "mine")] {
        sim.edit(0).link(source, name, ball).unwrap();
    }
    news(&mut sim);
    let mut all = parents(seen(&sim, ball));
    all[1..].sort();
    assert_eq!(all, ["/room", "/a", "/b"]);
    assert_eq!(seen(&sim, ball).incoming().count(), 4);

    sim.edit(0).unlink(a, link).unwrap();
    assert_eq!(news(&mut sim), [Event::Linked(a), Event::LinkedTo(ball)]);
    sim.edit(0).destroy(b).unwrap();
    assert!(news(&mut sim).contains(&Event::LinkedTo(ball)));
    assert_eq!(parents(seen(&sim, ball)), ["/room"]);
}

#[test]
fn three_urls_reach_one_value() {
    let (mut sim, [ball, shelf]) = sharing(["/ball", "/room/shelf"]);
    sim.edit(0).link(shelf, "my toy", ball).unwrap();
    put(&mut sim, ball, 2.0);
    news(&mut sim);
    for path in ["ball".into(), ball.to_string(), "room/shelf/my%20toy".into()] {
        let text = format!("vop://interreality.org/sim/{path}/position");
        let url = Url::parse(&text).unwrap();
        assert_eq!(url.world(), sim.peer(1).ticket().name());
        let expected = Value::List(vec![2.0.into(), 0.0.into(), 0.0.into()]);
        assert_eq!(sim.world(1).value_at(&url.path()), Some(expected), "{text}");
    }
    assert_eq!(sim.world(1).value_at("/ball/colour"), None);
}

#[test]
fn concurrent_inserts_all_survive_in_one_order_with_room_between_them() {
    let mut sim = Sim::with_peers(1, 8);
    let root = EntityId::ROOT;
    for name in ["first", "last"] {
        sim.edit(0).link(root, name, root).unwrap();
    }
    converge(&mut sim);
    sim.network.loss = 0.2;
    for host in 0..8 {
        for index in 1..=5 {
            sim.edit(host).insert_link(root, index, &format!("{host}.{index}"), root).unwrap();
        }
    }
    converge(&mut sim);
    let late = sim.start();
    converge(&mut sim);
    let before: Vec<_> = names(sim.world(late).root()).into_iter().map(String::from).collect();
    assert_eq!((before.len(), &*before[0], &*before[41]), (42, "first", "last"));
    for host in 0..8 {
        let own = before.iter().filter(|name| name.starts_with(&format!("{host}.")));
        assert!(own.is_sorted(), "{before:?}");
    }
    (1..42).rev().for_each(|index| _ = sim.edit(late).insert_link(root, index, "-", root).unwrap());
    converge(&mut sim);
    assert_eq!(names(sim.world(0).root()).join(" "), before.join(" - "));
}

#[test]
fn paths_go_round_cycles_and_make_entities_beyond_links() {
    let (mut sim, [a, b]) = sharing(["/a", "/deep/b"]);
    sim.edit(0).link(a, "next", b).unwrap();
    sim.edit(1).link(b, "next", a).unwrap();
    converge(&mut sim);
    assert_eq!(seen(&sim, a).find(&"next/".repeat(1_001)).map(Entity::id), Some(b));
    assert_eq!(seen(&sim, a).find("next/..").unwrap().path(), "/deep");
    let made = sim.edit(1).ensure_path("/a/next/c").unwrap();
    assert_eq!(seen(&sim, made).path(), "/deep/b/c");
    sim.edit(1).destroy(a).unwrap();
    assert_eq!(paths(&sim, 1), ["/deep", "/deep/b", "/deep/b/c"]);
}

#[test]
fn a_link_that_cannot_be_followed_says_why_and_harms_no_other() {
    let (mut sim, [hub, dead, cell, away]) = sharing(["/hub", "/dead", "/cell", "/cell/away"]);
    let url = Url::parse("vop://far.example/moon/base").unwrap();
    let mut editor = sim.edit(0);
    editor.set_group(cell, "cell", None).unwrap();
    for (name, target) in [("dead", dead.into()), ("away", away.into()), ("far", Target::Url(url))]
    {
        editor.link(hub, name, target).unwrap();
    }
    editor.link(away, "back", hub).unwrap();
    editor.destroy(dead).unwrap();
    assert_eq!(editor.link(hub, "again", dead), Err(Error::NoSuchEntity));
    assert_eq!(editor.link(hub, "lost", EntityId::LOST_AND_FOUND), Err(Error::BuiltIn));
    assert_eq!(editor.ensure_path("/hub/dead/x"), Err(Error::NoSuchEntity));
    converge(&mut sim);

    let partial = start_in(&mut sim, &[]);
    let entity = sim.world(partial).entity(hub).unwrap();
    let states = [LinkState::Destroyed, LinkState::Unseen, LinkState::Remote];
    assert!(entity.links().map(Link::state).eq(states));
    assert_eq!(entity.resolve("dead").err(), Some(PathError::Destroyed("dead")));
    assert_eq!(entity.resolve("away/x").err(), Some(PathError::Unseen("away")));
    assert_eq!(entity.resolve("far/a/b").err(), Some(PathError::Remote { url, rest: "a/b" }));
    assert_eq!(parents(entity), ["/"]);

    events(&mut sim, partial);
    for (joined, expected) in [(true, &["/", "/cell/away"][..]), (false, &["/"])] {
        let (peer, group) = (sim.call(partial).0, GroupId::named("cell"));
        if joined {
            peer.join_group(group)
        } else {
            peer.leave_group(group)
        }
        sim.run_for(secs(5));
        let told = events(&mut sim, partial);
        assert!(told.contains(&Event::Linked(hub)) && told.contains(&Event::LinkedTo(hub)));
        assert_eq!(parents(sim.world(partial).entity(hub).unwrap()), expected);
        assert_eq!(sim.world(partial).find("/hub/away").is_some(), joined);
    }
}

#[test]
fn each_aspect_comes_from_its_own_leader_and_the_written_pose_stays() {
    let (mut sim, [ball, gps, head, knob]) = sharing(["/room/ball", "/gps", "/head", "/knob"]);
    let turn = Quat::from_rotation_y(1.0);
    for (id, x) in [(ball, 1.0), (gps, 2.0), (head, 3.0)] {
        put(&mut sim, id, x);
    }
    let mut editor = sim.edit(0);
    editor.set_rotation(head, turn).unwrap();
    editor.set_scale(knob, Vec3::splat(4.0)).unwrap();
    for (aspect, leader) in Aspect::ALL.into_iter().zip([gps, head, knob]) {
        editor.link(ball, aspect.name(), leader).unwrap();
    }
    editor.link(ball, "position", head).unwrap();
    news(&mut sim);
    let linked = seen(&sim, ball).linked_transform();
    assert_eq!((x_of(&sim, ball), linked.pose.rotation, linked.scale.y), (2.0, turn, 4.0));
    assert_eq!(seen(&sim, ball).position().x, 1.0);

    for x in [5.0, 6.0] {
        put(&mut sim, gps, x);
        assert_eq!(news(&mut sim), [Event::Posed(gps), Event::Posed(ball)]);
        assert_eq!(x_of(&sim, ball), x);
    }
    sim.edit(0).occlude(head).unwrap();
    assert_eq!(news(&mut sim), [Event::Posed(head), Event::Posed(ball)]);
    assert!(!seen(&sim, ball).is_pose_valid());
    sim.edit(0).destroy(gps).unwrap();
    assert!(news(&mut sim).contains(&Event::Posed(ball)));
    assert_eq!(x_of(&sim, ball), 1.0);
    sim.edit(0).set_link(ball, "position", head).unwrap();
    news(&mut sim);
    assert_eq!((x_of(&sim, ball), seen(&sim, ball).links().count()), (3.0, 3));
}

#[test]
fn chains_are_bounded_and_cycles_keep_their_own_poses() {
    let (mut sim, []) = sharing([]);
    let chain: Vec<_> = (0..20).map(|_| sim.edit(0).create(EntityId::ROOT, "e").unwrap()).collect();
    chain.iter().zip(0..).for_each(|(&id, x)| put(&mut sim, id, f64::from(x)));
    chain.windows(2).for_each(|pair| _ = sim.edit(0).link(pair[1], "position", pair[0]).unwrap());
    news(&mut sim);
    put(&mut sim, chain[0], -1.0);
    let told = news(&mut sim);
    for (hops, &id) in chain.iter().enumerate() {
        let follows = hops <= Aspect::MAX_CHAIN;
        assert_eq!(x_of(&sim, id), if follows { -1.0 } else { hops as f64 });
        assert!(!follows || told.contains(&Event::Posed(id)));
    }

    sim.edit(0).link(chain[0], "position", chain[2]).unwrap();
    sim.edit(0).link(chain[1], "orientation", chain[1]).unwrap();
    assert!(news(&mut sim).contains(&Event::Posed(chain[16])));
    assert_eq!([0, 1, 2, 16].map(|at| x_of(&sim, chain[at])), [-1.0, 1.0, 2.0, 16.0]);
}

#[test]
fn a_follower_is_predicted_and_aged_as_its_tracker_is() {
    let (mut sim, [hat, wand]) = sharing(["/hat", "/wand"]);
    let board = sim.start_tracker(Clock::default());
    let handle = sim.tracker(board).0.entity("/head").unwrap();
    sim.run_for(secs(2));
    let head = sim.world(0).find("/head").unwrap().id();
    sim.edit(0).link(hat, "position", head).unwrap();
    let (tracker, now) = sim.tracker(board);
    tracker.set_pose(now, handle, Pose::new(DVec3::X, Quat::IDENTITY)).unwrap();
    sim.run_for(secs(1));
    put(&mut sim, hat, 9.0);
    news(&mut sim);
    let locate =
        |sim: &Sim, id| seen(sim, id).locate(sim.peer(1).world_time().unwrap(), Frame::World);
    assert_eq!((x_of(&sim, hat), locate(&sim, hat)), (1.0, locate(&sim, head)));

    sim.edit(0).set_link(hat, "position", wand).unwrap();
    sim.edit(0).set_tolerance(wand, Tolerance::new(0.01, 1.0)).unwrap();
    for step in 0..50 {
        put(&mut sim, wand, f64::from(step) / 100.0);
        sim.run_for(ms(10));
    }
    assert!(locate(&sim, hat).unwrap().predicted);
    assert_eq!(locate(&sim, hat), locate(&sim, wand));
}

#[test]
fn a_trackers_path_runs_through_a_link() {
    let (mut sim, [rig]) = sharing(["/lab/rig"]);
    sim.edit(0).link(EntityId::ROOT, "rig", rig).unwrap();
    news(&mut sim);
    let board = sim.start_tracker(Clock::default());
    sim.tracker(board).0.entity("/rig/head").unwrap();
    sim.run_for(secs(2));
    assert_eq!(paths(&sim, 1), ["/lab", "/lab/rig", "/lab/rig/head"]);
}

#[test]
fn a_followers_own_samples_are_reckoned_against_its_own_pose() {
    let (mut sim, [ball, wand]) = sharing(["/ball", "/wand"]);
    for (id, x) in [(ball, 0.0), (wand, 1.0)] {
        put(&mut sim, id, x);
    }
    sim.edit(0).link(ball, "position", wand).unwrap();
    sim.edit(0).set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
    put(&mut sim, ball, 1.0);
    assert_eq!(sim.world(0).entity(ball).unwrap().position().x, 1.0);
}

#[test]
fn an_aura_sees_a_group_where_its_links_put_it() {
    let (mut sim, [ship, gps, _]) = sharing(["/ship", "/gps", "/ship/cargo"]);
    sim.edit(0).set_group(ship, "ship", Some(Bounds::new(-DVec3::ONE, DVec3::ONE))).unwrap();
    sim.edit(0).link(ship, "position", gps).unwrap();
    let shore = start_in(&mut sim, &[]);
    sim.call(shore).0.set_aura(Some(Aura::new(DVec3::X * 100.0, 5.0).unwrap()));
    let sees_cargo = |sim: &mut Sim| {
        sim.run_for(secs(3));
        sim.world(shore).find("/ship/cargo").is_some()
    };
    assert!(!sees_cargo(&mut sim));
    put(&mut sim, gps, 100.0);
    assert!(sees_cargo(&mut sim));
    sim.edit(0).destroy(gps).unwrap();
    assert!(!sees_cargo(&mut sim));
}

#[test]
fn links_count_against_the_budget_and_replacing_one_costs_nothing() {
    let mut sim = Sim::new(1);
    sim.config.memory_budget = 4 << 20;
    sim.populate(1);
    let mut editor = sim.edit(0);
    let [hub, a, b] = ["hub", "a", "b"].map(|name| editor.ensure_path(name).unwrap());
    editor.link(hub, "position", a).unwrap();
    let refusal = (0..100_000).find_map(|_| editor.link(hub, "", a).err());
    assert_eq!(refusal, Some(Error::OverBudget));
    let full = sim.peer(0).memory();
    (0..1_000).for_each(|n| _ = sim.edit(0).set_link(hub, "position", [a, b][n % 2]).unwrap());
    assert_eq!(sim.peer(0).memory(), full);
    sim.edit(0).destroy(hub).unwrap();
    assert!(sim.peer(0).memory() < full / 10);
}

#[test]
fn an_aura_comes_to_rest_though_a_group_is_near_only_while_it_is_out_of_view() {
    let mut sim = Sim::with_peers(13, 2);
    let mut editor = sim.edit(0);
    let ship = editor.ensure_path("/ship").unwrap();
    editor.set_group(ship, "ship", Some(Bounds::new(DVec3::ZERO, DVec3::ONE))).unwrap();
    let dock = editor.ensure_path("/dock").unwrap();
    editor.set_group(dock, "ship", None).unwrap();
    let beacon = editor.create(dock, "beacon").unwrap();
    editor.set_position(beacon, DVec3::X * 100.0).unwrap();
    editor.link(ship, "position", beacon).unwrap();
    let is_joined = |sim: &mut Sim| sim.world(1).is_joined(GroupId::named("ship"));

    sim.call(1).0.set_aura(Aura::new(DVec3::ZERO, 5.0).ok());
    sim.run_for(secs(5));
    assert_eq!(sim.run_until((ms(5), secs(10)), |sim| !is_joined(sim)), None);
    sim.call(1).0.set_aura(Aura::new(DVec3::X * -50.0, 5.0).ok());
    sim.run_for(secs(1));
    assert!(!is_joined(&mut sim));
}
