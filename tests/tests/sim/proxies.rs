mod admission;
mod trackers;

use dive_core::proxy::{Admission, Proxy, ProxyConfig, Remote, Route, Side};
use dive_core::wire::{Cookie, Frame, Page, Refusal, Role, Signal, Topic, WorldTag};
use dive_core::{
    DropReason, Duration, EntityHandle, Incarnation, Instant, MAX_DATAGRAM, MasterToken,
    ProxyStatus, Seed,
};
use dive_tests::sim::{Bottleneck, address};

use super::*;

const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);

pub(super) fn world(seed: u64) -> Sim {
    let mut sim = Sim::new(seed);
    sim.config.ticket = sim.config.ticket.clone().with_token_of(MASTER);
    sim
}

fn settings(links: &[Host]) -> ProxyConfig {
    let mut admission = Admission::default();
    admission.add_master(MASTER);
    let mut config = ProxyConfig::new(admission);
    config.links = links.iter().map(|&host| address(host)).collect();
    config
}

pub(super) fn proxy(sim: &mut Sim, island: usize, links: &[Host]) -> Host {
    let host = sim.start_proxy(settings(links));
    sim.network.islands.insert(host, island);
    host
}

pub(super) fn islander(sim: &mut Sim, island: usize) -> Host {
    let host = sim.start();
    sim.network.islands.insert(host, island);
    host
}

pub(super) fn client(sim: &mut Sim, proxies: &[Host]) -> Host {
    let mut config = sim.config.clone();
    (config.proxies, config.multicast) = (proxies.iter().map(|&h| address(h)).collect(), false);
    let host = sim.start_with(config, Default::default());
    sim.network.islands.insert(host, 1_000 + host);
    host
}

fn duplicates(sim: &Sim) -> u64 {
    let hosts = sim.hosts().into_iter();
    hosts.map(|host| sim.peer(host).counters().dropped(DropReason::Duplicate)).sum()
}

/// Every peer writes at 20 Hz. Returns the longest that any went without news of another.
fn chatter(sim: &mut Sim, span: Duration) -> Duration {
    let (hosts, end) = (sim.hosts(), sim.now() + span);
    let pairs = hosts.iter().flat_map(|&a| hosts.iter().map(move |&b| (a, b)));
    let mut news: Vec<_> = pairs.map(|(a, b)| (a, b.to_string(), None, sim.now())).collect();
    let mut longest = Duration::ZERO;
    while sim.now() < end {
        let micros = sim.now().as_micros() as i64;
        hosts.iter().for_each(|&host| set(sim, host, &host.to_string(), micros));
        sim.run_for(ms(50));
        for (reader, key, value, since) in &mut news {
            longest = longest.max(sim.now() - *since);
            if std::mem::replace(value, get(sim, *reader, key)) != *value {
                *since = sim.now();
            }
        }
    }
    longest
}

/// The DIVE paper's Figure 8 in size, with the proxies in a ring: five islands, of which the last
/// has only its proxy, ten islanders and four clients.
fn ring(seed: u64) -> (Sim, Vec<Host>) {
    let mut sim = world(seed);
    let proxies: Vec<_> = (0..5).map(|n| proxy(&mut sim, n, &[(n + 1) % 5])).collect();
    for island in [0, 0, 0, 1, 1, 1, 2, 2, 3, 3] {
        islander(&mut sim, island);
    }
    for via in [0, 1, 2, 3] {
        client(&mut sim, &[via]);
    }
    let islands = sim.network.islands.clone();
    let apart = move |a, b| islands.get(&a) != islands.get(&b);
    sim.network.latency = Box::new(move |a, b| if apart(a, b) { ms(10) } else { ms(1) / 10 });
    sim.network.loss = 0.05;
    sim.run_for(secs(8));
    (sim, proxies)
}

#[test]
fn a_ring_of_islands_converges_with_no_duplicates_and_outlives_a_proxy() {
    let mut longest = Duration::ZERO;
    for seed in 0..10 {
        let (mut sim, proxies) = ring(seed);
        grow(&mut sim, 5, 300);
        chatter(&mut sim, secs(2));
        let before = duplicates(&sim);
        assert!(chatter(&mut sim, secs(3)) < ms(500), "seed {seed}");
        assert_eq!(duplicates(&sim), before, "seed {seed}");

        sim.crash(proxies[4]);
        longest = longest.max(chatter(&mut sim, secs(4)));
        converge(&mut sim);
        let late = client(&mut sim, &[proxies[2]]);
        sim.settle(late);
        assert_eq!(sim.world(late).len(), 300, "seed {seed}");
    }
    println!("the longest interruption was {longest:?}");
    assert!(longest < secs(2));
}

