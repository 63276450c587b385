//! ffmpeg through a world and into ffmpeg, by the commands of `docs/streams.md`.

use std::net::UdpSocket;

use dive_std::{Config, DropReason, Host, Medium, Options};
use dive_tests::lab::eventually;

use super::*;

const MANUAL: &str = include_str!("../../../docs/streams.md");
const PLAYER: &str = "127.0.0.1:5006";

/// The manual's first command that holds all these words.
fn documented(words: &[&str]) -> &'static str {
    let mut commands =
        MANUAL.split("```sh\n").skip(1).flat_map(|b| b.lines().take_while(|l| *l != "```"));
    commands.find(|line| words.iter().all(|word| line.contains(word))).expect("it is in the manual")
}

fn dive(words: &[&str]) -> &'static str {
    documented(words).strip_prefix("dive ").unwrap()
}

fn shell(user: &User, machine: &Machine, line: &str) -> Running {
    let mut command = machine.command("sh");
    command.args(["-c", &format!("exec {line}")]).current_dir(&user.home);
    Running::new(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

fn tool(user: &User, line: &str) -> Vec<String> {
    shell(user, &user.server, line).wait().output()
}

/// Starts the manual's player for an SDP file, once that is there, and runs a source into it.
fn play(user: &User, sdp: &str, source: &str) {
    eventually(sdp, || fs::metadata(user.home.path().join(sdp)).is_ok_and(|file| file.len() > 0));
    let line = documented(&["ffmpeg", sdp]).replace(" -i ", " -listen_timeout 60 -i ");
    let player = shell(user, &user.desk, &line);
    eventually("player", || user.desk.tool("ss", "-Hlun").contains(":5007 "));
    tool(user, source);
    // RTCP's goodbye spares the wait for the player's time-out. Its last packets come first.
    thread::sleep(Duration::from_secs(1));
    let socket = user.desk.run(|| UdpSocket::bind("127.0.0.1:0")).unwrap();
    let (report, goodbye) = ([0x80, 201, 0, 1, 0, 0, 0, 1], [0x81, 203, 0, 1, 0, 0, 0, 1]);
    socket.send_to(&[report, goodbye].concat(), "127.0.0.1:5007").unwrap();
    player.wait().output();
}

/// Stops a command, and returns the first number of its summary.
fn packets(command: Running) -> u32 {
    let ended = command.signal(Signal::TERM);
    let (_, summary) = ended.errors.split_once("packets: ").expect(&ended.errors);
    assert_eq!(ended.code, Some(0), "{}", ended.errors);
    summary.split(' ').next().unwrap().parse().unwrap()
}

fn decoded(user: &User, file: &str, options: &str) -> Vec<u8> {
    tool(user, &format!("ffmpeg -y -i {file} {options} decoded.raw"));
    fs::read(user.home.path().join("decoded.raw")).unwrap()
}

/// The loudness of each 20 ms.
fn envelope(user: &User, file: &str) -> Vec<f64> {
    let bytes = decoded(user, file, "-ac 1 -ar 8000 -f s16le");
    let samples =
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&b| f64::from(i16::from_le_bytes(b))));
    samples.chunks(160).map(|span| span.iter().map(|s| s * s).sum::<f64>().sqrt()).collect()
}

