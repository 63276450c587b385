//! Name servers: finding, listing and announcing, and what strangers get.

use dive_core::names::{Entry, Errand, NameRefusal, NameServers, NameStatus, read_entries};
use dive_core::proxy::Admission;
use dive_core::{DropReason, MasterToken, Ticket};
use dive_tests::sim::address;

use super::*;

const OURS: MasterToken = MasterToken::from_bytes([3; 16]);
const THEIRS: MasterToken = MasterToken::from_bytes([4; 16]);

fn admission() -> Admission {
    let mut admission = Admission::default();
    admission.add_master(OURS);
    // That is for proxies, and must let no stranger announce.
    admission.admit_anyone();
    admission
}

fn serve(sim: &mut Sim, file: &str) -> Host {
    sim.start_names(&read_entries(file).unwrap(), &admission())
}

fn island() -> NameServers {
    NameServers { named: Vec::new(), multicast: true }
}

fn only(server: Host) -> NameServers {
    NameServers { named: vec![vec![address(server)]], multicast: false }
}

fn outcome(sim: &mut Sim, client: Host) -> NameStatus {
    sim.run_until((ms(10), secs(300)), |sim| sim.errand(client).status() != NameStatus::Asking);
    sim.errand(client).status()
}

#[track_caller]
fn ask(sim: &mut Sim, errand: Errand, servers: NameServers) -> Vec<String> {
    let client = sim.start_errand(errand, servers);
    assert_eq!(outcome(sim, client), NameStatus::Answered);
    sim.errand(client).entries().map(Entry::to_string).collect()
}

fn find(sim: &mut Sim, name: &str, servers: NameServers) -> Vec<String> {
    ask(sim, Errand::Find(name.into()), servers)
}

fn announce(sim: &mut Sim, line: &str, master: MasterToken, servers: NameServers) -> Host {
    let entry = read_entries(line).unwrap().remove(0);
    let token = Ticket::open(entry.name()).unwrap().with_token_of(master).token().unwrap();
    sim.start_errand(Errand::Announce(entry, token), servers)
}

fn held(sim: &Sim, server: Host) -> Vec<String> {
    sim.names(server).entries().map(Entry::to_string).collect()
}

#[test]
fn two_servers_give_one_channel_and_are_then_out_of_the_picture() {
    let mut sim = Sim::new(1);
    let servers = ["sim via=a:1", "sim url=https://b/c"].map(|file| serve(&mut sim, file));
    for server in servers {
        let client = sim.start_errand(Errand::Find("sim".into()), only(server));
        assert_eq!(outcome(&mut sim, client), NameStatus::Answered);
        let entry = sim.errand(client).entries().next().unwrap().clone();
        assert_eq!(entry.channel(), sim.config.ticket.channel(GroupId::WORLD));
        assert_eq!([entry.to_string()], *held(&sim, server));
        sim.run_for(secs(10));
        // A hello and a question.
        assert_eq!(sim.errand(client).counters().sent.datagrams, 2);
    }
}

#[test]
fn the_island_s_servers_are_all_asked() {
    let mut sim = Sim::new(2);
    let client = sim.start_errand(Errand::List(None), island());
    assert_eq!(outcome(&mut sim, client), NameStatus::Silent);

    serve(&mut sim, "a open\nboth open");
    let far = serve(&mut sim, "b open via=p:1\nboth open");
    sim.network.latency = Box::new(move |a, b| ms(if a == far || b == far { 50 } else { 1 }));
    assert_eq!(find(&mut sim, "b", island()), ["b open via=p:1"]);
    assert_eq!(find(&mut sim, "c", island()), [""; 0]);
    let all = ["a open", "b open via=p:1", "both open"];
    assert_eq!(ask(&mut sim, Errand::List(None), island()), all);
}

#[test]
fn a_peer_takes_proxies_only_from_a_server_that_it_named_or_that_has_its_token() {
    let mut sim = Sim::new(2);
    let locate = |master| {
        let token = Ticket::open("sim").unwrap().with_token_of(master).token().unwrap();
        Errand::Locate(Entry::new("sim").unwrap(), token)
    };
    let stranger = serve(&mut sim, "sim via=stranger:1");
    let client = sim.start_errand(locate(THEIRS), island());
    assert_eq!(outcome(&mut sim, client), NameStatus::Refused(NameRefusal::Token));
    assert_eq!(sim.errand(client).entries().count(), 0);
    assert_eq!(ask(&mut sim, locate(THEIRS), only(stranger)), ["sim via=stranger:1"]);

    let mut admission = Admission::default();
    admission.add_master(THEIRS);
    let own = sim.start_names(&read_entries("sim via=own:1").unwrap(), &admission);
    sim.network.latency = Box::new(move |a, b| ms(if a == own || b == own { 50 } else { 1 }));
    assert_eq!(ask(&mut sim, locate(THEIRS), island()), ["sim via=own:1"]);
}

