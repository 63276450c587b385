//! Takes `[SOURCES, BITS_A_SECOND]`, and prints the share of a core that a listener's peer takes to
//! receive that many Opus streams, mix them and encode the mix.

use std::f64::consts::TAU;

use anyhow::{Context, Result, ensure};
use dive_core::{
    Address, Config, DVec3, EntityId, Instant, MAX_DATAGRAM, Medium, Peer, Quat, RtpHeader, Seed,
    StreamFormat, StreamPacket, Ticket, WorldKey,
};
use dive_soundscape::{BLOCK_FRAMES, BLOCK_TIME, Mixer, OpusEncoder, RATE};
use rustix::time::{ClockId, clock_gettime};

/// For the peers to meet, and then to be measured.
const BLOCKS: (usize, usize) = (250, 1_000);
const LOSS: f64 = 0.05;

fn main() -> Result<()> {
    let trial = std::env::args().nth(1).context("no trial is given")?;
    let (count, bitrate): (usize, u32) = serde_json::from_str(&trial)?;
    let (mut dice, mut now) = (fastrand::Rng::with_seed(1), Instant::ZERO);
    let (payloads, format) = (voice(bitrate, &mut dice), StreamFormat::audio("opus", RATE, 2));
    let (mut speaker, mut hearer) = (peer(b"speaker")?, peer(b"hearer")?);
    let sources =
        (0..count).map(|index| source(&mut speaker, index)).collect::<Result<Vec<_>>>()?;
    let listener = hearer.edit(now).ensure_path("/listener")?;
    hearer.streams(now).listen(Medium::Audio, true);
    let (mut mixer, mut encoder) = (Mixer::new(Some(listener)), OpusEncoder::new(48_000));

    let (mut spent, mut quietest) = (0.0, f32::MAX);
    for block in 0..BLOCKS.0 + BLOCKS.1 {
        let is_measured = block >= BLOCKS.0;
        let (sequence, timestamp) = (block as u16, (block * BLOCK_FRAMES) as u32);
        for (index, &source) in sources.iter().enumerate() {
            if is_measured && dice.f64() >= LOSS {
                let header = RtpHeader { marker: false, sequence, timestamp, ssrc: index as u32 };
                speaker.streams(now).send(
                    source,
                    &format,
                    header,
                    &payloads[(block + 7 * index) % payloads.len()],
                )?;
            }
        }
        // Sending is paced, so the datagrams of a block leave over its length.
        let mut datagrams = Vec::new();
        for _ in 0..20 {
            now += (BLOCK_TIME / 20).into();
            datagrams.extend(transmitted(&mut speaker, now));
            transmitted(&mut hearer, now)
                .for_each(|mut it| speaker.receive(now, Address([2; 24]), &mut it));
            if !is_measured {
                datagrams
                    .drain(..)
                    .for_each(|mut it| hearer.receive(now, Address([1; 24]), &mut it));
            }
        }
        hearer.edit(now).set_rotation(listener, Quat::from_rotation_y(block as f32 / 50.0))?;

        let began = processor_time();
        datagrams.iter_mut().for_each(|datagram| hearer.receive(now, Address([1; 24]), datagram));
        std::iter::from_fn(|| hearer.next_event()).for_each(|event| mixer.notice(&event));
        while let Some(StreamPacket { entity, sender, format, header, payload, .. }) =
            hearer.streams(now).next_packet()
        {
            mixer.push((entity, sender), &format, header, payload);
        }
        let mix = mixer.mix(hearer.world(), hearer.world_time().unwrap_or_default());
        ensure!(!encoder.encode(&mix).is_empty(), "the mix was not encoded");
        spent += if is_measured { processor_time() - began } else { 0.0 };
        if block > BLOCKS.0 + 10 {
            quietest = quietest.min(mix.iter().fold(0.0, |peak, frame| frame[0].max(peak)));
        }
    }
    let played = mixer.losses().played as f64 / (count * BLOCKS.1) as f64;
    ensure!(
        played > 0.98 - LOSS && quietest > 0.01,
        "it played {played} of the packets, at {quietest}"
    );
    println!("{}", spent / (BLOCK_TIME * BLOCKS.1 as u32).as_secs_f64());
    Ok(())
}

fn peer(name: &[u8]) -> Result<Peer> {
    let ticket = Ticket::sealed("bench", WorldKey::from_bytes(*b"sixteen randoms!"))?;
    Ok(Peer::new(Config::new(ticket), Seed::from_device(name, 1)?, Instant::ZERO)?)
}

fn source(peer: &mut Peer, index: usize) -> Result<EntityId> {
    let (mut editor, (sin, cos)) = (peer.edit(Instant::ZERO), (index as f64).sin_cos());
    let id = editor.create(EntityId::ROOT, "source")?;
    editor.set_position(id, DVec3::new(sin, 0.0, cos) * (2.0 + index as f64 / 8.0))?;
    Ok(id)
}

fn transmitted(peer: &mut Peer, now: Instant) -> impl Iterator<Item = Vec<u8>> {
    let mut buffer = [0; MAX_DATAGRAM];
    std::iter::from_fn(move || {
        peer.transmit(now, &mut buffer).map(|sent| buffer[..sent.len].into())
    })
}

/// Five seconds of a buzz that wavers, with some noise, and never a pause.
fn voice(bitrate: u32, dice: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let (mut encoder, mut phase) = (OpusEncoder::new(bitrate), 0.0);
    let packet = |block: usize| {
        let pitch = 150.0 + 40.0 * (block as f64 / 5.0).sin();
        encoder.encode(&std::array::from_fn(|_| {
            phase += TAU * pitch / f64::from(RATE);
            let buzz: f64 = (1..20).map(f64::from).map(|n| (n * phase).sin() / n).sum();
            [(); 2].map(|()| (0.2 * buzz + 0.02 * (dice.f64() - 0.5)) as f32)
        }))
    };
    (0..250).map(packet).collect()
}

fn processor_time() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
