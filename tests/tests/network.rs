//! Real multicast between network namespaces. These tests need root, `ip`, `tc` and `nft`.

use std::net::UdpSocket;
use std::time::Duration;

use dive_std::Channel;
use dive_std::{Cause, DVec3, DropReason, Error, Host, Options, Status, Value};
use dive_tests::lab::{LONG, Lab, Machine, Member, both_versions, eventually, ticket};

fn populate(writer: &Member, parent: &'static str, count: u32) {
    writer.with(move |host| {
        let mut editor = host.edit();
        let parent = editor.ensure_path(parent).unwrap();
        for n in 0..count {
            let id = editor.create(parent, &format!("e{n}")).unwrap();
            editor.set_position(id, DVec3::splat(n.into())).unwrap();
        }
    });
}

/// Writes a value of many full datagrams, and checks that `reader` holds it after a flush.
fn send_bulk(writer: &Member, reader: &Member) {
    let value = || Value::Bytes((0..2_000_000u32).map(|n| (n % 251) as u8).collect());
    let id = writer.with(move |host| {
        let id = host.edit().ensure_path("/bulk").unwrap();
        host.edit().set_property(id, "data", &value()).unwrap();
        host.flush(LONG).unwrap();
        id
    });
    let read = reader.with(move |host| host.world().entity(id)?.property("data"));
    assert!(read == Some(value()));
}

fn on(interface: &str) -> Options {
    let mut options = Options::default();
    options.interface = interface.parse().unwrap();
    options
}

fn over(ipv6: bool, mut options: Options) -> Options {
    options.ipv6 = ipv6;
    options
}

/// Two members of one world, of which the second has found the first.
fn pair(machines: [&Machine; 2], options: &Options) -> [Member; 2] {
    let pair = machines.map(|machine| Member::join(machine, "lobby", options));
    assert_eq!(pair[1].with(|host| host.status()), Status::CaughtUp);
    pair
}

/// Has each member make an entity that the other must then see.
#[track_caller]
fn exchange([a, b]: &[Member; 2], from_a: &'static str, from_b: &'static str) {
    a.make(from_a);
    b.make(from_b);
    eventually("an exchange", || b.sees(from_a) && a.sees(from_b));
}

#[test]
fn three_machines_converge_under_loss() {
    both_versions(|options| {
        let lab = Lab::with_loss(20);
        let machines = [lab.machine(), lab.machine(), lab.machine()];
        let [a, b] = pair([&machines[0], &machines[1]], &options);
        populate(&a, "/a", 3000);
        populate(&b, "/b", 3000);
        let late = Member::join(&machines[2], "lobby", &options);
        eventually("agreement", || {
            let contents = a.contents();
            contents.len() == 6003 && b.contents() == contents && late.contents() == contents
        });
        assert_eq!(late.with(|host| host.local_address().unwrap().is_ipv6()), options.ipv6);
        assert!(machines.iter().all(|machine| machine.lost() > 0));
    });
}

#[test]
fn batches_arrive_whole_on_the_same_machine_and_on_another() {
    both_versions(|options| {
        let lab = Lab::new();
        let (here, there) = (lab.machine(), lab.machine());
        for machine in [&here, &there] {
            let [writer, reader] = pair([&here, machine], &options);
            send_bulk(&writer, &reader);
            let (sent, sockets) = writer.with(|h| (h.counters().sent, h.socket_counters()));
            assert!(sockets.sends * 4 < sent.datagrams, "no offload: {sockets:?} {sent:?}");
            let heard = reader.with(|host| host.counters().clone());
            for reason in [DropReason::Foreign, DropReason::Unauthentic, DropReason::Own] {
                assert_eq!(heard.dropped(reason), 0, "{reason}");
            }
        }
    });
}