#[test]
fn a_long_list_crosses_loss_whole_or_says_that_it_broke_off() {
    let longest = format!("{} url=x://{}", "z".repeat(255), "y".repeat(1_024 - 255 - 4));
    let mut lines =
        Vec::from_iter((0..2_000).map(|n| format!("world{n:04} via=hub.example:{}", n + 1)));
    lines.push(longest);
    for seed in 0..5 {
        let mut sim = Sim::new(seed);
        let server = serve(&mut sim, &lines.join("\n"));
        (sim.network.loss, sim.network.duplication, sim.network.jitter) = (0.25, 0.2, ms(150));
        assert_eq!(ask(&mut sim, Errand::List(Some(OURS)), only(server)), lines);

        let client = sim.start_errand(Errand::List(Some(OURS)), only(server));
        sim.run_until((ms(10), secs(9)), |sim| sim.errand(client).entries().count() > 0).unwrap();
        sim.crash(server);
        assert_eq!(outcome(&mut sim, client), NameStatus::Incomplete);
    }
}

#[test]
fn sealed_worlds_are_listed_only_to_the_server_s_user() {
    let mut sim = Sim::new(3);
    let server = serve(&mut sim, "attic via=p:1\nshop public\nyard open");
    announce(&mut sim, "cellar", OURS, island());
    sim.run_for(secs(1));
    for master in [None, Some(THEIRS)] {
        assert_eq!(ask(&mut sim, Errand::List(master), only(server)), ["shop public", "yard open"]);
    }
    assert_eq!(ask(&mut sim, Errand::List(Some(OURS)), island()).len(), 4);
    assert_eq!(find(&mut sim, "attic", only(server)), ["attic via=p:1"]);
}

#[test]
fn announcements_are_soft_state() {
    let mut sim = Sim::new(4);
    sim.network.loss = 0.2;
    let first = announce(&mut sim, "lobby via=first:1", OURS, island());
    assert_eq!(outcome(&mut sim, first), NameStatus::Silent);
    let server = serve(&mut sim, "");
    let becomes = |sim: &mut Sim, wanted: &[&str], seconds| {
        let took = sim.run_until((ms(50), secs(seconds)), |sim| held(sim, server) == wanted);
        assert!(took.is_some(), "{:?}", held(sim, server));
    };
    becomes(&mut sim, &["lobby via=first:1"], 10);
    sim.restart_names(server, &[], &admission());
    becomes(&mut sim, &["lobby via=first:1"], 6);

    let second = announce(&mut sim, "lobby via=second:1", OURS, only(server));
    let changed = sim.run_until((ms(50), secs(60)), |s| held(s, server) != ["lobby via=first:1"]);
    assert_eq!(changed, None);
    sim.errand(first).withdraw();
    assert_eq!(outcome(&mut sim, first), NameStatus::Answered);
    assert_eq!(held(&sim, server), ["lobby via=second:1"]);
    sim.crash(second);
    becomes(&mut sim, &[], 18);
}

#[test]
fn nobody_overwrites_an_entry_and_a_stranger_adds_none() {
    let mut sim = Sim::new(5);
    let server = serve(&mut sim, "lobby via=ours:1");
    for (line, master, refusal) in [
        ("lobby via=theirs:1", THEIRS, NameRefusal::Token),
        ("other open", THEIRS, NameRefusal::Token),
        ("lobby via=new:1", OURS, NameRefusal::Configured),
    ] {
        let client = announce(&mut sim, line, master, only(server));
        assert_eq!(outcome(&mut sim, client), NameStatus::Refused(refusal));
        sim.errand(client).withdraw();
        sim.run_for(secs(1));
        assert_eq!(held(&sim, server), ["lobby via=ours:1"]);
    }
    assert_eq!(sim.names(server).counters().dropped(DropReason::NotAdmitted), 4);
}

#[test]
fn an_unverified_address_gets_a_challenge_at_most_and_drops_are_counted() {
    let mut sim = Sim::new(6);
    let (server, victim) = (serve(&mut sim, &format!("a open url=x://{}", "y".repeat(900))), 0);
    let frame = |version, message: &[u8]| [&[0x46, version][..], &[0; 17], message].concat();
    for (bytes, reason) in [
        (frame(1, &[4, 0]), DropReason::Unverified),
        (frame(1, &[1]), DropReason::Unwanted),
        (frame(2, &[0]), DropReason::NewerVersion),
        (vec![0x46, 1, 0], DropReason::Malformed),
        (b"M-SEARCH".to_vec(), DropReason::Foreign),
    ] {
        sim.inject(victim, server, &bytes);
        sim.run_for(ms(1));
        assert_eq!(sim.names(server).counters().dropped(reason), 1, "{reason:?}");
    }
    let sent = sim.names(server).counters().sent;
    assert_eq!((sent.datagrams, sent.bytes), (1, 20));
}
