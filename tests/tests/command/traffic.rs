//! `dive top`, a proxy's log, and captures as tshark reads them with the dissector.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;

use dive_std::{Config, DVec3, GroupId, Options, UserKey};
use dive_tests::lab::Member;
use serial2::SerialPort;

use super::*;

const DISSECTOR: &str =
    concat!("lua_script:", env!("CARGO_MANIFEST_DIR"), "/../wireshark/dive.lua");

/// A peer on the server that has a ball in the group `room`, and its incarnation.
fn player(user: &User, options: &Options) -> (Member, String) {
    let key = UserKey::load_from(&user.home.path().join("dive")).unwrap();
    let member =
        Member::join_with(&user.server, Config::new(key.ticket("lobby").unwrap()), options);
    let name = member.with(|host| {
        let room = host.edit().ensure_path("/room").unwrap();
        host.edit().set_group(room, "room", None).unwrap();
        host.edit().ensure_path("/room/ball").unwrap();
        host.peer().incarnation().to_string()
    });
    (member, name)
}

/// Moves the ball in exactly this many updates.
fn play(member: &Member, updates: u32) {
    member.with(move |host| {
        let ball = host.edit().ensure_path("/room/ball").unwrap();
        for _ in 0..updates {
            let x = host.world().entity(ball).unwrap().position().x;
            host.edit().set_position(ball, DVec3::X * (x + 1.0)).unwrap();
            host.run_until(Duration::from_millis(2), |_| false).unwrap();
            assert!(host.run_until(PATIENCE, |peer| !peer.has_unsent()).unwrap());
        }
    });
}

fn row<'a>(line: &'a Json, table: &str, (key, value): (&str, &str)) -> &'a Json {
    line[table].as_array().unwrap().iter().find(|row| row[key] == value).unwrap_or(&Json::Null)
}

fn count(json: &Json) -> u64 {
    json.as_u64().unwrap_or(0)
}

fn room() -> String {
    format!("{:010x}", GroupId::named("room").to_number())
}

/// Reads lines while the ball moves, until one satisfies `done`.
fn play_until(member: &Member, top: &Running, done: impl Fn(&Json) -> bool) -> Json {
    let lines = (0..300).map(|_| (play(member, 5), top.next_json()).1);
    lines.into_iter().find(done).expect("no such line")
}

#[test]
fn top_shows_classes_groups_and_peers_with_their_loss_and_round_trip() {
    let user = User::new(0);
    let (member, name) = player(&user, &Options::default());
    let top = user.start_on(&user.desk, "top lobby --interval 0.2");
    let line = play_until(&member, &top, |line| {
        let group = row(line, "groups", ("name", "room"));
        count(&group["updates"]) > 0 && row(line, "peers", ("peer", &name))["round_trip"].is_f64()
    });
    let peer = row(&line, "peers", ("peer", &name));
    assert_eq!(peer["address"], member.with(|host| host.local_address().unwrap().to_string()));
    assert!(peer["loss"] == 0.0 && count(&line["classes"]["update"]["bytes"]) > 0);

    // The second byte of a datagram is its class, with the top bit set in a group.
    let rules = "add table ip sieve; \
        add chain ip sieve in { type filter hook prerouting priority 0; }; \
        add rule ip sieve in udp dport 23398 @th,72,8 0xe0 numgen inc mod 10 == 5 drop";
    user.server.ip("link set eth0 gso_max_segs 1");
    user.desk.tool("nft", rules);
    play(&member, 200);
    let mut lost = [0, 0];
    for _ in 0..300 {
        let line = top.next_json();
        lost[0] += count(&row(&line, "groups", ("group", &room()))["lost"]);
        lost[1] += count(&row(&line, "peers", ("peer", &name))["lost"]);
        if lost[0] >= 20 && line["classes"]["update"].is_null() {
            break;
        }
    }
    assert_eq!(lost, [20, 20]);
    top.signal(Signal::INT).output();
    assert_eq!(user.run("top lobby --interval 0.1 --count 3").len(), 3);
}

