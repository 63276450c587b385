//! The keyframes for one part of one entity, and what lies between them. That follows Appendix C of
//! the glTF 2.0 specification.

use alloc::vec::Vec;

use glam::DQuat;
use smallvec::SmallVec;

use super::{AnimationError, Array, MAX_CHANNELS, Source, fields, reference, text};
use crate::wire::{Item, Reader, skip_value};
use crate::{EntityId, Value};

/// The most morph targets that a channel may have weights for.
const MAX_WEIGHTS: usize = 1_024;

/// The numbers of one value, all finite. A rotation has unit length.
pub(crate) type Sample = SmallVec<[f64; 4]>;

/// What of an entity a channel moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Animated {
    /// Three numbers.
    Position,
    /// Four: a quaternion, as x, y, z and w.
    Rotation,
    /// Three.
    Scale,
    /// One for each morph target.
    Weights,
}

impl Animated {
    const NAMES: [(Self, &str); 4] = [
        (Self::Position, "position"),
        (Self::Rotation, "rotation"),
        (Self::Scale, "scale"),
        (Self::Weights, "weights"),
    ];
}

/// How a value goes from one keyframe to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// Evenly, and for a rotation the shorter way round.
    #[default]
    Linear,
    /// It stays until the next.
    Step,
    /// Along a Hermite spline: each value lies between the tangents that enter and leave it.
    Cubic,
    /// As linear, but starting from rest.
    EaseIn,
    /// As linear, but coming to rest.
    EaseOut,
    /// As linear, but from rest to rest.
    EaseInOut,
}

impl Interpolation {
    const NAMES: [(Self, &str); 6] = [
        (Self::Linear, "linear"),
        (Self::Step, "step"),
        (Self::Cubic, "cubic"),
        (Self::EaseIn, "ease_in"),
        (Self::EaseOut, "ease_out"),
        (Self::EaseInOut, "ease_in_out"),
    ];

    /// The share of the way that is gone in a share of the time.
    fn ease(self, t: f64) -> f64 {
        match self {
            Self::EaseIn => t * t,
            Self::EaseOut => t * (2.0 - t),
            Self::EaseInOut => t * t * (3.0 - 2.0 * t),
            _ => t,
        }
    }
}

/// One channel, for [`Editor::define_animation`](crate::Editor::define_animation).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keyframes<'a> {
    /// The entity that it moves.
    pub target: EntityId,
    /// What of that.
    pub key: Animated,
    /// Rising seconds.
    pub times: &'a [f64],
    /// The numbers of the value at each time, end to end.
    pub values: &'a [f64],
    /// What lies between them.
    pub interpolation: Interpolation,
}

