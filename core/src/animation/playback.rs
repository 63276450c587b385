//! When and how something plays, and how far it has come.
//!
//! A playback holds no world time, only a delay from the stamp of the write that made it. So it
//! moves with that stamp when an early write is dated again, and means something in any world that
//! a dump is loaded into.

use super::{fields, number, text};
use crate::wire::Reader;
use crate::{Stamp, Value, WorldTime};

/// What happens at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Looping {
    /// It ends there.
    #[default]
    Once,
    /// It begins again.
    Repeat,
    /// It goes back and forth.
    Bounce,
}

impl Looping {
    /// The three of them.
    pub const ALL: [Self; 3] = [Self::Once, Self::Repeat, Self::Bounce];

    /// How a property says it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Repeat => "repeat",
            Self::Bounce => "bounce",
        }
    }
}

/// How to play an animation or a sound. The default is all of it, once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Playback {
    /// What happens at the end.
    pub looping: Looping,
    /// Its seconds for each of the world's. Below zero it plays backwards.
    pub speed: f64,
    /// How many of its seconds in it begins. The default is its start, or backwards its end.
    pub from: Option<f64>,
    /// After how many of the world's seconds it stops.
    pub length: Option<f64>,
}

impl Default for Playback {
    fn default() -> Self {
        Self { looping: Looping::Once, speed: 1.0, from: None, length: None }
    }
}

/// Whether a playback is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Its start is still to come.
    Waiting,
    /// It plays.
    Running,
    /// It has reached its end, or was stopped.
    Ended,
}

impl Progress {
    /// Its name, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Ended => "ended",
        }
    }
}

/// How far a playback has come at some time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Playhead {
    /// How it plays.
    pub playback: Playback,
    /// When it starts or started.
    pub start: WorldTime,
    /// Whether it is under way.
    pub progress: Progress,
    /// How far into the animation or the sound it is.
    pub seconds: f64,
}

/// A playback as its property has it.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    pub(crate) playback: Playback,
    /// Microseconds from the stamp to the start.
    pub(crate) delay: i64,
}

impl Schedule {
    /// A field that makes no sense counts as absent.
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        let keys = ["loop", "delay", "speed", "from", "length"];
        let [looping, numbers @ ..] = fields(Reader(bytes), keys)?;
        let [delay, speed, from, length] = numbers.map(|field| field.and_then(number));
        let name = looping.and_then(text);
        let looping = Looping::ALL.into_iter().find(|looping| Some(looping.name()) == name);
        let playback = Playback {
            looping: looping.unwrap_or_default(),
            speed: speed.unwrap_or(1.0),
            from,
            length,
        };
        Some(Self { playback, delay: micros(delay.unwrap_or_default()) })
    }

    pub(crate) fn to_value(self) -> Value {
        let Playback { looping, speed, from, length } = self.playback;
        let entries = [
            ("loop", Some(looping.name().into())),
            ("delay", (self.delay != 0).then(|| seconds(self.delay).into())),
            ("speed", (speed != 1.0).then(|| speed.into())),
            ("from", from.map(Value::Float)),
            ("length", length.map(Value::Float)),
        ];
        Value::Map(
            entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect(),
        )
    }

    /// Sets it in world time. Without a duration, what plays has no end.
    pub(crate) fn timeline(self, stamp: Stamp, duration: Option<f64>) -> Timeline {
        let Playback { looping, speed, from, length } = self.playback;
        let from = from.or(duration.filter(|_| speed < 0.0)).unwrap_or_default();
        let left = match (looping, duration) {
            _ if speed == 0.0 => None,
            (Looping::Once, _) if speed < 0.0 => Some(from / -speed),
            (Looping::Once, Some(duration)) => Some((duration - from) / speed),
            _ => None,
        };
        let length = left.into_iter().chain(length).reduce(f64::min).map(|length| length.max(0.0));
        let start = signed(stamp.time()).saturating_add(self.delay);
        let end = length.map(|length| start.saturating_add(micros(length)));
        Timeline { schedule: self, start, end, from, length, duration }
    }
}

/// A playback in world time, in microseconds. One that was loaded may start before the world did.
#[derive(Clone, Copy)]
pub(crate) struct Timeline {
    pub(crate) schedule: Schedule,
    pub(crate) start: i64,
    pub(crate) end: Option<i64>,
    from: f64,
    length: Option<f64>,
    duration: Option<f64>,
}

impl Timeline {
    pub(crate) fn at(&self, time: WorldTime) -> Playhead {
        let (time, Schedule { playback, delay }) = (signed(time), self.schedule);
        // What was started at once has begun, even for a reader whose clock is a little behind.
        let (progress, elapsed) = match self.length {
            _ if time < self.start && delay > 0 => (Progress::Waiting, 0.0),
            Some(length) if self.end <= Some(time) => (Progress::Ended, length),
            _ => (Progress::Running, seconds(time.saturating_sub(self.start).max(0))),
        };
        let gone = (self.from + elapsed * playback.speed).clamp(f64::MIN, f64::MAX);
        let within = |period: f64| match libm::fmod(gone, period) {
            rest if rest < 0.0 => rest + period,
            rest => rest,
        };
        let seconds = match (playback.looping, self.duration) {
            (_, None) => gone.max(0.0),
            (Looping::Repeat, Some(duration)) if duration > 0.0 => within(duration),
            (Looping::Bounce, Some(duration)) if duration > 0.0 => {
                duration - (within(2.0 * duration) - duration).abs()
            }
            (_, Some(duration)) => gone.min(duration),
        };
        let start = WorldTime::from_micros(self.start.max(0).cast_unsigned());
        Playhead { playback, start, progress, seconds: seconds.max(0.0) }
    }

    /// Whether a write came once it had ended. What was loaded never did.
    pub(crate) fn ended_by(&self, stamp: Stamp) -> bool {
        stamp > Stamp::INITIAL && self.end.is_some_and(|end| end <= signed(stamp.time()))
    }

    /// The playback that stops at `time`, unless it stops sooner. `None` if it would never start.
    pub(crate) fn stopped_at(&self, time: WorldTime) -> Option<Playback> {
        let Schedule { playback, delay } = self.schedule;
        let length = seconds(signed(time).saturating_sub(self.start));
        let sooner = playback.length.map_or(length, |own| own.min(length));
        (length >= 0.0 || delay <= 0)
            .then_some(Playback { length: Some(sooner.max(0.0)), ..playback })
    }
}

pub(crate) fn signed(time: WorldTime) -> i64 {
    time.as_micros().try_into().unwrap_or(i64::MAX)
}

fn micros(seconds: f64) -> i64 {
    libm::round(seconds * 1e6) as i64
}

fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
