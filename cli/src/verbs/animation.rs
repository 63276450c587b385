//! The verbs that define, start and stop animations and sounds.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use dive_core::wire::MAX_VALUE;
use dive_core::{Duration, Entity, Looping, Playback, Playhead, Value, WorldTime};
use dive_scenes::vocabulary::ANIMATION;
use dive_soundscape::{Clip, SOUND, is_audible};
use dive_std::Host;

use super::{Cursor, Reply, number};
use crate::json::parse_value;

const CHANNEL_KEYS: [&str; 5] = ["target", "key", "times", "values", "interpolation"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AnimationVerb {
    Define(Vec<Value>),
    Sound(Vec<u8>),
    Start { playback: Playback, delay: f64, from_here: bool },
    Stop { delay: f64 },
    Rewind,
    Playhead,
}

impl AnimationVerb {
    /// `None` if the operands after the path do not fit the verb.
    pub(super) fn new(verb: &str, operands: &[String]) -> Result<Option<Self>> {
        Ok(Some(match (verb, operands) {
            ("animate", [text]) => match parse_value(text)? {
                Value::List(channels) => Self::Define(channels),
                one @ Value::Map(_) => Self::Define(vec![one]),
                _ => bail!("the channels are not a JSON array or object"),
            },
            ("sound", [file]) => {
                Self::Sound(read_sound(file).with_context(|| format!("cannot use {file}"))?)
            }
            ("start", settings) => Self::start(settings)?,
            ("stop", []) => Self::Stop { delay: 0.0 },
            ("stop", [seconds]) => Self::Stop { delay: number(seconds)? },
            ("rewind", []) => Self::Rewind,
            ("playhead", []) => Self::Playhead,
            _ => return Ok(None),
        }))
    }

    fn start(settings: &[String]) -> Result<Self> {
        let (mut playback, mut delay, mut from_here) = (Playback::default(), 0.0, false);
        for setting in settings {
            match setting.split_once('=') {
                Some(("loop", name)) => {
                    let looping = Looping::ALL.into_iter().find(|looping| looping.name() == name);
                    playback.looping = looping.context("loop is once, repeat or bounce")?;
                }
                Some(("speed", speed)) => playback.speed = number(speed)?,
                Some(("from", "here")) => from_here = true,
                Some(("from", seconds)) => playback.from = Some(number(seconds)?),
                Some(("length", seconds)) => playback.length = Some(number(seconds)?),
                Some(("delay", seconds)) => delay = number(seconds)?,
                _ => bail!("{setting:?} is not one of loop=, speed=, from=, length= and delay="),
            }
        }
        ensure!(playback.length.is_none_or(|length| length >= 0.0), "the length is negative");
        Ok(Self::Start { playback, delay, from_here })
    }

    pub(super) fn run(
        self,
        path: &str,
        cursor: &Cursor,
        host: &mut Host,
    ) -> Result<Reply<'static>> {
        let now = host.world_time();
        let (time, found) = (now.unwrap_or_default(), cursor.find(host.world(), path));
        let not_started = || format!("{path} has not been started");
        match self {
            Self::Define(channels) => {
                let defined = define(path, channels, cursor, host);
                defined.with_context(|| format!("cannot define {path}"))?;
            }
            Self::Sound(bytes) => {
                let id = cursor.make(&mut host.edit(), path, &["a3dl:sound".into()])?;
                host.edit().set_property(id, SOUND, &bytes.into())?;
            }
            Self::Start { mut playback, delay, from_here } => {
                let entity = found?;
                check(entity, playback).with_context(|| format!("cannot start {path}"))?;
                let (id, at) = (entity.id(), after(now, delay)?);
                if from_here {
                    playback.from =
                        playhead_of(entity, at.unwrap_or(time)).map(|head| head.seconds);
                }
                host.edit().start_playback(id, playback, at)?;
            }
            Self::Stop { delay } => {
                let id = found?.id();
                ensure!(host.edit().stop_playback(id, after(now, delay)?)?, not_started());
            }
            Self::Rewind => {
                let id = found?.id();
                ensure!(host.edit().rewind(id)?, not_started());
            }
            Self::Playhead => return playhead(found?, time).with_context(not_started),
        }
        Ok(Reply::Done)
    }
}

fn read_sound(file: &str) -> Result<Vec<u8>> {
    // The value's own header takes a few bytes.
    let (most, mut bytes) = (MAX_VALUE - 8, Vec::new());
    File::open(file)?.take(most as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= most, dive_core::Error::ValueTooLarge);
    Clip::from_wav(&bytes)?;
    Ok(bytes)
}

