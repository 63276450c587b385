//! Light-weight groups, presence and congestion control on real multicast. These tests need root,
//! `ip`, `tc` and `nft`, and print their figures under `--nocapture`.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, iter, thread};

use dive_std::{
    Aura, Config, DVec3, DropReason, Editor, EntityId, Error, Event, Grid, GroupId, Host, Options,
    Pose, Value,
};
use dive_tests::lab::{LONG, Lab, Machine, Member, both_versions, eventually, ticket};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const MEMBERSHIP_LIMIT: &str = "/proc/sys/net/ipv4/igmp_max_memberships";

/// Keeps the other tests from disturbing this one's figures, and allows it the usual 1,024
/// descriptors for all its peers together.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let limit = Rlimit { current: Some(1024), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A member that joins every group.
fn member(machine: &Machine, options: &Options) -> Member {
    Member::join(machine, "lobby", options)
}

/// A member that joins only the groups that it asks for.
fn choosy(machine: &Machine, options: &Options) -> Member {
    let mut config = Config::new(ticket("lobby"));
    config.all_groups = false;
    Member::join_with(machine, config, options)
}

fn room(number: usize) -> GroupId {
    GroupId::named(&format!("room{number}"))
}

/// Makes `/room0/thing` and so on, each room with a group of its own.
fn furnish(owner: &Member, rooms: usize) {
    owner.with(move |host| {
        let mut editor = host.edit();
        for name in (0..rooms).map(|number| format!("room{number}")) {
            let id = editor.ensure(EntityId::ROOT, &name).unwrap();
            editor.set_group(id, &name, None).unwrap();
            editor.ensure(id, "thing").unwrap();
        }
        host.catch_up(LONG).unwrap();
    });
}

fn enter(visitor: &Member, rooms: impl Iterator<Item = usize> + Send + 'static) {
    visitor.with(|host| {
        rooms.for_each(|number| host.join_group(room(number)));
        host.catch_up(LONG).unwrap();
    });
}

/// Moves the thing in each of the first `rooms` rooms to `x`.
fn shift_things(owner: &Member, rooms: usize, x: f64) {
    owner.with(move |host| {
        let mut editor = host.edit();
        for number in 0..rooms {
            let id = editor.ensure_path(&format!("/room{number}/thing")).unwrap();
            editor.set_position(id, DVec3::X * x).unwrap();
        }
    });
}

fn things_at(reader: &Member, x: f64) -> usize {
    reader.with(move |host| {
        host.world().entities().filter(|e| e.name() == "thing" && e.position().x == x).count()
    })
}

/// The UDP sockets of a machine, in both IP versions.
fn sockets(machine: &Machine) -> usize {
    let rows = |table| fs::read_to_string(table).unwrap().lines().count() - 1;
    machine.run(|| rows("/proc/thread-self/net/udp") + rows("/proc/thread-self/net/udp6"))
}

/// The kernel's own count of the IPv4 datagrams that a machine's UDP sockets have read.
fn datagrams_read(machine: &Machine) -> u64 {
    let table = machine.run(|| fs::read_to_string("/proc/thread-self/net/snmp").unwrap());
    let values = table.lines().filter_map(|line| line.strip_prefix("Udp: ")).nth(1).unwrap();
    values.split(' ').next().unwrap().parse().unwrap()
}

