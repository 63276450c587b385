//! Audio and video: who gets them, what they cost others, and what bounds them.

use std::collections::BTreeSet;

use dive_core::wire::{Header, MAX_PAYLOAD};
use dive_core::{
    Config, DropReason, Duration, Error, MAX_DATAGRAM, Medium, RtpHeader, StreamFormat,
    StreamPacket, Streams,
};
use dive_tests::sim::{Bottleneck, Network};

use super::proxies::{client, islander, proxy, world};
use super::*;

fn streams(sim: &mut Sim, host: Host) -> Streams<'_> {
    let (peer, now) = sim.call(host);
    peer.streams(now)
}

fn format(medium: Medium) -> StreamFormat {
    match medium {
        Medium::Audio => StreamFormat::audio("opus", 48_000, 2),
        Medium::Video => StreamFormat {
            parameters: "packetization-mode=1".into(),
            ..StreamFormat::video("H264")
        },
    }
}

fn header(sequence: u16) -> RtpHeader {
    RtpHeader { marker: sequence == 0, sequence, timestamp: u32::from(sequence) * 960, ssrc: 7 }
}

fn payload(sequence: u16, len: usize) -> Vec<u8> {
    (0..len).map(|at| ((at + usize::from(sequence)) % 251) as u8).collect()
}

fn send(sim: &mut Sim, (host, id): (Host, EntityId), medium: Medium, sequence: u16, len: usize) {
    let (format, payload) = (format(medium), payload(sequence, len));
    streams(sim, host).send(id, &format, header(sequence), &payload).unwrap();
}

/// Sends `count` packets, 20 ms apart.
fn play(sim: &mut Sim, source: (Host, EntityId), medium: Medium, count: u16, len: usize) {
    for sequence in 0..count {
        send(sim, source, medium, sequence, len);
        sim.run_for(ms(20));
    }
    sim.run_for(ms(300));
}

/// What has come, all of which must be as it was sent.
fn take(sim: &mut Sim, host: Host) -> Vec<StreamPacket> {
    let mut streams = streams(sim, host);
    let packets = Vec::from_iter(std::iter::from_fn(|| streams.next_packet()));
    for packet in &packets {
        let sequence = packet.header.sequence;
        assert_eq!(
            (packet.header, &packet.format),
            (header(sequence), &format(packet.format.medium))
        );
        assert!(packet.payload == payload(sequence, packet.payload.len()));
    }
    packets
}

/// Host 0 makes a radio in the world's group, and another in the group `hall`.
fn radios(sim: &mut Sim) -> [EntityId; 2] {
    let mut editor = sim.edit(sim.hosts()[0]);
    let hall = editor.ensure_path("/hall").unwrap();
    editor.set_group(hall, "hall", None).unwrap();
    let radios = ["/radio", "/hall/radio"].map(|path| editor.ensure_path(path).unwrap());
    sim.run_for(secs(3));
    radios
}

fn listen(sim: &mut Sim, host: Host, media: &[Medium]) {
    media.iter().for_each(|&medium| streams(sim, host).listen(medium, true));
    sim.run_for(ms(1));
}

#[test]
fn only_those_who_ask_and_are_in_the_group_are_sent_anything() {
    let mut sim = Sim::with_peers(1, 4);
    let [radio, inner] = radios(&mut sim);
    let (both, ears, deaf, outsider) = (1, 2, 3, start_in(&mut sim, &[]));
    listen(&mut sim, both, &Medium::ALL);
    listen(&mut sim, ears, &[Medium::Audio]);
    listen(&mut sim, outsider, &Medium::ALL);
    let tape = record(&mut sim);
    for (id, medium, expected) in [
        (radio, Medium::Audio, &[both, ears, outsider][..]),
        (radio, Medium::Video, &[both, outsider]),
        (inner, Medium::Audio, &[both, ears]),
        (inner, Medium::Video, &[both]),
    ] {
        play(&mut sim, (0, id), medium, 10, 100);
        let sent = tape.take().into_iter().filter(|datagram| Medium::of(datagram.2).is_some());
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(sent.map(|datagram| datagram.1))), expected);
        for host in [0, both, ears, deaf, outsider] {
            let packets = take(&mut sim, host);
            assert_eq!(packets.len(), if expected.contains(&host) { 10 } else { 0 });
            let origin = (id, sim.peer(0).incarnation());
            assert!(packets.iter().all(|packet| (packet.entity, packet.sender) == origin));
        }
    }
}