#[test]
fn a_full_send_buffer_loses_nothing() {
    let lab = Lab::new();
    let (slow, other) = (lab.machine(), lab.machine());
    slow.tool("tc", "qdisc add dev eth0 root tbf rate 20mbit burst 100k limit 20m");
    let [reader, writer] = pair([&other, &slow], &Options::default());
    send_bulk(&writer, &reader);
    let sockets = writer.with(|host| host.socket_counters());
    assert!(sockets.stalls > 0 && sockets.refused == 0, "{sockets:?}");
    eventually("every datagram arriving", || {
        reader.with(|host| host.counters().received) == writer.with(|host| host.counters().sent)
    });
}

#[test]
fn two_worlds_in_one_process_do_not_hear_each_other() {
    both_versions(|options| {
        let lab = Lab::new();
        let (here, there) = (lab.machine(), lab.machine());
        let [red, blue] = ["red", "blue"]
            .map(|world| [&here, &there].map(|machine| Member::join(machine, world, &options)));
        exchange(&red, "/red1", "/red2");
        exchange(&blue, "/blue1", "/blue2");
        for member in red.iter().chain(&blue) {
            assert_eq!(member.contents().len(), 3);
            assert_eq!(member.with(|host| host.counters().dropped(DropReason::OtherWorld)), 0);
            assert_eq!(member.with(|host| host.socket_counters().strays), 0);
        }
    });
}

#[test]
fn with_two_interfaces_the_default_route_wins_unless_another_is_asked_for() {
    both_versions(|options| {
        let (backstage, office, machine) = (Lab::new(), Lab::new(), Machine::isolated());
        let address = backstage.connect(&machine, "eth0");
        office.connect(&machine, "eth1");
        machine.ip("route add default dev eth1");
        machine.ip("address add fd77::1/64 dev eth1");
        machine.ip("-6 route add default dev eth1");

        let automatic = pair([&office.machine(), &machine], &options);
        assert_eq!(automatic[1].interface().unwrap(), "eth1");
        let choice = if options.ipv6 { "eth0".into() } else { address.to_string() };
        let asked = [
            Member::join(&backstage.machine(), "lobby", &options),
            Member::join(&machine, "lobby", &over(options.ipv6, on(&choice))),
        ];
        assert_eq!(asked[1].interface().unwrap(), "eth0");
        exchange(&automatic, "/office1", "/office2");
        exchange(&asked, "/backstage1", "/backstage2");
        assert!(!asked[1].sees("/office1") && !automatic[1].sees("/backstage1"));
    });
}

#[test]
fn peers_meet_on_loopback_and_move_to_a_network_when_it_appears() {
    let (lab, machine) = (Lab::new(), Machine::isolated());
    let local = pair([&machine, &machine], &Options::default());
    assert_eq!(local[0].interface().unwrap(), "lo");
    exchange(&local, "/one", "/two");
    send_bulk(&local[0], &local[1]);

    let remote = Member::join(&lab.machine(), "lobby", &Options::default());
    remote.make("/far");
    lab.connect(&machine, "eth0");
    eventually("a merge", || remote.sees("/one") && local.iter().all(|peer| peer.sees("/far")));
}

#[test]
fn a_peer_rejoins_when_its_interface_returns() {
    both_versions(|options| {
        let lab = Lab::new();
        let (steady, flaky) = (lab.machine(), lab.machine());
        let peers = pair([&steady, &flaky], &over(options.ipv6, on("eth0")));
        let outage = |command, [here, there]: [&'static str; 2], mend: &dyn Fn()| {
            flaky.ip(command);
            eventually("noticing the loss", || peers[1].interface().is_none());
            peers[0].make(there);
            peers[1].make(here);
            let flushed = peers[1].with(|host| host.flush(Duration::from_millis(100)));
            assert!(
                matches!(flushed, Err(Error::Unconfirmed(s)) if s.cause == Cause::InterfaceDown)
            );
            mend();
            eventually("its writes leaving", || peers[0].sees(here));
            eventually("missed writes arriving", || peers[1].sees(there));
        };
        outage("link set eth0 down", ["/a", "/b"], &|| drop(flaky.ip("link set eth0 up")));
        outage("link delete eth0", ["/c", "/d"], &|| _ = lab.connect(&flaky, "eth0"));
        assert_eq!(peers[1].with(|host| host.socket_counters().rejoins), 2);
    });
}