#[test]
fn a_proxy_logs_what_top_sees_through_it() {
    let user = User::new(0);
    let at = "127.0.0.1:4000";
    let words = format!("proxy --listen {at} --no-multicast --log log --interval 0.2");
    let proxy = user.start(&words);
    let (member, name) = player(&user, &Options::via(at));
    let top = user.start(&format!("top lobby --json --interval 0.2 --via {at}"));
    let has_ball = |line: &Json| {
        let peer = row(line, "peers", ("peer", &name));
        count(&row(line, "groups", ("group", &room()))["updates"]) > 0
            && peer["round_trip"].is_f64()
    };
    play_until(&member, &top, has_ball);
    let path = user.home.path().join("log");
    let log = || fs::read_to_string(&path).unwrap();
    play_until(&member, &top, |_| {
        log().lines().filter_map(|l| l.parse().ok()).any(|l| has_ball(&l))
    });
    proxy.signal(Signal::INT).output();
    assert!(log().lines().all(|line| line.parse::<Json>().unwrap()["members"]["lost"] == 0));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);

    let full = user.start(&words.replace("--log log", "--log /dev/full"));
    assert!(full.errors.recv_timeout(PATIENCE).unwrap().contains("No space left"));
    full.signal(Signal::INT).output();
}

#[test]
fn top_gives_the_terminal_back_however_it_ends() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    for key in [Some(b"q"), Some(b"\x03"), None] {
        let (mut screen, device) = SerialPort::pair().unwrap();
        screen.set_read_timeout(PATIENCE).unwrap();
        let device = || device.as_fd().try_clone_to_owned().unwrap();
        let stty = |word| Command::new("stty").arg(word).stdin(device()).output().unwrap().stdout;
        let (_, before) = (stty("sane"), stty("-g"));
        let mut top = user.command(&user.desk, "top lobby --interval 0.1");
        let top = top.env("TERM", "xterm").stdin(device()).stdout(device());
        let mut top = top.stderr(Stdio::null()).spawn().unwrap();
        let mut shown = Vec::new();
        let mut await_text = |text: &str| {
            let start = Instant::now();
            while !String::from_utf8_lossy(&shown).contains(text) {
                let mut bytes = [0; 4_096];
                let len = screen.read(&mut bytes).unwrap();
                shown.extend(&bytes[..len]);
                assert!(start.elapsed() < PATIENCE, "no {text:?}");
            }
        };
        await_text(" ms");
        assert_ne!(stty("-g"), before);
        match key {
            Some(key) => screen.write_all(key).unwrap(),
            None => kill_process(Pid::from_child(&top), Signal::TERM).unwrap(),
        }
        await_text("\x1b[?25h\x1b[?1049l");
        assert!(top.wait().unwrap().success());
        assert_eq!(stty("-g"), before);
    }
}

