//! `dive stream mix`: all that an entity hears, as one stereo signal.

use std::fs::File;
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use dive_media::{Notice, aim, check_sdp_file, save_sdp, write_rtp};
use dive_soundscape::{BLOCK_FRAMES, BLOCK_TIME, Block, Losses, Mixer, OpusEncoder, RATE, WavFile};
use dive_std::{Entity, EntityId, Host, Medium, RtpHeader, StreamFormat, StreamPacket};

use super::tell;
use crate::arguments::ViewArgs;
use crate::output::note;
use crate::record::parse_seconds;
use crate::session::Session;

/// After a stall, a player has no use for blocks that are later than this.
const STALE: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(group(ArgGroup::new("output").args(["wav", "to"]).required(true).multiple(true)))]
pub(crate) struct Mix {
    #[command(flatten)]
    view: ViewArgs,
    /// The entity that hears, facing along its -Z; it need not exist yet
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    listener: String,
    /// Write a stereo WAV file
    #[arg(long, value_name = "FILE")]
    wav: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "wav")]
    force: bool,
    /// Send stereo Opus over RTP to a player there
    #[arg(long, value_name = "HOST:PORT")]
    to: Option<String>,
    /// Write the player's SDP file here
    #[arg(long, value_name = "FILE", requires = "to")]
    sdp: Option<PathBuf>,
    /// The Opus stream's kilobits a second
    #[arg(long, value_name = "KBIT", default_value_t = 48, requires = "to")]
    #[arg(value_parser = clap::value_parser!(u32).range(6..=256))]
    bitrate: u32,
    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, value_name = "N", value_parser = parse_seconds)]
    seconds: Option<Duration>,
}

impl Mix {
    pub(crate) fn run(self) -> Result<()> {
        if let Some(path) = &self.wav {
            ensure!(
                self.force || !path.is_file(),
                "{} exists; --force replaces it",
                path.display()
            );
            ensure!(
                self.seconds.is_none_or(|seconds| seconds <= WavFile::LONGEST),
                "a WAV file holds at most {} seconds",
                WavFile::LONGEST.as_secs()
            );
        }
        self.sdp.as_deref().map(check_sdp_file).transpose()?;
        let mut player = self.to.as_deref().map(|to| Player::new(to, self.bitrate)).transpose()?;
        let blame = || format!("cannot write {}", self.wav.clone().unwrap_or_default().display());

        let mut wav = None;
        let session =
            Session::stay_after(self.view.world.start(self.view.groups, false)?, |host| {
                // A file may have come while the peer was joining. A pipe or a device is written to.
                let create = |path: &Path| {
                    let may_exist = self.force || path.metadata().is_ok_and(|it| !it.is_file());
                    let mut file = File::options();
                    file.write(true).create(true).truncate(true).create_new(!may_exist);
                    WavFile::new(file.open(path)?)
                };
                wav = self.wav.as_deref().map(create).transpose().with_context(blame)?;
                if let Some((path, player)) = self.sdp.as_ref().zip(player.as_ref()) {
                    save_sdp(path, &player.format, player.to)?;
                }
                host.streams().listen(Medium::Audio, true);
                // This joins the channels.
                host.poll(Duration::ZERO)?;
                Ok(player
                    .as_ref()
                    .map_or(String::new(), |player| format!("; giving RTP to {}", player.to)))
            })?;
        let Some(mut session) = session else {
            return Ok(());
        };
        if session.host.world().find(&self.listener).is_none() {
            note(format_args!(
                "dive: nothing is in view at {} yet; silent until then",
                self.listener
            ));
        }

        let (mut mixer, began, mut mixed) = (Mixer::new(None), Instant::now(), Duration::ZERO);
        let end = self.seconds.unwrap_or(Duration::MAX);
        while mixed < end && session.poll(mixed.saturating_sub(began.elapsed()))? {
            feed(&mut mixer, &mut session.host);
            let Some(late) = began.elapsed().checked_sub(mixed) else { continue };
            let block = mix(&mut mixer, &mut session.host, &self.listener, late);
            wav.iter_mut().try_for_each(|wav| wav.write(&block)).with_context(blame)?;
            player.iter_mut().for_each(|player| player.send(&block, late));
            mixed += BLOCK_TIME;
        }
        wav.map(WavFile::finish).transpose().with_context(blame)?;
        let (Losses { played, concealed, dropped, .. }, seconds) =
            (mixer.losses(), mixed.as_secs_f64());
        note(format_args!(
            "mixed {seconds:.1} s; packets: {played} played, {concealed} concealed, {dropped} dropped"
        ));
        session.leave()
    }
}

fn feed(mixer: &mut Mixer, host: &mut Host) {
    std::iter::from_fn(|| host.next_event()).for_each(|event| mixer.notice(&event));
    while let Some(StreamPacket { entity, sender, format, header, payload, .. }) =
        host.streams().next_packet()
    {
        mixer.push((entity, sender), &format, header, payload);
    }
}

fn mix(mixer: &mut Mixer, host: &mut Host, listener: &str, late: Duration) -> Block {
    let (time, world) =
        (host.world_time().unwrap_or_default() - dive_core::Duration::from(late), host.world());
    mixer.set_listener(world.find(listener).map(Entity::id));
    let block = mixer.mix(world, time);
    let path = |id: EntityId| world.entity(id).map_or_else(|| id.to_string(), Entity::path);
    while let Some((id, problem)) = mixer.next_problem() {
        note(format_args!("dive: {} is not heard: {problem}", path(id)));
    }
    block
}

/// Where the mix goes as RTP.
struct Player {
    socket: UdpSocket,
    to: SocketAddr,
    format: StreamFormat,
    encoder: OpusEncoder,
    header: RtpHeader,
    is_failing: bool,
}

impl Player {
    fn new(to: &str, kilobits: u32) -> Result<Self> {
        let (socket, to) = aim(to)?;
        // RFC 3550 has all three start at random.
        let [ssrc, timestamp, sequence] = [getrandom::u32()?, getrandom::u32()?, getrandom::u32()?];
        let header = RtpHeader { marker: true, sequence: sequence as u16, timestamp, ssrc };
        let parameters = "sprop-stereo=1".into();
        let format = StreamFormat { parameters, ..StreamFormat::audio("opus", RATE, 2) };
        let encoder = OpusEncoder::new(kilobits * 1_000);
        Ok(Self { socket, to, format, encoder, header, is_failing: false })
    }

    fn send(&mut self, block: &Block, late: Duration) {
        if late < STALE {
            let packet =
                write_rtp(self.format.payload_type, self.header, &self.encoder.encode(block));
            let sent = self.socket.send_to(&packet, self.to);
            if let (false, Err(error)) =
                (std::mem::replace(&mut self.is_failing, sent.is_err()), sent)
            {
                tell(Notice::Unsent(error));
            }
            (self.header.marker, self.header.sequence) =
                (false, self.header.sequence.wrapping_add(1));
        }
        self.header.timestamp = self.header.timestamp.wrapping_add(BLOCK_FRAMES as u32);
    }
}
