use super::*;

fn formats() -> [StreamFormat; 6] {
    let audio = StreamFormat::audio;
    [
        opus(),
        l16(),
        audio("PCMU", 8_000, 1),
        audio("PCMA", 8_000, 1),
        audio("L16", 44_100, 2),
        audio("L16", 96_000, 1),
    ]
}

#[test]
fn every_format_plays_at_its_pitch_level_and_length_across_both_wraps() {
    for format in formats() {
        let mut room = Room::new();
        let mix = room.hear(&format, on_time(packets(&format, 100)), 120);
        mix.blocks(5..102).assert_tone(0.93);
        mix.assert_smooth(0.045);
        assert_eq!(
            (mix.blocks(0..2).levels(), mix.blocks(110..120).levels()),
            ([0.0; 2], [0.0; 2])
        );
        let losses = room.mixer.losses();
        assert_eq!((losses.played, losses.concealed, losses.dropped), (100, 0, 0), "{format:?}");
    }
}

#[test]
fn reordered_and_repeated_packets_play_once_and_in_order() {
    for format in [opus(), l16()] {
        let (mut room, mut roll) = (Room::new(), dice(1));
        let twice = on_time(packets(&format, 200)).flat_map(|arrival| [arrival.clone(), arrival]);
        let arrivals = Vec::from_iter(twice.map(|(at, packet)| (at + roll(40), packet)));
        room.hear(&format, arrivals, 220).blocks(8..200).assert_tone(0.93);
        let losses = room.mixer.losses();
        assert_eq!((losses.played, losses.concealed, losses.dropped), (200, 0, 200));
    }
}

#[test]
fn loss_is_concealed_without_a_hole_or_a_click() {
    for format in formats() {
        let mut room = Room::new();
        let arrivals = on_time(packets(&format, 200)).filter(|(at, _)| at % 400 != 200);
        let mix = room.hear(&format, arrivals, 220);
        mix.blocks(5..202).assert_tone(0.6);
        mix.assert_smooth(0.045);
        assert_eq!(room.mixer.losses().concealed, 10);
    }
}

#[test]
fn the_delay_grows_to_suit_a_rough_path() {
    let (mut room, mut roll) = (Room::new(), dice(2));
    let arrivals =
        Vec::from_iter(on_time(packets(&l16(), 500)).map(|(at, packet)| (at + roll(200), packet)));
    let mix = room.hear(&l16(), arrivals, 530);
    mix.blocks(150..500).assert_tone(0.93);
    mix.assert_smooth(0.045);
}

#[test]
fn a_pause_is_silent_and_what_follows_is_whole_and_prompt() {
    // The sender's timestamps run on through the pause, or stand still.
    for (pause, runs_on) in [(1_000, true), (1_000, false), (6_000, true), (6_000, false)] {
        let mut arrivals = Vec::from_iter(on_time(packets(&l16(), 100)));
        for (at, (header, _)) in &mut arrivals[50..] {
            *at += pause;
            header.timestamp =
                header.timestamp.wrapping_add(if runs_on { 48 * pause as u32 } else { 0 });
        }
        let (mut room, resumed) = (Room::new(), 50 + pause / 20);
        let mix = room.hear(&l16(), arrivals, resumed + 70);
        assert_eq!(mix.blocks(60..resumed).levels(), [0.0; 2]);
        mix.blocks(resumed + 5..resumed + 50).assert_tone(0.93);
        mix.assert_smooth(0.045);
        assert_eq!((room.mixer.losses().played, room.mixer.losses().concealed), (100, 0));
    }
}

#[test]
fn a_sender_may_restart_with_any_numbers() {
    for (ssrc, sequence, timestamp) in
        [(8, 9, 9), (7, 0, 1 << 30), (7, 0, 3 << 30), (7, 40_000, 5), (7, 65_500, 1 << 20)]
    {
        let mut arrivals = Vec::from_iter(on_time(packets(&l16(), 150)));
        for (_, (header, _)) in &mut arrivals[50..] {
            header.ssrc = ssrc;
            header.sequence = header.sequence.wrapping_add(sequence);
            header.timestamp = header.timestamp.wrapping_add(timestamp);
        }
        let mix = Room::new().hear(&l16(), arrivals, 170);
        mix.blocks(60..150).assert_tone(0.93);
        assert_eq!(mix.blocks(160..170).levels(), [0.0; 2]);
    }
}

