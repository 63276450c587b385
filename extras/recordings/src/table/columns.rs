//! Which column holds what, from the names in a header.

use super::tree::TreeColumns;
use crate::Fault;
use crate::convention::{Unit, named_unit};

/// The quantities of a row, in TUM's order.
pub(super) const QUANTITIES: [&str; 8] = ["time", "x", "y", "z", "qx", "qy", "qz", "qw"];
const TIME: usize = 0;
const POSITION: usize = 1;
const ROTATION: usize = 4;

// Names are compared in lower case, with everything but letters and digits taken out.
const WRAPPERS: [&str; 4] = ["field", "pose", "pose", "transform"];
const TIME_NAMES: [&str; 7] = ["t", "ts", "time", "timestamp", "stamp", "elapsed", "elapsedtime"];
const POSITION_NAMES: [&str; 10] =
    ["", "t", "p", "pos", "position", "trans", "translation", "loc", "location", "prsr"];
const ROTATION_NAMES: [&str; 9] =
    ["q", "quat", "quaternion", "r", "rot", "rotation", "ori", "orientation", "qrs"];
const LENGTH_UNITS: [&str; 6] = ["", "m", "cm", "mm", "in", "ft"];

/// Where each quantity is in a row.
pub(super) struct Columns {
    pub(super) count: usize,
    pub(super) time: usize,
    pub(super) ticks_per_second: f64,
    pub(super) position: Option<[usize; 3]>,
    /// The position's, if the header names one.
    pub(super) unit: Option<Unit>,
    pub(super) rotation: Option<[usize; 4]>,
    pub(super) tree: Option<TreeColumns>,
    pub(super) is_named: bool,
    pub(super) ignored: Vec<String>,
}

impl Columns {
    /// The layout of a file with no header: whole poses, or positions alone.
    pub(super) fn tum(count: usize) -> Option<Self> {
        matches!(count, 4 | 8).then(|| Self {
            count,
            time: 0,
            ticks_per_second: 1.0,
            position: Some([1, 2, 3]),
            unit: None,
            rotation: (count == 8).then_some([4, 5, 6, 7]),
            tree: None,
            is_named: false,
            ignored: Vec::new(),
        })
    }

    /// The layout that a header describes.
    pub(super) fn named(names: &[String]) -> Result<Self, Fault> {
        let mut found = [None::<usize>; QUANTITIES.len()];
        let mut ignored = Vec::new();
        for (column, name) in names.iter().enumerate() {
            let Some(quantity) = quantity(name) else {
                ignored.extend((!name.is_empty()).then(|| name.clone()));
                continue;
            };
            if let Some(first) = found[quantity].replace(column) {
                return Err(Fault::RepeatedColumn {
                    what: QUANTITIES[quantity],
                    first: names[first].as_str().into(),
                    second: name.as_str().into(),
                });
            }
        }
        let time = found[TIME].ok_or(Fault::MissingColumn(QUANTITIES[TIME]))?;
        let position = all_or_none((&found, &QUANTITIES), POSITION)?;
        let rotation = all_or_none((&found, &QUANTITIES), ROTATION)?;
        if rotation.is_none() {
            if let Some(name) = ignored.iter().find(|name| is_numbered_quaternion(name)) {
                return Err(Fault::NumberedQuaternion(name.as_str().into()));
            }
            position.ok_or(Fault::MissingColumn(QUANTITIES[POSITION]))?;
        }
        let ticks_per_second =
            time_scale(&names[time]).ok_or_else(|| Fault::TimeUnit(names[time].as_str().into()))?;
        let (count, tree) = (names.len(), TreeColumns::among(names, &mut ignored)?);
        Ok(Self {
            count,
            time,
            ticks_per_second,
            position,
            unit: shared_unit(position.iter().flatten().map(|&column| &*names[column]))?,
            rotation,
            tree,
            is_named: true,
            ignored,
        })
    }
}