#[test]
fn any_graph_of_proxies_becomes_a_tree() {
    for seed in 0..20 {
        let mut sim = world(seed);
        let count = 2 + seed as usize % 9;
        let hosts: Vec<_> = (0..count).collect();
        for n in 0..count {
            let links = [n.saturating_sub(1), sim.random.pick(&hosts), sim.random.pick(&hosts)];
            let island = sim.random.pick(&hosts);
            proxy(&mut sim, island, &links);
        }
        for round in 0..3 {
            sim.run_for(secs(3));
            let ends = hosts.iter().flat_map(|&host| sim.proxy(host).callers());
            assert_eq!(ends.filter(|end| end.is_open).count(), 2 * (count - 1), "{seed} {round}");
            let unlucky = sim.random.pick(&hosts);
            sim.restart_proxy(unlucky, settings(&[unlucky.saturating_sub(1)]));
        }
    }
}

#[test]
fn one_of_two_proxies_serves_an_island_and_the_other_takes_over() {
    for victim in [0, 1] {
        let mut sim = world(1);
        let far = [2, 3];
        for far in far {
            proxy(&mut sim, 0, &[far]);
        }
        // Only the island joins the two far ones, until one of its proxies dies.
        proxy(&mut sim, 1, &[]);
        proxy(&mut sim, 2, &[]);
        islander(&mut sim, 0);
        islander(&mut sim, 0);
        client(&mut sim, &[2, 3]);
        let other = islander(&mut sim, 2);
        sim.run_for(secs(6));
        let before = duplicates(&sim);
        assert!(chatter(&mut sim, secs(2)) < ms(200));
        assert_eq!(duplicates(&sim), before);

        sim.crash(victim);
        sim.crash(far[victim]);
        if victim == 1 {
            sim.crash(other);
        }
        assert!(chatter(&mut sim, secs(4)) < secs(2));
    }
}

#[test]
fn proxies_that_cannot_link_both_serve_their_island() {
    let mut sim = world(16);
    let admission = Admission::line_for(&sim.config.ticket).unwrap();
    for _ in 0..2 {
        let host = sim.start_proxy(ProxyConfig::new(admission.parse().unwrap()));
        sim.network.islands.insert(host, 0);
    }
    islander(&mut sim, 0);
    sim.run_for(secs(3));
    for via in [0, 1] {
        let joiner = client(&mut sim, &[via]);
        sim.settle(joiner);
        assert_eq!(sim.peer(joiner).status(), dive_core::Status::CaughtUp);
    }
    chatter(&mut sim, secs(1));
    let before = duplicates(&sim);
    assert!(chatter(&mut sim, secs(2)) < ms(200));
    assert_eq!(duplicates(&sim), before);
}

#[test]
fn an_island_turns_to_a_restarted_proxy_well_within_a_second() {
    for seed in 0..10 {
        let mut sim = world(seed);
        let old = proxy(&mut sim, 0, &[]);
        let member = islander(&mut sim, 0);
        sim.run_for(secs(2) + ms(20) * seed);
        sim.crash(old);
        let new = proxy(&mut sim, 0, &[]);
        let serves = |sim: &mut Sim| sim.proxy(new).callers().any(|caller| caller.groups > 0);
        assert!(sim.run_until((ms(10), ms(750)), serves).is_some(), "seed {seed}");
        assert!(sim.peer(member).proxy().is_some());
    }
}

#[test]
fn a_client_survives_a_new_address_and_a_new_proxy() {
    let mut sim = world(2);
    let hub = proxy(&mut sim, 0, &[]);
    let mover = client(&mut sim, &[hub]);
    islander(&mut sim, 0);
    sim.run_for(secs(5));
    for _ in 0..3 {
        sim.readdress(mover);
        assert!(chatter(&mut sim, secs(2)) < ms(500));
        sim.restart_proxy(hub, settings(&[]));
        assert!(chatter(&mut sim, secs(2)) < secs(1));
    }
    sim.run_for(secs(7));
    assert_eq!(sim.proxy(hub).callers().count(), 2);
}