/// Calls `step` with each number below `steps`, one every `period`, and polls in between.
fn pace(host: &mut Host, steps: u32, period: Duration, mut step: impl FnMut(&mut Editor<'_>, u32)) {
    let began = Instant::now();
    for number in 0..steps {
        step(&mut host.edit(), number);
        let rest = (period * (number + 1)).saturating_sub(began.elapsed());
        host.run_until(rest, |_| false).unwrap();
    }
}

#[test]
fn a_hundred_machines_converge_under_loss() {
    const PEERS: usize = 100;
    const ROOMS: usize = 5;
    let _turn = alone();
    let (lab, options) = (Lab::with_loss(5), Options::default());
    let machines = lab.crowd(PEERS);
    let first = member(&machines[0], &options);
    furnish(&first, ROOMS);
    let began = Instant::now();
    let rest: Vec<_> = thread::scope(|scope| {
        let join = |machine| scope.spawn(move || member(machine, &Options::default()));
        let joining: Vec<_> = machines[1..].iter().map(join).collect();
        joining.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    println!("{} peers joining at once: {:.2?}", rest.len(), began.elapsed());
    let peers: Vec<_> = iter::once(first).chain(rest).collect();

    // In each room, every peer makes an entity and contends for the one thing.
    let write = |(me, peer): (usize, &Member)| {
        peer.begin(move |host| {
            pace(host, ROOMS as u32, Duration::from_millis(200), |editor, step| {
                let path = format!("/room{}", (me + step as usize) % ROOMS);
                let room = editor.ensure_path(&path).unwrap();
                for id in [editor.create(room, &format!("p{me}")), editor.ensure(room, "thing")] {
                    editor.set_position(id.unwrap(), DVec3::splat(me as f64)).unwrap();
                }
            });
        })
    };
    let writing: Vec<_> = peers.iter().enumerate().map(write).collect();
    writing.into_iter().for_each(|done| done.recv().unwrap());
    eventually("100 peers agreeing", || {
        let contents = peers[0].contents();
        contents.len() == 1 + ROOMS * (2 + PEERS) && peers.iter().all(|p| p.contents() == contents)
    });
    let lost: Vec<_> = machines.iter().map(Machine::lost).collect();
    println!("datagrams lost: {}", lost.iter().sum::<u64>());
    assert!(!lost.contains(&0));
}

/// One peer joins all of another's rooms, and then hears a live write in each.
fn join_many(rooms: usize, options: &Options) {
    let lab = Lab::new();
    let (there, here) = (lab.machine(), lab.machine());
    assert_eq!(here.run(|| fs::read_to_string(MEMBERSHIP_LIMIT)).unwrap(), "20\n");
    let owner = member(&there, options);
    furnish(&owner, rooms);
    let visitor = choosy(&here, options);
    assert_eq!(things_at(&visitor, 0.0), 0);

    let began = Instant::now();
    enter(&visitor, 0..rooms);
    let (took, open) = (began.elapsed(), sockets(&here));
    println!("{rooms} groups joined in {took:.2?}, on {open} sockets");
    assert_eq!(things_at(&visitor, 0.0), rooms);
    assert!(open <= rooms / 20 + 2);
    shift_things(&owner, rooms, 1.0);
    eventually("a write in every group", || things_at(&visitor, 1.0) == rooms);
    let counters = visitor.with(|host| host.socket_counters());
    assert_eq!((counters.unjoined, counters.strays), (0, 0));
}

#[test]
fn a_peer_joins_a_thousand_groups() {
    let _turn = alone();
    both_versions(|options| join_many(1_000, &options));
}

#[test]
fn a_peer_joins_ten_thousand_groups() {
    let _turn = alone();
    join_many(10_000, &Options::default());
}

#[test]
fn freed_places_are_used_again_and_empty_sockets_close() {
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let (owner, here) = (member(&lab.machine(), &options), lab.machine());
    furnish(&owner, 150);
    let visitor = choosy(&here, &options);
    let leave = |rooms: Vec<usize>| {
        visitor.with(|host| rooms.into_iter().for_each(|number| host.leave_group(room(number))));
    };
    let memberships = || here.ip("-4 maddress show dev eth0").matches("239.25").count();
    enter(&visitor, 0..100);
    let open = sockets(&here);
    leave((0..100).step_by(2).collect());
    eventually("half of the groups being left", || memberships() <= 51);
    enter(&visitor, 100..150);
    assert!(sockets(&here) <= open);
    shift_things(&owner, 150, 1.0);
    eventually("a write in every group", || things_at(&visitor, 1.0) == 100);
    leave((0..150).collect());
    eventually("the sockets closing", || (sockets(&here), memberships()) == (2, 1));
}

#[test]
fn groups_are_joined_again_when_the_interface_returns() {
    let _turn = alone();
    both_versions(|mut options| {
        options.interface = "eth0".parse().unwrap();
        let lab = Lab::new();
        let (owner, flaky) = (member(&lab.machine(), &options), lab.machine());
        furnish(&owner, 100);
        let visitor = choosy(&flaky, &options);
        enter(&visitor, 0..50);
        flaky.ip("link delete eth0");
        visitor.with(|host| (50..100).for_each(|number| host.join_group(room(number))));
        eventually("noticing the loss", || visitor.interface().is_none());
        lab.connect(&flaky, "eth0");
        eventually("catching up", || things_at(&visitor, 0.0) == 100);
        shift_things(&owner, 100, 1.0);
        eventually("a write in every group", || things_at(&visitor, 1.0) == 100);
    });
}

#[test]
fn a_refused_membership_is_reported_once_and_asked_for_again() {
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let owner = member(&lab.machine(), &options);
    furnish(&owner, 1);
    let visitor = choosy(&lab.machine(), &options);
    visitor.with(|host| {
        fs::write(MEMBERSHIP_LIMIT, "0").unwrap();
        host.join_group(room(0));
        let error = host.run_until(LONG, |_| false).unwrap_err();
        assert!(matches!(error, Error::Memberships { unjoined: 1, .. }), "{error}");
        host.run_until(Duration::from_millis(600), |_| false).unwrap();
        assert_eq!(host.socket_counters().unjoined, 1);
        fs::write(MEMBERSHIP_LIMIT, "20").unwrap();
    });
    eventually("joining", || visitor.with(|host| host.socket_counters().unjoined) == 0);
    shift_things(&owner, 1, 1.0);
    eventually("a write", || things_at(&visitor, 1.0) == 1);
}

#[test]
fn a_peer_outside_a_busy_group_is_spared_its_datagrams() {
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let writer = member(&lab.machine(), &options);
    furnish(&writer, 2);
    let machines = [lab.machine(), lab.machine()];
    let readers = [0, 1].map(|number| {
        let reader = choosy(&machines[number], &options);
        enter(&reader, number..=number);
        reader
    });
    let before = machines.each_ref().map(datagrams_read);
    writer.with(|host| {
        let id = host.edit().ensure_path("/room0/thing").unwrap();
        pace(host, 600, Duration::from_millis(5), |editor, step| {
            editor.set_position(id, DVec3::X * f64::from(step)).unwrap();
        });
    });
    eventually("the last write", || things_at(&readers[0], 599.0) == 1);
    let [inside, outside] = [0, 1].map(|n| datagrams_read(&machines[n]) - before[n]);
    println!("datagrams read: {inside} by a member, {outside} by an outsider");
    assert!(outside * 20 < inside);
    assert_eq!(readers[1].with(|host| host.counters().dropped(DropReason::NotJoined)), 0);
}

/// Walks an avatar over four cells, in sight of a watcher that must never lose it.
fn watch_a_walk(cells_exist: bool) {
    const STEPS: u32 = 160;
    let at =
        |step| Pose { position: DVec3::new(f64::from(step) / 4.0, 0.0, 5.0), ..Pose::IDENTITY };
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let [walker, watcher] = [(); 2].map(|()| choosy(&lab.machine(), &options));
    let (grid, avatar) = walker.with(move |host| {
        let mut editor = host.edit();
        let grid = Grid::new(editor.ensure_path("/ground").unwrap(), 10.0).unwrap();
        for step in (0..STEPS).filter(|_| cells_exist) {
            grid.cell(&mut editor, at(step).position).unwrap();
        }
        let cell = grid.cell(&mut editor, at(0).position).unwrap();
        (grid, editor.create_ephemeral(cell, "avatar").unwrap())
    });
    watcher.with(|host| host.set_aura(Some(Aura::new(DVec3::X * 20.0, 30.0).unwrap())));
    eventually("seeing it", || watcher.with(move |host| host.world().entity(avatar).is_some()));

    let watching = watcher.begin(move |host| {
        while host.next_event().is_some() {}
        let (began, mut x, mut longest_stride, mut handovers) = (Instant::now(), 0.0, 0.0f64, 0);
        while x < at(STEPS - 1).position.x {
            assert!(began.elapsed() < LONG, "the avatar stopped at {x}");
            host.poll(LONG).unwrap();
            for event in iter::from_fn(|| host.next_event()).filter(|event| event.id() == avatar) {
                assert!(matches!(event, Event::Posed(_) | Event::Moved(_)), "{event:?} at {x}");
                handovers += u32::from(event == Event::Moved(avatar));
            }
            let now = host.world().entity(avatar).expect("a gap").position().x;
            assert!(now >= x, "it went back from {x} to {now}");
            (longest_stride, x) = (longest_stride.max(now - x), now);
        }
        (handovers, longest_stride)
    });
    walker.with(move |host| {
        pace(host, STEPS, Duration::from_millis(20), |editor, step| {
            grid.place(editor, avatar, at(step)).unwrap();
        });
    });
    let (handovers, longest_stride) = watching.recv().unwrap();
    println!("{handovers} handovers; the longest stride seen was {longest_stride} m, of 0.25 m");
    assert!(handovers >= 3 && longest_stride <= 2.0);
}

#[test]
fn a_watcher_sees_an_avatar_cross_cells_without_a_gap() {
    watch_a_walk(true);
}

#[test]
fn a_watcher_sees_an_avatar_enter_new_cells_without_a_gap() {
    watch_a_walk(false);
}

#[test]
fn an_avatar_goes_at_a_leave_and_is_hidden_after_a_crash() {
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let watcher = member(&lab.machine(), &options);
    furnish(&watcher, 1);
    for (how, depart, farewell) in [
        ("a leave", Member::leave as fn(Member), Event::Removed as fn(EntityId) -> Event),
        ("a crash", drop, Event::Hidden),
    ] {
        let guest = member(&lab.machine(), &options);
        let avatar = guest.with(|host| {
            let room = host.edit().ensure_path("/room0").unwrap();
            host.edit().create_ephemeral(room, "avatar").unwrap()
        });
        eventually("seeing it", || watcher.sees("/room0/avatar"));
        watcher.with(|host| while host.next_event().is_some() {});
        depart(guest);
        eventually(&format!("its going after {how}"), || !watcher.sees("/room0/avatar"));
        assert_eq!(watcher.with(|host| host.next_event()), Some(farewell(avatar)));
    }
}

#[test]
fn a_sender_fills_a_slow_link_and_keeps_its_queue_short() {
    const LINK_BYTES_PER_SECOND: f64 = 125_000.0;
    let _turn = alone();
    let (lab, options) = (Lab::new(), Options::default());
    let (_reader, slow) = (member(&lab.machine(), &options), lab.machine());
    slow.tool("tc", "qdisc add dev eth0 root tbf rate 1mbit burst 3k limit 1m");
    let writer = member(&slow, &options);
    // 100 values of 250 bytes, 50 times a second, are ten times what the link carries.
    let writing = writer.begin(|host| {
        let ids: Vec<_> =
            (0..100).map(|_| host.edit().create(EntityId::ROOT, "e").unwrap()).collect();
        pace(host, 600, Duration::from_millis(20), |editor, step| {
            let value = Value::Bytes(vec![step as u8; 250]);
            ids.iter().for_each(|&id| editor.set_property(id, "data", &value).unwrap());
        });
    });
    // Every 50 ms: the time, the bytes sent so far, and the queue's length in milliseconds.
    let sample = |_| {
        thread::sleep(Duration::from_millis(50));
        let qdisc = slow.tool("tc", "-s -j qdisc show dev eth0");
        let qdisc: serde_json::Value = serde_json::from_str(&qdisc).unwrap();
        let [bytes, backlog] = ["bytes", "backlog"].map(|key| qdisc[0][key].as_f64().unwrap());
        (Instant::now(), bytes, 1000.0 * backlog / LINK_BYTES_PER_SECOND)
    };
    let samples: Vec<_> =
        (0..).map(sample).take_while(|_| writing.try_recv().is_err()).take(400).collect();
    let (start, steady) = samples.split_at(samples.len() / 3);
    let (first, last) = (steady[0], steady[steady.len() - 1]);
    let used = (last.1 - first.1) / (last.0 - first.0).as_secs_f64() / LINK_BYTES_PER_SECOND;
    let [peak, worst] = [start, steady].map(|part| part.iter().map(|s| s.2).fold(0.0, f64::max));
    let mean = steady.iter().map(|sample| sample.2).sum::<f64>() / steady.len() as f64;
    println!(
        "{:.1}% used; queue: mean {mean:.0} ms, worst {worst:.0} ms, {peak:.0} ms while starting",
        100.0 * used
    );
    assert!(used > 0.8 && worst < 100.0);
}