/// These fields of each packet that passes the filter. It fails if the file is cut short.
fn tshark(user: &User, file: &str, filter: &str, fields: &[&str]) -> Vec<String> {
    let mut tshark = user.desk.command("tshark");
    tshark.args(["-n", "-X", DISSECTOR, "-r", file, "-Y", filter, "-T", "fields"]);
    tshark.args(["-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE"]);
    tshark.args(fields.iter().flat_map(|field| ["-e", field]));
    let output = tshark.current_dir(&user.home).env("HOME", user.home.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// Wireshark gives some ports to other protocols.
fn use_unclaimed_ports(user: &User) {
    for machine in [&user.server, &user.desk] {
        machine.run(|| fs::write("/proc/sys/net/ipv4/ip_local_port_range", "53100 53900")).unwrap();
    }
}

const UNSOUND: &str = "!dive || _ws.expert.severity >= warning || udp.length > 1208";

#[test]
fn a_capture_is_private_and_whole_and_has_each_datagram_of_a_batch() {
    let user = User::new(0);
    use_unclaimed_ports(&user);
    let listener = user.start_on(&user.desk, "peer lobby --pcap heard.pcap");
    let mut options = Options::default();
    options.pcap = Some(user.home.path().join("sent.pcap"));
    let (member, name) = player(&user, &options);
    let (sent, sends) = member.with(|host| {
        let value = dive_std::Value::Bytes(vec![7; 300_000]);
        host.edit().set_property(dive_std::EntityId::ROOT, "large", &value).unwrap();
        host.flush(PATIENCE).unwrap();
        (host.counters().sent.datagrams, host.socket_counters().sends)
    });
    assert!(sends < sent, "nothing was sent in a batch");
    listener.signal(Signal::INT).output();
    let (sent, address) = member.with(|host| {
        assert!(host.capture_error().is_none());
        (host.counters().sent.datagrams, host.local_address().unwrap())
    });
    drop(member);

    let ours = format!("dive.sender == 0x{name} && dive.world == 0xd93ef21e");
    let ours = format!("{ours} && ip.src == {} && udp.srcport == {}", address.ip(), address.port());
    let fields = ["dive.class", "dive.group", "dive.sequence", "dive.tag"];
    let [written, heard] = ["sent.pcap", "heard.pcap"].map(|file| {
        let mode = fs::metadata(user.home.path().join(file)).unwrap().permissions().mode();
        assert_eq!(
            (mode & 0o777, tshark(&user, file, UNSOUND, &["frame.number"])),
            (0o600, vec![])
        );
        tshark(&user, file, &ours, &fields)
    });
    let distinct = BTreeSet::from_iter(&written);
    assert!(distinct.len() == written.len() && written.len() as u64 >= sent);
    assert!(heard.iter().all(|datagram| distinct.contains(datagram)));
    assert!(heard.iter().filter(|datagram| datagram.starts_with("6\t")).count() > 250);
    assert!(written.iter().any(|line| line.starts_with(&format!("0\t0x000000{}\t0\t", room()))));
}

#[test]
fn a_capture_goes_on_through_a_gateway() {
    let user = User::new(0);
    let _peers = [user.start("peer lobby"), user.start("peer attic")];
    let script = "mk /door a3dl:gateway\nset /door world attic\nfollow /door\nmk /box\n";
    user.pipe("shell lobby --pcap both.pcap", script).output();
    let mut worlds = tshark(&user, "both.pcap", "dive.class == 0", &["dive.world"]);
    worlds.dedup();
    assert!(worlds.len() == 2 && worlds[0] == "0xd93ef21e", "{worlds:?}");
}

#[test]
fn the_dissector_shows_a_proxy_s_frames_and_what_they_bundle() {
    let user = User::new(0);
    use_unclaimed_ports(&user);
    let proxy = user.start("proxy --listen [::]:4000 --no-multicast --pcap proxy.pcap");
    let _peer = user.start("peer lobby --via [::1]:4000");
    let verb = "mk lobby /a --via 127.0.0.1:4000 --pcap verb.pcap";
    Running::new(&mut user.command(&user.server, verb)).end().output();
    proxy.signal(Signal::INT).output();

    assert!(tshark(&user, "proxy.pcap", UNSOUND, &["frame.number"]).is_empty());
    let signals = tshark(&user, "proxy.pcap", "ipv6.src == ::1 && dive.signal", &["dive.signal"]);
    assert!(["0", "1", "2", "4"].iter().all(|kind| signals.contains(&kind.to_string())));
    let bundled = "dive.frame == 0x45 && dive.class == 0 && dive.sequence == 0";
    let update = tshark(&user, "verb.pcap", bundled, &["ip.src", "udp.dstport", "_ws.col.Info"]);
    assert!(update[0].starts_with("127.0.0.1\t4000\tBundle: Update 0 from "), "{update:?}");
}

#[test]
fn the_dissector_reads_every_field_of_a_bundle_and_survives_any_cut() {
    use dive_core::wire::{Class, Cookie, Header, Mark, Ssrc, WorldTag, bundle};

    let header = Header {
        class: Class::Repair,
        world: WorldTag(0xa1a2_a3a4),
        key_id: 0,
        group: GroupId::from_number(0x51_5253_5455),
        sender: dive_core::Incarnation(0xf112_1314_9516_1718),
        recipient: Some(Ssrc(0x6162_6364)),
        sequence: 0x2122_2324_2526,
        epoch_tag: 0x4142,
        time: dive_core::WorldTime::from_micros(0x3132_f334_3536),
    };
    let other = Header { class: Class::Grant, recipient: None, group: GroupId::WORLD, ..header };
    let mut frame = Vec::new();
    [header, other].iter().for_each(|one| bundle(&mut frame, Cookie(0x0102), &one.to_bytes()));

    let user = User::new(0);
    let proxy = user.start("proxy --listen 127.0.0.1:23398 --no-multicast --pcap cuts.pcap");
    let socket = user.server.run(|| std::net::UdpSocket::bind("127.0.0.1:53100")).unwrap();
    for cut in
        (0..frame.len()).rev().map(|len| &frame[..len]).chain((0..39).map(|n| &frame[11..][..n]))
    {
        socket.send_to(cut, "127.0.0.1:23398").unwrap();
    }
    let mut marked = Vec::new();
    Mark { is_echo: true, sent: 1, at: 2 }.bundle(&mut marked, Cookie(3));
    socket.send_to(&marked, "127.0.0.1:23398").unwrap();
    // Only this pass is echoed in a challenge that ends the wait.
    frame[1] = 9;
    socket.send_to(&frame, "127.0.0.1:23398").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut reply = [0; 64];
    assert!((0..200).any(|_| socket.recv(&mut reply).is_ok() && reply[1] == 9));
    proxy.signal(Signal::INT).output();

    assert!(tshark(&user, "cuts.pcap", "_ws.lua.error", &["frame.number"]).is_empty());
    assert_eq!(tshark(&user, "cuts.pcap", "dive.mark == 1", &["_ws.col.Info"]), ["Bundle: Echo"]);
    let names = "pass class world sender sequence time epoch group recipient".split(' ');
    let fields: Vec<_> = names.map(|name| format!("dive.{name}")).collect();
    let fields: Vec<_> = fields.iter().map(String::as_str).collect();
    let shown = tshark(&user, "cuts.pcap", "dive.frame == 0x45 && dive.pass == 0x109", &fields);
    let twice = |value: &str| format!("{value},{value}");
    let wanted = [
        "0x0000000000000109".into(),
        "3,23".into(),
        twice("0xa1a2a3a4"),
        twice("0xf112131495161718"),
        twice(&header.sequence.to_string()),
        twice(&header.time.as_micros().to_string()),
        twice("0x4142"),
        "0x0000005152535455,0x0000000000000000".into(),
        "0x61626364".into(),
    ];
    assert_eq!(shown, [wanted.join("\t")]);
}

#[test]
fn a_capture_replaces_only_a_capture_and_a_full_disk_ends_only_that() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    let path = |name| user.home.path().join(name);
    user.save("notes", "precious");
    user.pipe("ls lobby --pcap notes", "").assert_failed("is not a pcap file");
    std::os::unix::fs::symlink("notes", path("link")).unwrap();
    user.pipe("ls lobby --pcap link", "").assert_failed("is a link");
    assert_eq!(fs::read_to_string(path("notes")).unwrap(), "precious");
    user.pipe("ls lobby --pcap /dev/full", "").assert_failed("No space left");

    user.run("ls lobby --pcap old");
    fs::set_permissions(path("old"), fs::Permissions::from_mode(0o644)).unwrap();
    // Past 512 bytes every write fails, as on a full disk.
    let mut shell = user.desk.command("sh");
    let script = r#"trap "" XFSZ; ulimit -f 1; exec "$0" mk lobby /a --pcap old"#;
    shell.args(["-c", script]).arg(&*DIVE).current_dir(&user.home);
    let ended = shell.env("XDG_CONFIG_HOME", user.home.path()).output().unwrap();
    let errors = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && errors.contains("cannot write the capture"), "{errors}");
    assert_eq!(fs::metadata(path("old")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!tshark(&user, "old", "dive", &["frame.number"]).is_empty());
    assert_eq!(user.run("ls lobby"), ["a"]);
}