#[test]
fn a_group_goes_only_where_it_is_wanted() {
    let mut sim = world(3);
    for island in 0..3 {
        proxy(&mut sim, island, &[0][..island.min(1)]);
    }
    sim.config.all_groups = false;
    let [writer, member, outsider] = [0, 1, 2].map(|island| islander(&mut sim, island));
    sim.run_for(secs(5));
    let room = sim.edit(writer).ensure_path("/room").unwrap();
    sim.edit(writer).set_group(room, "room", None).unwrap();
    sim.run_for(secs(2));
    let ball = sim.edit(writer).create(room, "ball").unwrap();
    sim.call(member).0.join_group(GroupId::named("room"));
    sim.run_for(secs(2));

    let received = |sim: &Sim| [1, 2].map(|proxy| sim.proxy(proxy).counters().received.datagrams);
    let play = |sim: &mut Sim| {
        let before = received(sim);
        for n in 0..1_000 {
            sim.edit(writer).set_position(ball, DVec3::splat(n.into())).unwrap();
            sim.run_for(ms(1));
        }
        [0, 1].map(|n| received(sim)[n] - before[n])
    };
    let [wanted, unwanted] = play(&mut sim);
    assert!(wanted > 1_000 && unwanted < 40, "{wanted} {unwanted}");
    assert_eq!(sim.world(member).entity(ball).unwrap().position().x, 999.0);
    assert_eq!(sim.peer(outsider).counters().dropped(DropReason::NotJoined), 0);

    sim.call(member).0.leave_group(GroupId::named("room"));
    sim.run_for(secs(5));
    assert!(play(&mut sim).iter().all(|&count| count < 40));
}

#[test]
fn two_thousand_groups_are_wished_for_across_lossy_links() {
    let mut sim = world(4);
    let (near, far) = (proxy(&mut sim, 0, &[]), proxy(&mut sim, 1, &[0]));
    sim.network.loss = 0.1;
    let host = client(&mut sim, &[near]);
    (0..2_000).for_each(|n| sim.call(host).0.join_group(GroupId::named(&n.to_string())));
    let has_all = |sim: &mut Sim| sim.proxy(far).callers().any(|link| link.groups == 2_001);
    assert!(sim.run_until((ms(100), secs(5)), has_all).is_some());
    sim.crash(host);
    sim.run_for(secs(10));
    assert!(sim.proxy(far).callers().all(|link| link.groups == 0));
}

#[test]
fn peers_and_links_follow_a_proxy_to_another_address() {
    let mut sim = world(9);
    let old = proxy(&mut sim, 0, &[]);
    let mover = client(&mut sim, &[old]);
    client(&mut sim, &[old]);
    sim.run_for(secs(3));
    sim.crash(old);
    let new = proxy(&mut sim, 0, &[]);
    let linked = proxy(&mut sim, 1, &[old]);
    sim.call(mover).0.set_proxies(&[address(new)]);
    sim.call(mover + 1).0.set_proxies(&[address(old), address(linked)]);
    sim.call_proxy(linked).set_links(&[address(new)]).unwrap();
    assert!(chatter(&mut sim, secs(3)) < secs(2));
    assert_eq!(sim.peer(mover).proxy_status(address(old)), None);
    assert_eq!(sim.proxy(linked).link_status(address(old)), None);
}

#[test]
fn one_proxy_serves_a_thousand_peers() {
    let mut sim = world(10);
    let hub = proxy(&mut sim, 0, &[]);
    let first = client(&mut sim, &[hub]);
    sim.settle(first);
    (1..1_000).for_each(|_| _ = client(&mut sim, &[hub]));
    sim.hosts().into_iter().for_each(|host| sim.settle(host));
    set(&mut sim, first + 500, "news", 1);
    sim.run_for(ms(10));
    assert!(sim.hosts().into_iter().all(|host| get(&sim, host, "news") == Some(1.into())));
    assert_eq!(sim.proxy(hub).callers().count(), 1_000);
}