impl From<Keyframes<'_>> for Value {
    fn from(Keyframes { target, key, times, values, interpolation }: Keyframes<'_>) -> Self {
        let list = |numbers: &[f64]| Value::List(numbers.iter().map(|&n| n.into()).collect());
        let entries = [
            ("target", Value::reference(target)),
            ("key", Animated::NAMES[key as usize].1.into()),
            ("times", list(times)),
            ("values", list(values)),
            ("interpolation", Interpolation::NAMES[interpolation as usize].1.into()),
        ];
        Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

/// An array, and the bytes of the property that it is in.
pub(crate) type Held<'a> = (&'a Array, &'a [u8]);

pub(crate) struct Channel {
    pub(crate) target: EntityId,
    pub(crate) key: Animated,
    interpolation: Interpolation,
    pub(crate) times: Source,
    pub(crate) values: Source,
}

impl Channel {
    /// How many channels a property has, unless that is too many.
    pub(crate) fn count(bytes: &[u8]) -> Option<usize> {
        let Item::List(len @ 1..=MAX_CHANNELS) = Reader(bytes).take().ok()? else { return None };
        Some(len)
    }

    pub(crate) fn read_all(
        bytes: &[u8],
    ) -> Result<Vec<Result<Self, &'static str>>, AnimationError> {
        let (count, mut reader) =
            (Self::count(bytes).ok_or(AnimationError::Channels)?, Reader(bytes));
        let _ = reader.take::<Item<'_>>();
        let next = |_| {
            let channel = Self::read(reader.clone());
            skip_value(&mut reader).map_err(|_| "it is cut short").and(channel)
        };
        Ok((0..count).map(next).collect())
    }

    fn read(reader: Reader<'_>) -> Result<Self, &'static str> {
        fn named<T: Copy>(names: &[(T, &str)], reader: Reader<'_>) -> Option<T> {
            let name = text(reader)?;
            names.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
        }
        let keys = ["target", "key", "interpolation", "times", "values"];
        let [target, key, interpolation, times, values] =
            fields(reader, keys).ok_or("it must be a map")?;
        Ok(Self {
            target: target.and_then(reference).ok_or("its target must be a reference")?,
            key: key
                .and_then(|key| named(&Animated::NAMES, key))
                .ok_or("its key must be position, rotation, scale or weights")?,
            interpolation: interpolation
                .map_or(Some(Interpolation::Linear), |name| named(&Interpolation::NAMES, name))
                .ok_or("its interpolation must be linear, step, cubic, ease_in, ease_out or ease_in_out")?,
            times: times.and_then(Source::read).ok_or("its times must be an array of finite floats")?,
            values: values.and_then(Source::read).ok_or("its values must be an array of finite floats")?,
        })
    }

    /// The numbers in a value, if its arrays fit each other and its key.
    pub(crate) fn width(&self, times: &Array, values: &Array) -> Result<usize, &'static str> {
        if !times.is_sorted || times.width.is_some_and(|width| width != 1) {
            return Err("its times must rise");
        }
        let elements = times.len * self.elements_a_keyframe();
        let width = match self.key {
            Animated::Position | Animated::Scale => 3,
            Animated::Rotation => 4,
            Animated::Weights if values.len / elements > MAX_WEIGHTS => {
                return Err("it has weights for more than 1,024 morph targets");
            }
            Animated::Weights => (values.len / elements).max(1),
        };
        let is_shaped =
            self.key == Animated::Weights || values.width.is_none_or(|own| own == width);
        let fits = is_shaped && elements.checked_mul(width) == Some(values.len);
        fits.then_some(width).ok_or("its values do not match its times and its key")
    }

    pub(crate) fn last_time((times, bytes): Held<'_>) -> f64 {
        times.get(bytes, times.len - 1)
    }

    /// Its value so far into the animation. `None` if that overflows, or is no rotation.
    pub(crate) fn sample(&self, times: Held<'_>, values: Held<'_>, seconds: f64) -> Option<Sample> {
        let width = self.width(times.0, values.0).ok()?;
        let (time, count) = (|index| times.0.get(times.1, index), times.0.len);
        let (mut next, mut beyond) = (0, count);
        while next < beyond {
            let middle = next.midpoint(beyond);
            (next, beyond) =
                if time(middle) <= seconds { (middle + 1, beyond) } else { (next, middle) };
        }
        let (last, per_keyframe) = (next.saturating_sub(1), self.elements_a_keyframe());
        let element = |index: usize| values.0.numbers(values.1, index * width).take(width);
        let value = |keyframe: usize| element(keyframe * per_keyframe + per_keyframe / 2);

        let (is_rotation, how) = (self.key == Animated::Rotation, self.interpolation);
        let span = time(next) - time(last);
        let t = how.ease((seconds - time(last)) / span);
        let sample: Sample = if next == 0 || next == count || how == Interpolation::Step {
            value(last).collect()
        } else if how == Interpolation::Cubic {
            let (eased, rest) = (Interpolation::EaseInOut.ease(t), 1.0 - t);
            let tangents = element(3 * last + 2).zip(element(3 * next));
            let spline = |((from, to), (leaving, entering)): ((f64, f64), (f64, f64))| {
                (1.0 - eased) * from
                    + eased * to
                    + span * t * rest * (rest * leaving - t * entering)
            };
            value(last).zip(value(next)).zip(tangents).map(spline).collect()
        } else if is_rotation {
            let [from, to] =
                [last, next].map(|keyframe| unit(&value(keyframe).collect::<Sample>()));
            from?.slerp(to?, t).to_array().into()
        } else {
            value(last).zip(value(next)).map(|(from, to)| (1.0 - t) * from + t * to).collect()
        };
        let sample = if is_rotation { unit(&sample)?.to_array().into() } else { sample };
        sample.iter().all(|number| number.is_finite()).then_some(sample)
    }

    fn elements_a_keyframe(&self) -> usize {
        if self.interpolation == Interpolation::Cubic { 3 } else { 1 }
    }
}

fn unit(numbers: &[f64]) -> Option<DQuat> {
    glam::DVec4::from_array(numbers.try_into().ok()?).try_normalize().map(DQuat::from_vec4)
}