#[test]
fn channels_follow_the_groups_in_view() {
    let mut sim = Sim::with_peers(2, 1);
    let ([_, inner], hall) = (radios(&mut sim), GroupId::named("hall"));
    let host = start_in(&mut sim, &[]);
    listen(&mut sim, host, &[Medium::Audio]);
    let hears = |sim: &mut Sim| {
        sim.run_for(ms(1));
        play(sim, (0, inner), Medium::Audio, 5, 100);
        (take(sim, host).len(), sim.listens(host, Medium::Audio.beside(hall)))
    };
    sim.call(host).0.join_group(hall);
    assert_eq!(hears(&mut sim), (5, true));
    sim.call(host).0.leave_group(hall);
    assert_eq!(hears(&mut sim), (0, false));
    sim.call(host).0.join_group(hall);
    assert_eq!(hears(&mut sim), (5, true));
    streams(&mut sim, host).listen(Medium::Audio, false);
    assert_eq!(hears(&mut sim), (0, false));
    assert!(!sim.listens(host, Medium::Audio.beside(GroupId::WORLD)));
}

#[test]
fn one_entity_is_followed_from_group_to_group() {
    let mut sim = Sim::with_peers(3, 2);
    let [radio, inner] = radios(&mut sim);
    let on = |sim: &Sim| {
        [GroupId::WORLD, GroupId::named("hall")].map(|g| sim.listens(1, Medium::Audio.beside(g)))
    };
    streams(&mut sim, 1).listen_to(radio, Medium::Audio, true);
    sim.run_for(ms(1));
    assert_eq!(on(&sim), [true, false]);
    let hall = sim.world(0).find("/hall").unwrap().id();
    sim.edit(0).move_to(radio, hall, "moved").unwrap();
    sim.run_for(ms(50));
    assert_eq!(on(&sim), [false, true]);
    [radio, inner].into_iter().for_each(|id| play(&mut sim, (0, id), Medium::Audio, 5, 100));
    assert_eq!(Vec::from_iter(take(&mut sim, 1).iter().map(|packet| packet.entity)), [radio; 5]);
    streams(&mut sim, 1).listen_to(radio, Medium::Audio, false);
    sim.run_for(ms(1));
    assert_eq!(on(&sim), [false, false]);
}

#[test]
fn packets_of_any_size_cross_in_small_datagrams_however_shuffled() {
    for (max_datagram, memory_budget) in
        [(MAX_DATAGRAM, 1 << 30), (Config::SMALLEST_DATAGRAM, 1 << 20)]
    {
        let mut sim = Sim::new(4);
        (sim.config.max_datagram, sim.config.memory_budget) = (max_datagram, memory_budget);
        sim.populate(2);
        let [_, inner] = radios(&mut sim);
        listen(&mut sim, 1, &[Medium::Video]);
        (sim.network.jitter, sim.network.duplication) = (ms(5), 0.2);
        let tape = record(&mut sim);
        for len in [0, 1, 1_460, MAX_PAYLOAD].into_iter().chain((500..1_200).step_by(7)) {
            play(&mut sim, (0, inner), Medium::Video, 1, len);
            assert_eq!(Vec::from_iter(take(&mut sim, 1).iter().map(|p| p.payload.len())), [len]);
        }
        assert!(tape.borrow().iter().all(|datagram| datagram.3.len() <= max_datagram));
    }
}

#[test]
fn a_loss_is_never_repaired() {
    let mut sim = Sim::with_peers(5, 2);
    let [radio, _] = radios(&mut sim);
    listen(&mut sim, 1, &Medium::ALL);
    sim.network.loss = 0.1;
    let asked = sim.sent(Class::Request).datagrams;
    play(&mut sim, (0, radio), Medium::Audio, 1_000, 100);
    assert!((860..940).contains(&take(&mut sim, 1).len()));
    play(&mut sim, (0, radio), Medium::Video, 1_000, 1_460);
    assert!((760..860).contains(&take(&mut sim, 1).len()));
    let sent =
        [Class::Audio, Class::Video, Class::Request, Class::Want].map(|c| sim.sent(c).datagrams);
    assert_eq!(sent, [1_000, 2_000, asked, 0]);
    sim.run_for(secs(4));
    assert!((130..230).contains(&sim.peer(1).stream_counters().incomplete));
}