/// Refuses a start that nobody would see or hear.
fn check(entity: Entity<'_>, playback: Playback) -> Result<()> {
    if entity.keys().any(|key| key == "channels") {
        return Ok(entity.check_animation()?);
    }
    let Some(Value::Bytes(bytes)) = entity.property(SOUND) else {
        bail!("it has neither an animation's channels nor a sound");
    };
    Clip::from_wav(&bytes)?;
    ensure!(is_audible(playback), "a sound plays only forwards, at a speed from 0.125 to 8");
    Ok(())
}

fn after(now: Option<WorldTime>, seconds: f64) -> Result<Option<WorldTime>> {
    if seconds == 0.0 {
        return Ok(None);
    }
    let now = now.ok_or(dive_core::Error::Joining)?;
    let span = Duration::from_micros((seconds.abs() * 1e6) as u64);
    Ok(Some(if seconds < 0.0 { now - span } else { now + span }))
}

fn define(path: &str, mut channels: Vec<Value>, cursor: &Cursor, host: &mut Host) -> Result<()> {
    for channel in &mut channels {
        let Value::Map(channel) = channel else { continue };
        if let Some(key) = channel.keys().find(|key| !CHANNEL_KEYS.contains(&key.as_str())) {
            bail!("a channel has {}, and no {key:?}", CHANNEL_KEYS.join(", "));
        }
        if let Some(Value::Text(target)) = channel.get("target") {
            let target = cursor.find(host.world(), target)?.id();
            channel.insert("target".into(), Value::reference(target));
        }
    }
    // As an animation, it and all under it would no longer be drawn.
    let is_taken = cursor.find(host.world(), path).is_ok_and(|entity| !entity.is_a(ANIMATION));
    ensure!(!is_taken, "it exists, and is no animation; give the animation a path of its own");
    host.world().check_channels(&channels)?;
    let id = cursor.make(&mut host.edit(), path, &[])?;
    Ok(host.edit().define_animation(id, channels)?)
}

fn playhead_of(entity: Entity<'_>, time: WorldTime) -> Option<Playhead> {
    let sound = entity.keys().all(|key| key != "channels").then(|| entity.property(SOUND));
    match sound.flatten() {
        Some(Value::Bytes(bytes)) => {
            entity.playhead_within(time, Clip::from_wav(&bytes).ok()?.duration())
        }
        _ => entity.playhead(time),
    }
}

fn playhead(entity: Entity<'_>, time: WorldTime) -> Option<Reply<'static>> {
    let playhead = playhead_of(entity, time)?;
    let progress = playhead.progress.name();
    let entries =
        [("progress".into(), progress.into()), ("seconds".into(), playhead.seconds.into())];
    Some(Reply::Value(Value::Map(entries.into())))
}

#[cfg(test)]
mod tests {
    use crate::testing::Script;

    const RISE: &str =
        r#"'{"target":"/ball","key":"position","times":[0,100],"values":[[0,0,0],[0,8,0]]}'"#;

    #[test]
    fn an_animation_is_defined_started_stopped_and_rewound() {
        let mut script = Script::new();
        script.run(&format!("mk /ball; animate /ball/rise {RISE}")).unwrap();
        let held = script.run("start /ball/rise from=25 length=0; where /ball").unwrap();
        assert!(held.contains(r#""position":[0.0,2.0,0.0]"#), "{held}");
        let head = script.run("start /ball/rise from=here speed=0; playhead /ball/rise").unwrap();
        assert_eq!(head, r#"{"progress":"running","seconds":25.0}"#);
        let back = script.run("stop /ball/rise; rewind /ball/rise; where /ball").unwrap();
        assert!(back.contains(r#""position":[0.0,0.0,0.0]"#), "{back}");
    }

    #[test]
    fn a_refusal_names_the_cause_and_changes_nothing() {
        let mut script = Script::new();
        let before = script.run("mk /ball; dump").unwrap();
        for (verb, cause) in [
            (format!("animate /ball {RISE}"), "a path of its own"),
            (
                format!("animate /a/b {}", RISE.replace("100", "-1")),
                "channel 0: its times must rise",
            ),
            (format!("animate /a/b {}", RISE.replace("/ball", "/bat")), "no such entity: /bat"),
            (format!("animate /a/b {}", RISE.replace("times", "time")), "no \"time\""),
            ("animate /a/b []".into(), "1 to 4,096 channels"),
            ("start /ball".into(), "channels"),
            ("start /ball loop=yes".into(), "once, repeat or bounce"),
            ("stop /ball".into(), "has not been started"),
        ] {
            let error = format!("{:#}", script.run(&verb).unwrap_err());
            assert!(error.contains(cause), "{verb}: {error}");
        }
        assert_eq!(script.run("dump").unwrap(), before);
    }
}