#[test]
fn a_peer_follows_a_change_of_address() {
    let lab = Lab::new();
    let (steady, roaming) = (lab.machine(), Machine::isolated());
    let old = lab.connect(&roaming, "eth0");
    let peers = pair([&steady, &roaming], &on("eth0"));
    let new = std::net::Ipv4Addr::from_bits(old.to_bits() + 100);
    roaming.ip(&format!("address delete {old}/24 dev eth0"));
    roaming.ip(&format!("address add {new}/24 dev eth0"));
    exchange(&peers, "/one", "/two");
    peers[1].with(|host| host.flush(LONG)).unwrap();
    assert_eq!(peers[1].with(|host| host.local_address().unwrap().ip()), new);
}

#[test]
fn multicast_stays_on_the_link_unless_asked() {
    let (defaults, mut routed) = (Options::default(), Options::default());
    routed.hops = 4;
    for (options, expected) in [
        (defaults.clone(), "ip daddr 239.255.0.0/18 ip ttl 1"),
        (routed.clone(), "ip daddr 239.255.0.0/18 ip ttl 4"),
        (over(true, defaults.clone()), "ip6 daddr ff12::/16 ip6 hoplimit 1"),
        (over(true, routed), "ip6 daddr ff15::/16 ip6 hoplimit 4"),
    ] {
        let lab = Lab::new();
        let (speaker, listener) = (lab.machine(), lab.machine());
        // The listener can find the speaker only if its multicast is exactly as expected.
        listener.tool(
            "nft",
            &format!(
                "add table inet only; \
                 add chain inet only in {{ type filter hook prerouting priority 0; }}; \
                 add rule inet only in {expected} accept; \
                 add rule inet only in udp dport {} drop",
                Channel::PORT
            ),
        );
        exchange(&pair([&speaker, &listener], &options), "/one", "/two");
    }
}

#[test]
fn unicast_to_the_shared_port_is_ignored() {
    let machine = Machine::isolated();
    let member = Member::join(&machine, "lobby", &Options::default());
    machine.run(|| {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.send_to(b"stray", ("127.0.0.1", Channel::PORT)).unwrap();
    });
    eventually("counting it", || member.with(|host| host.socket_counters().strays) == 1);
    assert_eq!(member.with(|host| host.counters().received.datagrams), 0);
}

#[test]
fn a_local_firewall_is_named() {
    let machine = Machine::isolated();
    let rules = "add table inet wall; \
                 add chain inet wall out { type filter hook output priority 0; policy drop; }";
    machine.tool("nft", rules);
    let member = Member::join(&machine, "lobby", &Options::default());
    let message = member.with(|host| host.diagnose().to_string());
    assert!(message.ends_with("refuses to send: permission denied"), "{message}");
}

#[test]
fn an_unusable_interface_is_named_beside_those_present() {
    let lab = Lab::new();
    let machine = lab.machine();
    let refusal =
        |options| machine.run(|| Host::join(ticket("lobby"), options).unwrap_err().to_string());
    let missing = refusal(on("eth7"));
    assert!(missing.starts_with("cannot find interface \"eth7\""), "{missing}");
    assert!(missing.contains("lo (127.0.0.1)") && missing.contains("eth0 (10.77."), "{missing}");
    assert!(refusal(on("10.9.9.9")).starts_with("cannot find interface 10.9.9.9"));

    machine.ip("link set eth0 down");
    let down = refusal(on("eth0"));
    assert!(down.starts_with("cannot use interface \"eth0\"") && down.contains(") down"), "{down}");
    let ipv6 = refusal(over(true, Options::default()));
    assert!(ipv6.starts_with("cannot use any interface for IPv6"), "{ipv6}");
}