#[test]
fn a_ticket_s_proxy_makes_up_for_multicast_and_adds_no_duplicates() {
    let mut sim = world(7);
    let hub = proxy(&mut sim, 1, &[]);
    sim.config.proxies = vec![address(hub)];
    let [a, b] = [(); 2].map(|()| islander(&mut sim, 0));
    islander(&mut sim, 1);
    sim.config.proxies.clear();
    islander(&mut sim, 1);
    sim.run_for(secs(5));
    chatter(&mut sim, secs(1));
    let before = duplicates(&sim);
    assert!(chatter(&mut sim, secs(2)) < ms(200));
    assert_eq!(duplicates(&sim), before);

    sim.network.blocked.insert((a, b));
    assert!(chatter(&mut sim, secs(3)) < ms(1_100));
    converge(&mut sim);
}

#[test]
fn a_client_that_cannot_keep_up_holds_back_no_other() {
    let mut sim = world(8);
    let mut config = settings(&[]);
    config.client_rate = 200_000;
    let hub = sim.start_proxy(config);
    sim.config.all_groups = false;
    let (writer, reader) = (sim.start(), sim.start());
    let [swamped, light] = [(); 2].map(|()| client(&mut sim, &[hub]));
    sim.run_for(secs(5));
    let busy = sim.edit(writer).ensure_path("/busy").unwrap();
    sim.edit(writer).set_group(busy, "busy", None).unwrap();
    [reader, swamped].iter().for_each(|&host| sim.call(host).0.join_group(GroupId::named("busy")));
    sim.run_for(secs(2));
    let ids: Vec<_> = (0..500).map(|_| sim.edit(writer).create(busy, "n").unwrap()).collect();
    for frame in 0..300 {
        let pose = Pose::new(DVec3::splat(frame.into()), Quat::IDENTITY);
        sim.edit(writer).set_poses(ids.iter().map(|&id| (id, pose))).unwrap();
        set(&mut sim, writer, "frame", frame);
        sim.run_for(ms(10));
        assert!(frame < 20 || get(&sim, light, "frame") == Some(frame.into()));
    }
    assert!(sim.proxy(hub).counters().dropped(DropReason::OverQuota) > 0);
    let at_rest = |sim: &mut Sim| {
        ids.iter().all(|&id| sim.world(swamped).entity(id).is_some_and(|e| e.position().x == 299.0))
    };
    assert!(sim.run_until((ms(100), secs(20)), at_rest).is_some());
}

/// The longest that a frame waited on a slow path from `hub`, while a large value crossed it. The
/// path slows all that `hub` sends, so the writer is on another island.
fn send_through_a_slow_path(mut sim: Sim, hub: Host, reader: Host) -> Duration {
    let [writer, _quickest] = [(); 2].map(|()| islander(&mut sim, 0));
    sim.run_for(secs(5));
    let (senders, bytes_per_second, buffer) = ([hub].into(), 250_000, secs(6));
    let path = Bottleneck { senders, bytes_per_second, buffer, ..Default::default() };
    sim.network.bottlenecks.push(path);
    let value = Vec::from_iter((0..4_000_000).map(|_| (sim.random.fraction() * 256.0) as u8));
    set(&mut sim, writer, "large", value);
    let took = sim.run_until((ms(500), secs(120)), |sim| get(sim, reader, "large").is_some());
    let passed = &sim.network.bottlenecks[0].passed;
    let longest = passed.iter().map(|frame| frame.1).max().unwrap();
    let bytes: usize = passed.iter().map(|frame| frame.2).sum();
    println!("it took {took:?} and {bytes} bytes, which queued for {longest:?} at most");
    assert!(took.is_some_and(|took| took < secs(40)));
    longest
}

#[test]
fn what_a_slow_path_cannot_carry_waits_in_the_proxy() {
    for (is_link, loss) in [(false, 0.0), (true, 0.0), (false, 0.05)] {
        let mut sim = world(11);
        sim.network.loss = loss;
        let near = proxy(&mut sim, 0, &[]);
        let hub = proxy(&mut sim, 1, &[near]);
        let last = if is_link { proxy(&mut sim, 2, &[hub]) } else { hub };
        let reader = client(&mut sim, &[last]);
        // Replies wait there too, and after a second the proxy would be taken for silent.
        assert!(send_through_a_slow_path(sim, hub, reader) < ms(600));
    }
}