#[test]
fn a_stray_from_long_ago_does_not_silence_a_stream() {
    let mut arrivals = Vec::from_iter(on_time(packets(&l16(), 100)));
    let (at, (mut header, payload)) = arrivals[0].clone();
    header.sequence = header.sequence.wrapping_sub(1);
    header.timestamp = header.timestamp.wrapping_sub(1 << 30);
    arrivals.insert(1, (at, (header, payload)));
    Room::new().hear(&l16(), arrivals, 120).blocks(5..100).assert_tone(0.93);
}

#[test]
fn a_clock_that_drifts_leaves_no_gap_and_no_backlog() {
    for format in [l16(), StreamFormat::audio("PCMU", 8_000, 1)] {
        // Left alone, this would come to 180 ms.
        for pace in [0.997, 1.003] {
            let drifting = on_time(packets(&format, 3_000))
                .map(|(at, packet)| ((at as f64 * pace) as usize, packet));
            let end = (3_000.0 * pace) as usize;
            let mix = Room::new().hear(&format, drifting, end + 20);
            mix.blocks(5..end).assert_tone(0.93);
            assert_eq!(mix.blocks(end + 10..end + 20).levels(), [0.0; 2]);
        }
    }
}

#[test]
fn a_backlog_is_made_up_in_silence_and_costs_no_sound() {
    let mut arrivals =
        Vec::from_iter(on_time(packets(&l16(), 400)).map(|(at, it)| (at.saturating_sub(500), it)));
    arrivals[250..300].iter_mut().for_each(|(_, (_, payload))| payload.fill(0));
    let envelope = Room::new().hear(&l16(), arrivals, 420).envelope();
    let loud = envelope.iter().filter(|&&level| level > 0.5).count();
    assert!(
        (347..=354).contains(&loud) && envelope[388..].iter().all(|&level| level == 0.0),
        "{envelope:.1?}"
    );
}

#[test]
fn any_packets_are_harmless_and_an_unknown_format_is_told_of_once() {
    let mut roll = dice(3);
    for format in formats() {
        let mut room = Room::new();
        let mix = room.mix(300, |room, index| {
            for _ in 0..roll(8) {
                let [sequence, timestamp] = [(1, 1 << 16), (960, 1 << 31)].map(|(step, most)| {
                    if roll(4) == 0 { 2 * roll(most) } else { index * step + roll(3 * step) }
                });
                let header = RtpHeader {
                    marker: false,
                    sequence: sequence as u16,
                    timestamp: timestamp as u32,
                    ssrc: roll(6) as u32,
                };
                let len = [0, 1, 2, 3, 40, 400, 4_000][roll(7)];
                room.push(
                    room.source,
                    &format,
                    (header, (0..len).map(|_| roll(256) as u8).collect()),
                );
            }
        });
        assert!(mix.0.as_flattened().iter().all(|sample| sample.abs() < 1.0));
        assert!(room.mixer.losses().played > 50);
    }
    let mut room = Room::new();
    room.hear(&StreamFormat::audio("G722", 8_000, 1), on_time(packets(&l16(), 3)), 9);
    assert_eq!(
        room.mixer.next_problem(),
        Some((room.source, Problem::Format("G722".into(), 8_000, 1)))
    );
    assert_eq!(room.mixer.next_problem(), None);
}

#[test]
fn a_mixer_takes_256_streams_and_4_from_one_entity() {
    for (entities, most) in [(1, 4), (65, 256)] {
        let (mut room, packet) = (Room::new(), packets(&l16(), 1).remove(0));
        let ids = (0..entities).map(|n| room.edit().ensure_path(&format!("/{n}")).unwrap());
        let ids = Vec::from_iter(ids);
        for n in 0..=most {
            assert_eq!(room.mixer.next_problem(), None);
            let header = RtpHeader { ssrc: n as u32, ..packet.0 };
            room.push(ids[n % entities], &l16(), (header, packet.1.clone()));
        }
        assert_eq!(room.mixer.next_problem(), Some((ids[most % entities], Problem::Crowded)));
    }
}