fn likeness(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn speech_keeps_its_length_under_loss_and_stays_in_its_group() {
    let (user, (stop, stopped)) = (User::new(5), mpsc::channel::<()>());
    let _peer = user.start("peer lobby");
    user.pipe("shell lobby", "mk /hall\ngroup /hall hall\n").output();
    let mut config = Config::new(user.run("invite lobby")[0].parse().unwrap());
    config.all_groups = false;
    let (outside, (joined, has_joined)) = (user.lab.machine(), mpsc::channel());
    let outsider = outside.spawn(move || {
        let mut host = Host::join_with(config, Options::default()).unwrap();
        host.streams().listen(Medium::Audio, true);
        joined.send(()).unwrap();
        while stopped.try_recv() == Err(mpsc::TryRecvError::Empty) {
            host.poll(Duration::from_millis(50)).unwrap();
        }
        (host.peer().stream_counters().received, host.counters().dropped(DropReason::NotJoined))
    });
    has_joined.recv_timeout(PATIENCE).unwrap();

    tool(&user, documented(&["espeak-ng"]));
    let sender = user.start(dive(&["send", "--format opus"]));
    let receiver = user.start_on(&user.desk, dive(&["receive", "speech.sdp"]));
    play(&user, "speech.sdp", documented(&["libopus"]));
    drop(stop);

    let (spoken, heard) = (envelope(&user, "speech.wav"), envelope(&user, "heard.wav"));
    let (sent, passed) = (packets(sender), packets(receiver));
    // The first few packets may be among the lost.
    let likeness = (0..5).map(|late| likeness(&spoken[late..], &heard)).fold(0.0, f64::max);
    let [spoken, heard] = [spoken.len() * 20, heard.len() * 20];
    println!("{passed} of {sent} packets; {heard} of {spoken} ms; likeness {likeness:.3}");
    assert!(spoken > 3_000 && spoken.abs_diff(heard) <= 100 && likeness > 0.8);
    assert!(passed > sent * 8 / 10 && user.desk.lost() > 0);
    assert_eq!(outsider.join().unwrap(), (0, 0));
}

fn video_arrives_frame_for_frame(
    user: &User,
    (format, clip, encoder): (&str, &str, &str),
    via: &str,
) {
    tool(user, &format!("ffmpeg -f lavfi -i testsrc2=d=2:s=320x240 -c:v {encoder} -b:v 1M {clip}"));
    let sender = user.start(&dive(&["send", "vp8"]).replace("vp8", format));
    let receiver = user.start_on(&user.desk, &format!("{}{via}", dive(&["receive", "video.sdp"])));
    play(user, "video.sdp", documented(&[clip]));
    let frames = |file| decoded(user, file, "-fps_mode passthrough -f rawvideo");
    let (source, seen, frame) = (frames(clip), frames("seen.mkv"), 320 * 240 * 3 / 2);
    assert_eq!([source.len() / frame, seen.len() / frame], [50, 50]);
    assert!(source == seen);
    let (passed, sent) = (packets(receiver), packets(sender));
    assert!(sent > 100 && passed == sent, "most frames fill a packet or more");
}

#[test]
fn vp8_passes_through() {
    video_arrives_frame_for_frame(
        &User::new(0),
        ("vp8", "clip.webm", "libvpx -deadline realtime"),
        "",
    );
}

#[test]
fn h264_passes_through_a_proxy() {
    let mut user = User::new(0);
    let (hub, wide) = (user.lab.machine(), Lab::new());
    let address = wide.connect(&hub, "wan0");
    user.desk = wide.machine();
    let _proxy = user.start_on(&hub, "proxy --listen 0.0.0.0:4000 --interface eth0");
    let codec = ("h264", "clip.mp4", "libx264 -preset ultrafast");
    video_arrives_frame_for_frame(&user, codec, &format!(" --via {address}:4000"));
}

#[test]
fn l16_takes_its_format_from_a_file_and_g711_needs_none() {
    let user = User::new(0);
    tool(&user, "espeak-ng -w speech.wav Hello");
    let player = user.desk.run(|| UdpSocket::bind(PLAYER)).unwrap();
    player.set_read_timeout(Some(PATIENCE)).unwrap();
    let l16 = (dive(&["send", "source.sdp"]), documented(&["pcm_s16be"]));
    let g711 = (
        "stream send lobby /hall/radio --listen 127.0.0.1:5004",
        "ffmpeg -re -i speech.wav -ar 8000 -c:a pcm_mulaw -f rtp rtp://127.0.0.1:5004",
    );
    let _peer = user.start("peer lobby");
    user.run("mk lobby /hall/radio");
    let _receiver = user.start_on(&user.desk, dive(&["receive", "speech.sdp"]));
    for ((send, source), raw, rtpmap) in
        [(l16, "-f s16be", "97 L16/22050\r"), (g711, "-ar 8000 -f mulaw", "0 PCMU/8000\r")]
    {
        let expected = decoded(&user, "speech.wav", raw);
        let _sender = user.start(send);
        tool(&user, source);
        let (mut heard, mut packet) = (Vec::new(), [0; 1_500]);
        while heard.len() < expected.len() {
            let len = player.recv(&mut packet).unwrap();
            heard.extend_from_slice(&packet[12..len]);
        }
        assert!(heard == expected);
        assert!(fs::read_to_string(user.home.path().join("speech.sdp")).unwrap().contains(rtpmap));
        // The receiver keeps to a sender until that has been silent for a while.
        thread::sleep(Duration::from_millis(600));
    }
}

#[test]
fn faults_are_named_and_no_file_is_lost() {
    let user = User::new(0);
    user.save("notes.txt", "keep me");
    let fails = |words: &str, cause| user.pipe(&format!("stream {words}"), "").assert_failed(cause);
    fails("send lobby /a --listen 127.0.0.1:0 --sdp notes.txt", "notes.txt: that is no session");
    fails("send lobby /a --listen 5004", "cannot use 5004");
    fails("receive lobby /a --to 127.0.0.1:0", "needs a port");
    fails("receive lobby /a --to 127.0.0.1:5006 --sdp notes.txt", "is no SDP file");
    fails("receive lobby /a --to 127.0.0.1:5006 --sdp no/a.sdp", "no/a.sdp: ");
    assert_eq!(fs::read_to_string(user.home.path().join("notes.txt")).unwrap(), "keep me");

    let sender = user.start("stream send lobby /a --listen 127.0.0.1:5004");
    let socket = user.server.run(|| UdpSocket::bind("127.0.0.1:0")).unwrap();
    let unnamed = [0x80, 97, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 42];
    for (datagram, notice) in [(&b"junk"[..], "is not RTP"), (&unnamed, "97 passes unnamed")] {
        socket.send_to(datagram, "127.0.0.1:5004").unwrap();
        assert!(sender.errors.recv_timeout(PATIENCE).unwrap().contains(notice));
    }
    user.run("rm lobby /a");
    sender.wait().assert_failed("cannot stream from /a: no such entity");
}
