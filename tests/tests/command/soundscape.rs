//! Tones from ffmpeg and stored speech, through `dive stream mix`, measured on what it writes.

use dive_tests::lab::eventually;

use super::*;

fn ffmpeg(user: &User, words: &str) -> Running {
    ffmpeg_on(user, &user.desk, words)
}

fn ffmpeg_on(user: &User, machine: &Machine, words: &str) -> Running {
    let mut command = machine.command("ffmpeg");
    command.args(["-nostdin", "-v", "error"]).args(words.split(' ')).current_dir(&user.home);
    Running::new(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()))
}

/// The frames of a file, as ffmpeg reads it.
fn frames(user: &User, file: &str) -> Vec<[f64; 2]> {
    ffmpeg(user, &format!("-y -i {file} -ar 48000 -f f64le frames.raw")).wait().output();
    let bytes = fs::read(user.home.path().join("frames.raw")).unwrap();
    let samples =
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
    samples.as_chunks().0.into()
}

/// The amplitude of a tone in each ear, in the 100 ms where it is loudest.
fn amplitudes(frames: &[[f64; 2]], hertz: f64) -> [f64; 2] {
    let step = std::f64::consts::TAU * hertz / 48_000.0;
    [0, 1].map(|ear| {
        let amplitude = |span: &[[f64; 2]]| {
            let against = |wave: fn(f64) -> f64| -> f64 {
                span.iter()
                    .zip(0..)
                    .map(|(frame, at)| frame[ear] * wave(step * f64::from(at)))
                    .sum()
            };
            against(f64::sin).hypot(against(f64::cos)) / 2_400.0
        };
        frames.chunks_exact(4_800).map(amplitude).fold(0.0, f64::max)
    })
}

#[test]
fn the_left_is_louder_on_the_left_and_the_far_is_fainter_in_wav_and_in_rtp() {
    let user = User::new(5);
    let _peer = user.start("peer lobby");
    let sources = [
        ("left", "[-1,0,0]", 400, "opus", "libopus"),
        ("far", "[-4,0,0]", 700, "pcmu", "pcm_mulaw -ar 8000"),
        ("right", "[1,0,0]", 1_100, "l16/44100", "pcm_s16be"),
    ];
    let layout = sources.map(|(name, at, ..)| format!("mk /{name}\nset /{name} position {at}\n"));
    user.pipe("shell lobby", &format!("mk /ears\n{}", layout.concat())).output();
    let mixer = user.start_on(
        &user.desk,
        "stream mix lobby /ears --wav mix.wav --to 127.0.0.1:5006 --sdp mix.sdp",
    );
    let ports = [6_000, 6_002, 6_004];
    let _senders =
        Vec::from_iter(sources.iter().zip(ports).map(|((name, _, _, format, _), port)| {
            user.start(&format!(
                "stream send lobby /{name} --listen 127.0.0.1:{port} --format {format}"
            ))
        }));
    let _tones =
        Vec::from_iter(sources.iter().zip(ports).map(|((_, _, hertz, _, codec), port)| {
            ffmpeg_on(
                &user,
                &user.server,
                &format!(
                    "-re -f lavfi -i sine={hertz}:d=120 -c:a {codec} -f rtp rtp://127.0.0.1:{port}"
                ),
            )
        }));
    let hears_all = |frames: &[[f64; 2]]| {
        sources.iter().all(|source| amplitudes(frames, source.2.into())[0] > 0.01)
    };
    eventually("the three tones", || {
        fs::metadata(user.home.path().join("mix.wav")).unwrap().len() > 200_000
            && hears_all(&frames(&user, "mix.wav"))
    });
    ffmpeg(&user, "-protocol_whitelist file,udp,rtp -i mix.sdp -t 2 played.wav").wait().output();
    let ended = mixer.signal(Signal::INT);
    assert_eq!(ended.code, Some(0), "{}", ended.errors);

    let bytes = fs::read(user.home.path().join("mix.wav")).unwrap();
    assert_eq!(u32::from_le_bytes(bytes[40..44].try_into().unwrap()) as usize, bytes.len() - 44);
    for file in ["mix.wav", "played.wav"] {
        let frames = frames(&user, file);
        let [left, far, right] = sources.map(|source| amplitudes(&frames, source.2.into()));
        println!("{file}: left {left:.4?}, far {far:.4?}, right {right:.4?}");
        assert!(left[0] > 3.0 * left[1] && far[0] > 3.0 * far[1] && right[1] > 3.0 * right[0]);
        assert!((3.0..5.0).contains(&(left[0] / far[0])) && (0.1..0.15).contains(&left[0]));
    }
}

#[test]
fn a_stored_sound_is_heard_when_started_and_mistakes_are_named() {
    let user = User::new(0);
    let _peer = user.start("peer lobby");
    ffmpeg(&user, "-f lavfi -i sine=500:d=0.3 bell.wav").wait().output();
    user.save("notes.wav", "some text");
    let script = "mk /ears\nsound /bell bell.wav\nset /bell position [2,0,0]\ncheck /bell\n";
    user.pipe("shell lobby", script).output();
    for (words, cause) in [
        ("sound lobby /other notes.wav", "no WAV file"),
        ("start lobby /bell speed=-1", "forwards"),
        ("stream mix lobby /ears --wav bell.wav", "--force"),
        ("stream mix lobby /ears --wav nowhere/mix.wav", "cannot write nowhere/mix.wav"),
        ("stream mix lobby /ears --wav day.wav --seconds 22370", "at most 22369 seconds"),
    ] {
        user.pipe(words, "").assert_failed(cause);
    }

    user.run("stream mix lobby /ears --wav quiet.wav --seconds 0.5");
    assert_eq!(frames(&user, "quiet.wav"), [[0.0; 2]; 24_000]);
    user.run("start lobby /bell loop=repeat");
    user.run("stream mix lobby /ears --wav loud.wav --seconds 0.5");
    let [left, right] = amplitudes(&frames(&user, "loud.wav"), 500.0);
    assert!(right > 5.0 * left && (right - 0.125 / 2.0).abs() < 0.003, "{left} {right}");
}
