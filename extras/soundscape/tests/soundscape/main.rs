//! Tones go in as packets or stored sounds, and what is asserted is measured on the mix.

mod placing;
mod sounds;
mod streams;

use std::f64::consts::TAU;

use audio_codec_algorithms::{encode_alaw, encode_ulaw};
use dive_core::{
    Config, DVec3, Duration, Editor, EntityId, Incarnation, Instant, Peer, RtpHeader, Seed,
    StreamFormat, Ticket, WorldTime,
};
use dive_soundscape::{BLOCK_FRAMES, Mixer, OpusEncoder, Problem, RATE};

const PITCH: f64 = 440.0;
const AMPLITUDE: f64 = 0.5;
/// In each ear, of the tone from straight ahead at the reference distance.
const LEVEL: f64 = AMPLITUDE / 2.0;

type Packet = (RtpHeader, Vec<u8>);

struct Room {
    peer: Peer,
    mixer: Mixer,
    listener: EntityId,
    source: EntityId,
    millis: u64,
}

impl Room {
    fn new() -> Self {
        let (ticket, seed) =
            (Ticket::open("test").unwrap(), Seed::from_device(b"test", 1).unwrap());
        let mut peer = Peer::new(Config::new(ticket), seed, Instant::ZERO).unwrap();
        let mut editor = peer.edit(Instant::ZERO);
        let [listener, source] =
            ["/listener", "/source"].map(|path| editor.ensure_path(path).unwrap());
        editor.set_position(source, DVec3::NEG_Z).unwrap();
        Self { peer, mixer: Mixer::new(Some(listener)), listener, source, millis: 0 }
    }

    fn time(&self) -> WorldTime {
        WorldTime::ZERO + Duration::from_millis(self.millis)
    }

    fn edit(&mut self) -> Editor<'_> {
        self.peer.edit(Instant::ZERO + Duration::from_millis(self.millis))
    }

    fn push(&mut self, entity: EntityId, format: &StreamFormat, (header, payload): Packet) {
        self.mixer.push((entity, Incarnation(1)), format, header, payload);
    }

    /// Mixes so many blocks, and calls `before` with the index of each.
    fn mix(&mut self, blocks: usize, mut before: impl FnMut(&mut Self, usize)) -> Mix {
        let mut frames = Vec::new();
        for index in 0..blocks {
            before(self, index);
            std::iter::from_fn(|| self.peer.next_event())
                .for_each(|event| self.mixer.notice(&event));
            frames.extend(self.mixer.mix(self.peer.world(), self.time()));
            self.millis += 20;
        }
        Mix(frames)
    }

    /// Mixes while packets arrive from the source, each at its millisecond.
    fn hear(
        &mut self,
        format: &StreamFormat,
        arrivals: impl IntoIterator<Item = (usize, Packet)>,
        blocks: usize,
    ) -> Mix {
        let mut arrivals = Vec::from_iter(arrivals);
        arrivals.sort_by_key(|arrival| arrival.0);
        let mut arrivals = arrivals.into_iter().peekable();
        self.mix(blocks, |room, index| {
            while let Some((_, packet)) = arrivals.next_if(|arrival| arrival.0 <= index * 20) {
                room.push(room.source, format, packet);
            }
        })
    }
}

fn tone(rate: u32, index: usize) -> f64 {
    AMPLITUDE * (TAU * PITCH * index as f64 / f64::from(rate)).sin()
}

fn opus() -> StreamFormat {
    StreamFormat::audio("opus", RATE, 2)
}

fn l16() -> StreamFormat {
    StreamFormat::audio("L16", RATE, 1)
}

/// The tone in packets of 20 ms. Both their numbers wrap within the first second.
fn packets(format: &StreamFormat, count: usize) -> Vec<Packet> {
    let (rate, mut encoder) = (format.clock_rate, OpusEncoder::new(64_000));
    let len = rate as usize / 50;
    let packet = |index: usize| {
        let samples = (index * len..(index + 1) * len).map(|at| tone(rate, at));
        let whole = samples
            .clone()
            .flat_map(|sample| vec![(sample * 32_768.0) as i16; format.channels.into()]);
        let payload = match &*format.encoding {
            "L16" => whole.flat_map(i16::to_be_bytes).collect(),
            "PCMU" => whole.map(encode_ulaw).collect(),
            "PCMA" => whole.map(encode_alaw).collect(),
            _ => encoder.encode(
                &Vec::from_iter(samples.map(|sample| [sample as f32; 2])).try_into().unwrap(),
            ),
        };
        let sequence = 65_510_u16.wrapping_add(index as u16);
        let timestamp = (u32::MAX - rate * 7 / 10).wrapping_add((index * len) as u32);
        (RtpHeader { marker: false, sequence, timestamp, ssrc: 7 }, payload)
    };
    (0..count).map(packet).collect()
}

fn on_time(packets: Vec<Packet>) -> impl Iterator<Item = (usize, Packet)> {
    (0..).step_by(20).zip(packets)
}

struct Mix(Vec<[f32; 2]>);

impl Mix {
    fn blocks(&self, blocks: std::ops::Range<usize>) -> Self {
        Self(self.0[blocks.start * BLOCK_FRAMES..blocks.end * BLOCK_FRAMES].into())
    }

    /// The root mean square in each ear.
    fn levels(&self) -> [f64; 2] {
        let power =
            |ear: usize| self.0.iter().map(|frame| f64::from(frame[ear]).powi(2)).sum::<f64>();
        [0, 1].map(|ear| (power(ear) / self.0.len() as f64).sqrt())
    }

    /// The left ear's level in each block, as a share of [`LEVEL`].
    fn envelope(&self) -> Vec<f64> {
        self.0.chunks(BLOCK_FRAMES).map(|block| Self(block.into()).levels()[0] / LEVEL).collect()
    }

    fn pitch(&self) -> f64 {
        let rises = self.0.windows(2).filter(|pair| pair[0][0] < 0.0 && pair[1][0] >= 0.0).count();
        rises as f64 * f64::from(RATE) / self.0.len() as f64
    }

    /// The tone alone, at its loudest, never changes by more than 0.029 from one sample to the next.
    #[track_caller]
    fn assert_smooth(&self, most: f32) {
        let step = |pair: &[[f32; 2]]| {
            (pair[1][0] - pair[0][0]).abs().max((pair[1][1] - pair[0][1]).abs())
        };
        let click =
            self.0.windows(2).map(step).enumerate().find(|&(_, step)| step.is_nan() || step > most);
        assert_eq!(click, None, "a click, at this frame");
    }

    #[track_caller]
    fn assert_tone(&self, least: f64) {
        let envelope = self.envelope();
        assert!(envelope.iter().all(|level| (least..1.2).contains(level)), "{envelope:.2?}");
        assert!((self.pitch() / PITCH - 1.0).abs() < 0.015, "{} Hz", self.pitch());
    }
}

/// The same numbers at every run, each below `limit`.
fn dice(mut state: u64) -> impl FnMut(usize) -> usize {
    move |limit| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    }
}