#[test]
fn a_late_listener_learns_the_format_with_or_without_packets() {
    let mut sim = Sim::with_peers(6, 1);
    let [radio, _] = radios(&mut sim);
    play(&mut sim, (0, radio), Medium::Video, 10, 100);
    let late = start_in(&mut sim, &[]);
    listen(&mut sim, late, &Medium::ALL);
    let known =
        |sim: &mut Sim| Medium::ALL.map(|m| streams(sim, late).format_of(radio, m).cloned());
    assert_eq!(known(&mut sim), [None, None]);
    streams(&mut sim, 0).announce(radio, &format(Medium::Audio)).unwrap();
    play(&mut sim, (0, radio), Medium::Video, 1, 100);
    assert_eq!(known(&mut sim), Medium::ALL.map(|medium| Some(format(medium))));
    assert_eq!(take(&mut sim, late).len(), 1);
    sim.run_for(secs(2));
    assert_eq!(known(&mut sim), [None, None]);
}

#[test]
fn media_is_sealed_under_its_own_nonces_and_a_recording_is_refused() {
    let mut sim = Sim::with_peers(7, 3);
    let [radio, inner] = radios(&mut sim);
    listen(&mut sim, 1, &Medium::ALL);
    let tape = record(&mut sim);
    for (id, medium) in [(radio, Medium::Audio), (inner, Medium::Audio), (radio, Medium::Video)] {
        play(&mut sim, (0, id), medium, 10, 100);
    }
    assert_eq!(take(&mut sim, 1).len(), 30);
    let mut sent = tape.take();
    sent.retain(|datagram| (datagram.0, datagram.1) == (0, 1) && datagram.2 != Class::Update);
    let numbers = sent.iter().map(|d| Header::read(&d.3).unwrap().sequence);
    assert_eq!(BTreeSet::from_iter(numbers).len(), sent.len());
    sent.retain(|datagram| Medium::of(datagram.2).is_some());
    assert!(
        sent.iter().all(|d| d.3.windows(4).all(|word| word != b"opus" && word != [40, 41, 42, 43]))
    );

    // Host 2 has never seen these numbers.
    let replay = |sim: &mut Sim, to: Host, reason| {
        let before = sim.peer(to).counters().dropped(reason);
        sent.iter().for_each(|datagram| sim.inject(0, to, &datagram.3));
        sim.run_for(ms(1));
        assert_eq!(sim.peer(to).counters().dropped(reason) - before, 30);
        assert!(take(sim, to).is_empty());
    };
    replay(&mut sim, 1, DropReason::Duplicate);
    replay(&mut sim, 2, DropReason::NotJoined);
    sim.run_for(secs(3));
    listen(&mut sim, 2, &Medium::ALL);
    replay(&mut sim, 2, DropReason::OutOfTime);
}

#[test]
fn proxies_carry_a_channel_only_towards_its_listeners_and_meters_count_it() {
    let mut sim = world(8);
    let (near, far, spur) =
        (proxy(&mut sim, 0, &[]), proxy(&mut sim, 1, &[0]), proxy(&mut sim, 2, &[0]));
    let source = islander(&mut sim, 0);
    let listeners = [islander(&mut sim, 1), client(&mut sim, &[far]), client(&mut sim, &[near])];
    let deaf = client(&mut sim, &[spur]);
    sim.run_for(secs(8));
    let [_, inner] = radios(&mut sim);
    listeners.into_iter().for_each(|host| listen(&mut sim, host, &[Medium::Video]));
    sim.run_for(ms(300));
    let now = sim.now();
    [far, spur].into_iter().for_each(|host| sim.call_proxy(host).set_metering(now, true));
    [listeners[1], deaf].into_iter().for_each(|host| sim.call(host).0.set_metering(now, true));
    play(&mut sim, (source, inner), Medium::Video, 50, 1_460);
    assert_eq!(listeners.map(|host| take(&mut sim, host).len()), [50; 3]);
    let now = sim.now();
    let readings = [
        sim.call_proxy(far).read_meter(now),
        sim.call(listeners[1]).0.read_meter(now),
        sim.call_proxy(spur).read_meter(now),
        sim.call(deaf).0.read_meter(now),
    ];
    let counted =
        readings.map(|r| r.unwrap().classes.get(&Some(Class::Video)).map(|t| t.datagrams));
    assert_eq!(counted, [Some(100), Some(100), None, None]);

    play(&mut sim, (listeners[1], inner), Medium::Video, 10, 100);
    assert_eq!(listeners.map(|host| take(&mut sim, host).len()), [10, 0, 10]);
}

