//! A mixer, and all that it and the streams read: SDP, RTP, codecs' payloads and WAV files.

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use dive_core::{
    DVec3, Duration, EntityId, Incarnation, Instant, Looping, Peer, Playback, RtpHeader,
    StreamFormat, WorldTime,
};
use dive_media::{parse_format, read_rtp, read_sdp, write_rtp, write_sdp};
use dive_soundscape::{Clip, Mixer, OpusEncoder, SOUND};

use crate::loner::loner;
use crate::sample::{Splice, accepted, within};
use crate::script::until_the_end;
use crate::words::{Metres, Number, Seldom};

const SDP: &[u8] = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\n\
    m=audio 5004 RTP/AVP 96 0 8 10 97\r\na=rtpmap:96 opus/48000/2\r\na=fmtp:96 stereo=1\r\n\
    a=rtpmap:97 L16/16000/2\r\nm=video 5006 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n";
const WAV: &[u8] =
    b"RIFF\x40\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0\
    LIST\x03\0\0\0abc\0data\x10\0\0\0\0\x40\0\x60\0\x40\0\0\0\xc0\0\xa0\0\xc0\0\0";
/// Blocks are slow to mix, and a time-out should mean a fault.
const MOST_BLOCKS: u64 = 60;

/// All that reaches one listener.
#[derive(Arbitrary, Debug)]
pub struct Concert {
    #[arbitrary(with = until_the_end)]
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    /// The stream takes one of the formats in this description.
    Describe(u8, Vec<Splice>),
    Name(u8, [u8; 3]),
    /// The next few packets, each with these changes.
    Packets {
        count: u8,
        sequence: Number,
        timestamp: Number,
        ssrc: Seldom<u8>,
        splices: Vec<Splice>,
    },
    Sound {
        splices: Vec<Splice>,
        speed: u8,
        from: Seldom<f64>,
        repeats: bool,
    },
    Move(Metres),
    Scale(f32),
    Mix(u8),
}

struct Hall {
    peer: Peer,
    mixer: Mixer,
    source: EntityId,
    format: StreamFormat,
    header: RtpHeader,
    blocks: u64,
}

impl Concert {
    /// Panics if a sample of the mix is out of range, or something reads back differently.
    pub fn run(&self) {
        let mut peer = loner();
        let mut editor = peer.edit(Instant::ZERO);
        let [ear, source] = ["/ear", "/source"].map(|at| editor.ensure_path(at).expect("a path"));
        editor.set_position(source, DVec3::NEG_Z).expect("a position");
        let header = RtpHeader { marker: false, sequence: 65_530, timestamp: !4_000, ssrc: 0 };
        let (mixer, format) = (Mixer::new(Some(ear)), parse_format("opus").expect("a name"));
        let mut hall = Hall { peer, mixer, source, format, header, blocks: 0 };
        within(0x100_0000, 1, || {
            self.steps.iter().take(64).for_each(|step| hall.take(step));
            hall.take(&Step::Mix(3));
        });
    }
}

fn spliced(sample: &[u8], splices: &[Splice]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    splices.iter().for_each(|splice| splice.apply(&mut bytes));
    bytes
}

impl Hall {
    fn take(&mut self, step: &Step) {
        let now = Instant::ZERO + Duration::from_millis(20 * self.blocks);
        match *step {
            Step::Describe(which, ref splices) => {
                let bytes = spliced(SDP, splices);
                let read = || read_sdp(&String::from_utf8_lossy(&bytes), 5004).ok();
                let formats = within(200, bytes.len(), read);
                assert!(formats.is_some() || !splices.is_empty());
                for format in formats.iter().flatten() {
                    let text = write_sdp(format, ([127, 0, 0, 1], 5004).into());
                    assert_eq!(read_sdp(&text, 5004).ok().as_deref(), Some(&[format.clone()][..]));
                }
                if let Some(formats) = formats {
                    self.format = formats[usize::from(which) % formats.len()].clone();
                }
            }
            Step::Name(which, [high, low, channels]) => {
                let name = ["l16", "pcmu", "pcma"][usize::from(which % 3)];
                let rate = 3 * u32::from(u16::from_be_bytes([high, low]));
                if let Some(format) =
                    accepted(parse_format(&format!("{name}/{rate}/{}", channels % 10)))
                {
                    self.format = format;
                }
            }
            Step::Packets { count, sequence, timestamp, ssrc, ref splices } => {
                self.header.ssrc = ssrc.0.map_or(self.header.ssrc, u32::from);
                (0..=count % 4).for_each(|_| self.send(sequence, timestamp, splices));
            }
            Step::Sound { ref splices, speed, from, repeats } => {
                let bytes = spliced(WAV, splices);
                let clip = accepted(within(2, bytes.len(), || Clip::from_wav(&bytes)));
                assert!(clip.map_or(!splices.is_empty(), |clip| clip.duration() > 0.0));
                let looping = if repeats { Looping::Repeat } else { Looping::Once };
                let playback = Playback {
                    looping,
                    speed: f64::from(speed) / 24.0,
                    from: from.0,
                    length: None,
                };
                let mut editor = self.peer.edit(now);
                editor.set_property(self.source, SOUND, &bytes.into()).expect("a small value");
                accepted(editor.start_playback(self.source, playback, None));
            }
            Step::Move(to) => _ = self.peer.edit(now).set_position(self.source, to.point()),
            Step::Scale(by) => _ = self.peer.edit(now).set_scale(self.source, [by; 3].into()),
            Step::Mix(blocks) => (0..=blocks % 8).for_each(|_| self.mix()),
        }
    }

    fn send(&mut self, sequence: Number, timestamp: Number, splices: &[Splice]) {
        static OPUS: LazyLock<Vec<u8>> = LazyLock::new(|| {
            OpusEncoder::new(24_000).encode(&std::array::from_fn(|at| [(at as f32 / 9.0).sin(); 2]))
        });
        let is_opus = self.format.is("opus");
        let payload = if is_opus { &OPUS[..] } else { &[0x30; 320][..] };
        let frame = usize::from(self.format.channels.max(1)) << u8::from(self.format.is("L16"));
        let samples = if is_opus { 960 } else { payload.len() / frame } as u64;
        self.header.sequence = sequence.near(u64::from(self.header.sequence) + 1) as u16;
        self.header.timestamp = timestamp.near(u64::from(self.header.timestamp) + samples) as u32;
        let datagram = spliced(&write_rtp(96, self.header, payload), splices);
        let Some(packet @ (number, header, payload)) = read_rtp(&datagram) else { return };
        assert_eq!(read_rtp(&write_rtp(number, header, payload)), Some(packet));
        self.mixer.push((self.source, Incarnation(1)), &self.format, header, payload.into());
    }

    fn mix(&mut self) {
        if self.blocks < MOST_BLOCKS {
            std::iter::from_fn(|| self.peer.next_event()).for_each(|it| self.mixer.notice(&it));
            let time = WorldTime::ZERO + Duration::from_millis(20 * self.blocks);
            let block = self.mixer.mix(self.peer.world(), time);
            assert_eq!(block.as_flattened().iter().find(|it| !(-1.0..=1.0).contains(*it)), None);
            self.blocks += 1;
        }
    }
}
