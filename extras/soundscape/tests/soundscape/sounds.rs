use dive_core::{Looping, Playback};
use dive_soundscape::Clip;
use hound::{SampleFormat, WavSpec, WavWriter};

use super::*;

const REPEAT: Playback =
    Playback { looping: Looping::Repeat, speed: 1.0, from: None, length: None };

/// The tone, for 200 ms.
fn wav(sample_rate: u32, channels: u16, bits_per_sample: u16) -> Vec<u8> {
    let sample_format = if bits_per_sample == 32 { SampleFormat::Float } else { SampleFormat::Int };
    let mut file = std::io::Cursor::new(Vec::new());
    let mut writer = WavWriter::new(
        &mut file,
        WavSpec { channels, sample_rate, bits_per_sample, sample_format },
    )
    .unwrap();
    for index in 0..sample_rate as usize / 5 * usize::from(channels) {
        let sample = tone(sample_rate, index / usize::from(channels));
        match sample_format {
            SampleFormat::Float => writer.write_sample(sample as f32),
            SampleFormat::Int => {
                writer.write_sample((sample * f64::from(1 << (bits_per_sample - 1))) as i32)
            }
        }
        .unwrap();
    }
    writer.finalize().unwrap();
    file.into_inner()
}

fn room_with(sound: Vec<u8>) -> (Room, EntityId) {
    let mut room = Room::new();
    let source = room.source;
    room.edit().set_property(source, "sound", &sound.into()).unwrap();
    (room, source)
}

#[test]
fn a_sound_plays_whole_each_time_that_it_is_started() {
    for sound in [wav(48_000, 1, 16), wav(22_050, 2, 24), wav(8_000, 1, 8), wav(96_000, 2, 32)] {
        let (mut room, bell) = room_with(sound);
        let mix = room.mix(80, |room, index| {
            // The second start is learnt of only after the sound would have ended.
            let at = room.time() - Duration::from_millis(if index == 50 { 220 } else { 0 });
            if [20, 50].contains(&index) {
                room.edit().start_playback(bell, Playback::default(), Some(at)).unwrap();
            }
        });
        [21..30, 51..60]
            .map(|range| mix.blocks(range).envelope())
            .concat()
            .iter()
            .for_each(|level| assert!((level - 1.0).abs() < 0.05, "{level}"));
        assert_eq!([0..20, 32..50, 62..80].map(|range| mix.blocks(range).levels()), [[0.0; 2]; 3]);
        mix.assert_smooth(0.045);
    }
}

#[test]
fn a_loop_is_placed_joined_late_and_stopped_without_a_click() {
    let (mut room, fountain) = room_with(wav(44_100, 1, 16));
    room.edit().start_playback(fountain, REPEAT, None).unwrap();
    room.millis = 60_007;
    let mix = room.mix(100, |room, index| match index {
        50 => room.edit().set_position(fountain, DVec3::NEG_X * 2.0).unwrap(),
        80 => assert!(room.edit().stop_playback(fountain, None).unwrap()),
        _ => {}
    });
    mix.blocks(1..50).assert_tone(0.93);
    let [left, right] = mix.blocks(52..80).levels();
    assert!(left > 5.0 * right && left < LEVEL, "{left} {right}");
    assert_eq!(mix.blocks(82..100).levels(), [0.0; 2]);
    mix.assert_smooth(0.045);
}

#[test]
fn it_waits_for_its_time_and_goes_by_its_speed() {
    let (mut room, siren) = room_with(wav(48_000, 1, 16));
    let at = room.time() + Duration::from_secs(1);
    room.edit().start_playback(siren, Playback { speed: 2.0, ..REPEAT }, Some(at)).unwrap();
    let mix = room.mix(100, |_, _| {});
    assert_eq!(mix.blocks(0..50).levels(), [0.0; 2]);
    assert!((mix.blocks(51..100).pitch() - 2.0 * PITCH).abs() < 5.0);
}

#[test]
fn a_damaged_file_is_refused_or_read_but_never_fatal() {
    let (mut room, bell) = room_with(b"OggS and so on".into());
    room.edit().start_playback(bell, REPEAT, None).unwrap();
    assert_eq!(room.mix(5, |_, _| {}).levels(), [0.0; 2]);
    assert!(matches!(room.mixer.next_problem(), Some((id, Problem::Sound(_))) if id == bell));

    let mut roll = dice(4);
    assert_eq!(Clip::from_wav(&wav(8_000, 1, 16)[..44 + 1_600]).unwrap().duration(), 0.1);
    for sound in [wav(8_000, 1, 16), wav(8_000, 2, 24), wav(8_000, 1, 32)] {
        for _ in 0..3_000 {
            let mut sound = sound[..100].to_vec();
            (0..2).for_each(|_| sound[roll(72)] = [0, 1, 255, roll(256) as u8][roll(4)]);
            assert!(Clip::from_wav(&sound).map_or(true, |clip| clip.duration() < 0.1));
        }
    }
}

#[test]
fn a_sound_that_found_no_room_plays_once_there_is_some() {
    let (mut room, bell) = room_with(wav(8_000, 1, 16));
    let (mut editor, sound) = (room.edit(), wav(8_000, 1, 16).into());
    let others = [(); 256].map(|()| {
        let other = editor.create(EntityId::ROOT, "other").unwrap();
        editor.set_property(other, "sound", &sound).unwrap();
        editor.set_property(other, "volume", &0.into()).unwrap();
        editor.start_playback(other, REPEAT, None).unwrap();
        other
    });
    room.mix(1, |_, _| ());
    room.edit().start_playback(bell, REPEAT, None).unwrap();
    let is_silent = |mix: Mix| mix.0.iter().all(|frame| *frame == [0.0; 2]);
    assert!(is_silent(room.mix(3, |_, _| ())));
    room.edit().destroy(others[0]).unwrap();
    assert!(!is_silent(room.mix(5, |_, _| ())));
}