#[test]
fn poses_and_sound_keep_flowing_beside_more_video_than_the_path_carries() {
    let mut sim = Sim::new(9);
    sim.network = Network::uniform(ms(5));
    sim.populate(2);
    let [radio, _] = radios(&mut sim);
    listen(&mut sim, 1, &Medium::ALL);
    let (senders, bytes_per_second) = ([0].into(), 125_000);
    let link = Bottleneck { senders, bytes_per_second, buffer: secs(2), ..Default::default() };
    sim.network.bottlenecks.push(link);
    let (mut lag, mut heard, mut delay, mut video) = (0.0_f64, 0, Duration::ZERO, 0);
    for tick in 0..1_500 {
        // Four times the link.
        (0..7).for_each(|_| send(&mut sim, (0, radio), Medium::Video, tick, 1_460));
        send(&mut sim, (0, radio), Medium::Audio, tick, 80);
        sim.edit(0).set_position(radio, DVec3::X * f64::from(tick)).unwrap();
        sim.run_for(ms(20));
        let packets = take(&mut sim, 1);
        // The rate takes some seconds to find the link's.
        if tick >= 500 {
            lag = lag.max(f64::from(tick) - sim.world(1).entity(radio).unwrap().position().x);
            for packet in packets {
                if packet.format.medium == Medium::Audio {
                    heard += 1;
                    delay = delay.max(ms(20) * u64::from(tick + 1 - packet.header.sequence));
                } else {
                    video += packet.payload.len() as u64;
                }
            }
        }
    }
    println!("poses {lag} ticks late, {heard} sounds within {delay:?}, video {} B/s", video / 20);
    assert!(lag <= 8.0 && heard >= 990 && delay <= ms(200) && video / 20 > bytes_per_second / 2);
    assert!(sim.peer(0).stream_counters().shed > 5_000);
}

#[test]
fn a_fast_stream_is_not_held_to_the_first_rate() {
    let mut sim = Sim::with_peers(10, 2);
    let [radio, _] = radios(&mut sim);
    listen(&mut sim, 1, &[Medium::Video]);
    // 30 frames a second at 20 Mbit/s, with a key frame of six times the size.
    let mut count = 0;
    for frame in 0..90 {
        let packets = if frame % 30 == 0 { 342 } else { 57 };
        (0..packets).for_each(|_| send(&mut sim, (0, radio), Medium::Video, frame, 1_460));
        sim.run_for(ms(33));
        count += take(&mut sim, 1).len();
    }
    assert_eq!(count, 3 * 342 + 87 * 57);
}

#[test]
fn floods_unread_packets_and_halves_stay_within_the_budget() {
    let mut sim = Sim::new(11);
    sim.config.memory_budget = 4 << 20;
    sim.populate(2);
    let [radio, _] = radios(&mut sim);
    listen(&mut sim, 1, &Medium::ALL);
    let before = [0, 1].map(|host| sim.peer(host).memory());
    sim.network.loss = 0.3;
    for tick in 0..500 {
        (0..100).for_each(|_| send(&mut sim, (0, radio), Medium::Video, tick, 1_460));
        sim.run_for(ms(2));
        assert!((0..2).all(|host| sim.peer(host).memory() < before[host] + (256 << 10)));
    }
    let (sender, receiver) = (*sim.peer(0).stream_counters(), *sim.peer(1).stream_counters());
    assert!(sender.shed > 0 && receiver.unread > 0 && receiver.incomplete > 0);
    assert!(take(&mut sim, 1).last().unwrap().header.sequence > 490, "the newest are kept");
}