#[test]
fn a_long_fast_path_carries_all_that_is_written() {
    let mut sim = world(12);
    let hub = proxy(&mut sim, 0, &[]);
    let (writer, _quickest) = (islander(&mut sim, 0), islander(&mut sim, 0));
    let reader = client(&mut sim, &[hub]);
    sim.network.latency =
        Box::new(move |a, b| if [a, b].contains(&reader) { ms(50) } else { ms(1) / 10 });
    sim.run_for(secs(5));
    let ids = grow(&mut sim, writer, 2_000);
    let lost = |sim: &Sim| sim.proxy(hub).counters().dropped(DropReason::OverQuota);
    let mut at_first = 0;
    for frame in 0..300 {
        let pose = Pose::new(DVec3::splat(frame.into()), Quat::IDENTITY);
        sim.edit(writer).set_poses(ids.iter().map(|&id| (id, pose))).unwrap();
        sim.run_for(ms(10));
        at_first = if frame < 150 { lost(&sim) } else { at_first };
    }
    assert_eq!(lost(&sim), at_first);
    assert!(ids.iter().all(|&id| sim.world(reader).entity(id).unwrap().position().x > 290.0));
}

#[test]
fn a_client_that_has_left_or_died_is_not_sent_the_world() {
    let mut sim = world(13);
    let hub = proxy(&mut sim, 0, &[]);
    let [writer, leaver, victim] = [(); 3].map(|()| client(&mut sim, &[hub]));
    sim.run_for(secs(5));
    let (peer, now) = sim.call(leaver);
    peer.begin_leave(now, secs(2));
    sim.run_for(ms(100));
    assert_eq!(sim.proxy(hub).callers().filter(|caller| caller.groups > 0).count(), 2);

    sim.crash(leaver);
    sim.crash(victim);
    let before = sim.proxy(hub).counters().sent.bytes;
    for n in 0..1_000 {
        set(&mut sim, writer, "news", vec![n as u8; 500]);
        sim.run_for(ms(4));
    }
    assert!(sim.proxy(hub).counters().sent.bytes - before < 80_000);
}

#[test]
fn a_joiner_waits_for_a_distant_proxy_to_admit_it() {
    for one_way in [ms(170), ms(350)] {
        let mut sim = world(14);
        let hub = proxy(&mut sim, 0, &[]);
        islander(&mut sim, 0);
        sim.run_for(secs(3));
        let joiner = client(&mut sim, &[hub]);
        sim.network.latency =
            Box::new(move |a, b| if [a, b].contains(&joiner) { one_way } else { ms(1) });
        sim.settle(joiner);
        assert_eq!(sim.peer(joiner).status(), dive_core::Status::CaughtUp);
    }
}

#[test]
fn grabs_and_messages_cross_proxies_and_outlast_one() {
    use dive_core::{Delivery, Error, Message};

    use super::mailboxes::{boot, collect, numbered};
    use super::messages::{deliver, methods, outcome, say, send};

    let mut sim = world(40);
    let (near, far) = (proxy(&mut sim, 0, &[]), proxy(&mut sim, 1, &[0]));
    let hosts = [islander(&mut sim, 0), client(&mut sim, &[far, near]), client(&mut sim, &[near])];
    sim.run_for(secs(8));
    let ball = sim.edit(hosts[0]).ensure_path("/ball").unwrap();
    sim.network.islands.insert(hosts[2] + 1, 7);
    let (board, hand) = boot(&mut sim, hosts[0], Some(near));
    sim.network.loss = 0.1;
    sim.edit(hosts[1]).own(ball).unwrap();
    sim.run_for(secs(1));
    assert_eq!(sim.edit(hosts[0]).destroy(ball), Err(Error::Held));

    sim.messenger(hosts[2]).set_listening(true);
    for round in 0..2 {
        let large = Message::new(ball, "kick").with("bytes", vec![7u8; 50_000]);
        assert_eq!(hosts.map(|host| deliver(&mut sim, host, &large)), [Delivery::Delivered; 3]);
        assert_eq!(methods(&mut sim, hosts[1]), ["kick"; 3]);
        let said = say(&mut sim, hosts[1], &Message::new(ball, "ouch"));
        assert_eq!(outcome(&mut sim, hosts[1], said), Delivery::Delivered);
        assert_eq!(methods(&mut sim, hosts[2]), ["ouch"]);
        if round == 0 {
            (0..5).for_each(|n| _ = send(&mut sim, hosts[2], &numbered(hand, n)));
            assert_eq!(collect(&mut sim, board, secs(3)), [0, 1, 2, 3, 4]);
            sim.crash(far);
        }
    }
}