/// The columns of the `N` quantities from `first` on, which make sense only together.
pub(super) fn all_or_none<const N: usize>(
    (found, names): (&[Option<usize>], &[&'static str]),
    first: usize,
) -> Result<Option<[usize; N]>, Fault> {
    let found = &found[first..first + N];
    match found.iter().position(Option::is_none) {
        None => Ok(Some(std::array::from_fn(|i| found[i].unwrap_or_default()))),
        Some(_) if found.iter().all(Option::is_none) => Ok(None),
        Some(missing) => Err(Fault::MissingColumn(names[first + missing])),
    }
}

/// The index in [`QUANTITIES`] of what a column's name stands for.
pub(super) fn quantity(name: &str) -> Option<usize> {
    let (stem, _) = stem_and_unit(name);
    if time_suffix(&stem).is_some() {
        return Some(TIME);
    }
    let stem = unwrapped(&stem);
    let position = position_axis(stem).map(|(axis, _)| axis);
    // A bare `w` counts, so that `time,x,y,z,w` is refused and not taken for a position.
    let rotation = axis(stem, "xyzw", &ROTATION_NAMES).or((stem == "w").then_some(3));
    position.map(|axis| POSITION + axis).or(rotation.map(|axis| ROTATION + axis))
}

fn unwrapped(stem: &str) -> &str {
    WRAPPERS.iter().fold(stem, |stem, wrapper| stem.strip_prefix(wrapper).unwrap_or(stem))
}

fn axis(stem: &str, axes: &str, names: &[&str]) -> Option<usize> {
    axes.chars().position(|axis| {
        let rest = [stem.strip_suffix(axis), stem.strip_prefix(axis)];
        rest.iter().flatten().any(|rest| names.contains(rest))
    })
}

/// If `stem` names a coordinate, which, and the unit at its end, which may be empty.
fn position_axis(stem: &str) -> Option<(usize, &'static str)> {
    let with = |unit| Some((axis(stem.strip_suffix(unit)?, "xyz", &POSITION_NAMES)?, unit));
    LENGTH_UNITS.into_iter().find_map(with)
}

/// The unit that any of the coordinates' names gives, and none contradicts.
fn shared_unit<'a>(names: impl Iterator<Item = &'a str>) -> Result<Option<Unit>, Fault> {
    let mut shared = None;
    for name in names {
        let (stem, in_brackets) = stem_and_unit(name);
        let at_end = position_axis(unwrapped(&stem)).map_or("", |(_, unit)| unit);
        for word in [&in_brackets, at_end].into_iter().filter(|word| !word.is_empty()) {
            let unit = named_unit(word).filter(|&unit| shared.is_none_or(|other| other == unit));
            shared = Some(unit.ok_or_else(|| Fault::LengthUnit(name.into()))?);
        }
    }
    Ok(shared)
}

/// Some programs count the scalar part first and others last.
fn is_numbered_quaternion(name: &str) -> bool {
    let (stem, _) = stem_and_unit(name);
    stem.strip_suffix(['0', '1', '2', '3', '4'])
        .is_some_and(|rest| rest.starts_with('q') && ROTATION_NAMES.contains(&rest))
}

/// Splits `Time [ms]` into `time` and `ms`.
pub(super) fn stem_and_unit(name: &str) -> (String, String) {
    let plain = |text: &str| {
        let letters = text.chars().filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let (stem, unit) = name.split_once(['[', '(']).unwrap_or((name, ""));
    (plain(stem), plain(unit))
}

/// If `stem` names the time, the unit at its end, which may be empty.
fn time_suffix(stem: &str) -> Option<&str> {
    let bare_unit = (stem.len() > 2).then_some(stem);
    TIME_NAMES
        .iter()
        .filter_map(|name| stem.strip_prefix(name))
        .chain(bare_unit)
        .find(|unit| ticks_per_second(unit).is_some())
}

fn time_scale(name: &str) -> Option<f64> {
    let (stem, unit) = stem_and_unit(name);
    match unit.as_str() {
        "" => ticks_per_second(time_suffix(&stem)?),
        unit => ticks_per_second(unit),
    }
}

fn ticks_per_second(unit: &str) -> Option<f64> {
    match unit {
        "" | "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "ms" | "msec" | "millis" | "milliseconds" => Some(1e3),
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => Some(1e6),
        "ns" | "nsec" | "nanos" | "nanoseconds" => Some(1e9),
        _ => None,
    }
}