#[test]
fn what_waits_leaves_before_its_peer_does() {
    let mut sim = Sim::with_peers(12, 2);
    let [radio, _] = radios(&mut sim);
    listen(&mut sim, 1, &[Medium::Video]);
    (0..100).for_each(|sequence| send(&mut sim, (0, radio), Medium::Video, sequence, 1_000));
    sim.flush(0, secs(2), true);
    sim.crash(0);
    sim.run_for(ms(10));
    assert_eq!(take(&mut sim, 1).len(), 100);
}

#[test]
fn bad_packets_and_others_avatars_are_refused() {
    let mut sim = Sim::with_peers(13, 2);
    let avatar = sim.edit(1).create_ephemeral(EntityId::ROOT, "ada").unwrap();
    sim.run_for(secs(1));
    let (joiner, good) = (sim.start(), format(Medium::Audio));
    let mut refusal = |host, id, format: &StreamFormat, len| {
        streams(&mut sim, host).send(id, format, header(0), &payload(0, len)).err()
    };
    assert_eq!(refusal(1, avatar, &good, 1), None);
    assert_eq!(refusal(0, avatar, &good, 1), Some(Error::NotOwner));
    assert_eq!(refusal(0, EntityId::new(7, 7), &good, 1), Some(Error::NoSuchEntity));
    assert_eq!(refusal(joiner, EntityId::ROOT, &good, 1), Some(Error::Joining));
    assert_eq!(refusal(1, avatar, &good, MAX_PAYLOAD + 1), Some(Error::PayloadTooLarge));
    for bad in [
        StreamFormat { payload_type: 72, ..good.clone() },
        StreamFormat { payload_type: 128, ..good.clone() },
        StreamFormat { clock_rate: 0, ..good.clone() },
        StreamFormat { encoding: "opus/8000".into(), ..good.clone() },
        StreamFormat { parameters: "a\r\nc=IN IP4 192.0.2.1".into(), ..good.clone() },
        StreamFormat { parameters: "a".repeat(1_025), ..good.clone() },
    ] {
        assert_eq!(refusal(1, avatar, &bad, 1), Some(Error::StreamFormat));
    }
}

#[test]
fn a_member_that_bends_any_byte_gives_nobody_a_bad_format_or_another_voice() {
    let mut sim = Sim::new(14);
    sim.config.ticket = dive_core::Ticket::open("sim").unwrap();
    sim.populate(2);
    let avatar = sim.edit(0).create_ephemeral(EntityId::ROOT, "ada").unwrap();
    listen(&mut sim, 1, &[Medium::Video]);
    let tape = record(&mut sim);
    play(&mut sim, (0, avatar), Medium::Video, 1, 1_460);
    assert_eq!(take(&mut sim, 1).len(), 1);
    let slices =
        Vec::from_iter(tape.take().into_iter().filter(|d| d.2 == Class::Video).map(|d| d.3));
    let (mut header, owner) = (Header::read(&slices[0]).unwrap(), sim.peer(0).incarnation());
    let mut deliver = |sim: &mut Sim, sender, (at, byte): (usize, u8)| {
        for (index, slice) in slices.iter().enumerate() {
            (header.sender, header.sequence) = (sender, header.sequence + 100);
            let mut body = slice[header.size()..].to_vec();
            body[at] ^= if index == 0 { byte } else { 0 };
            sim.inject(0, 1, &[&header.to_bytes()[..], &body].concat());
        }
        sim.run_for(Duration::ZERO);
        Vec::from_iter(std::iter::from_fn(|| streams(sim, 1).next_packet()))
    };
    assert_eq!(deliver(&mut sim, owner, (0, 0)).len(), 1);
    assert!(deliver(&mut sim, dive_core::Incarnation(9), (0, 0)).is_empty());
    for bend in (0..60).rev().flat_map(|at| (1..=255).map(move |byte| (at, byte))) {
        assert!(deliver(&mut sim, owner, bend).iter().all(|packet| packet.format.is_valid()));
    }
    assert!(sim.peer(1).counters().dropped(DropReason::Malformed) > 3_000);
}
