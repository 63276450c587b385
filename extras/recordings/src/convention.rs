//! Other programs' axes, units and order of a quaternion's parts.

use std::str::FromStr;

use glam::{DVec3, Quat, Vec3};

use crate::{Error, Excerpt, Recording};

/// What each name stands for. A world's space is glTF's.
const NAMES: [(&str, &str, &str); 8] = [
    ("gltf", "luf", "m"),
    ("z-up", "lbu", "m"),
    ("blender", "lbu", "m"),
    ("ros", "flu", "m"),
    ("ned", "frd", "m"),
    ("optical", "rdf", "m"),
    ("unity", "ruf", "m"),
    ("unreal", "fru", "cm"),
];
/// For each of a world's axes, the letters for its own direction and the opposite.
const DIRECTIONS: [[char; 2]; 3] = [['l', 'r'], ['u', 'd'], ['f', 'b']];

/// So many metres in so many units. Dividing by 1,000 rounds better than multiplying by 0.001.
pub(crate) type Unit = (f64, f64);
pub(crate) const METRE: Unit = (1.0, 1.0);

/// How a file's numbers relate to a world's. The default changes nothing.
///
/// It is read from words with commas between, such as `ros`, `z-up,mm` or `rfu,0.056,wxyz`:
///
/// - a name, or three letters for where X, Y and Z point: **l**eft, **r**ight, **u**p, **d**own,
///   **f**orward or **b**ack;
/// - a unit: `m`, `cm`, `mm`, `in`, `ft`, or a number of metres;
/// - `wxyz` or `xyzw`, the order of a quaternion's parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convention {
    /// For each of the file's axes, the world's that it lies along, and 1 or -1.
    axes: [(usize, f64); 3],
    unit: Unit,
    /// Whether a quaternion's scalar part comes first, if that was said.
    pub(crate) w_first: Option<bool>,
}

/// Why a text is not a [`Convention`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConventionError {
    /// A word means nothing.
    #[error(
        "{0} is not a convention ({names}), three directions such as flu, a unit (m, cm, mm, in, \
         ft, or metres above zero), wxyz or xyzw",
        names = NAMES.map(|(name, ..)| name).join(", ")
    )]
    Unknown(Excerpt),
    /// Two words are of one kind.
    #[error("{0} comes after another word of its kind")]
    Repeated(Excerpt),
}

impl Default for Convention {
    fn default() -> Self {
        Self { axes: [(0, 1.0), (1, 1.0), (2, 1.0)], unit: METRE, w_first: None }
    }
}

impl FromStr for Convention {
    type Err = ConventionError;

    fn from_str(text: &str) -> Result<Self, ConventionError> {
        let (mut axes, mut unit, mut usual_unit, mut w_first) = (None, None, None, None);
        for word in text.to_lowercase().split(',').map(str::trim) {
            let named = NAMES.iter().find(|(name, ..)| *name == word);
            usual_unit = named.and_then(|(.., unit)| read_unit(unit)).or(usual_unit);
            let is_repeated = if let Some(read) = read_axes(named.map_or(word, |named| named.1)) {
                axes.replace(read).is_some()
            } else if let Some(read) = read_unit(word) {
                unit.replace(read).is_some()
            } else if matches!(word, "wxyz" | "xyzw") {
                w_first.replace(word == "wxyz").is_some()
            } else {
                return Err(ConventionError::Unknown(word.into()));
            };
            if is_repeated {
                return Err(ConventionError::Repeated(word.into()));
            }
        }
        let same = Self::default();
        let unit = unit.or(usual_unit).unwrap_or(same.unit);
        Ok(Self { axes: axes.unwrap_or(same.axes), unit, w_first })
    }
}

fn read_axes(letters: &str) -> Option<[(usize, f64); 3]> {
    let direction = |letter| {
        let axis = DIRECTIONS.iter().position(|pair| pair.contains(&letter))?;
        Some((axis, if DIRECTIONS[axis][0] == letter { 1.0 } else { -1.0 }))
    };
    let [x, y, z] = letters.chars().map(direction).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    (x.0 != y.0 && y.0 != z.0 && z.0 != x.0).then_some([x, y, z])
}

pub(crate) fn named_unit(word: &str) -> Option<Unit> {
    Some(match word {
        "m" | "metres" | "meters" => METRE,
        "cm" | "centimetres" | "centimeters" => (1.0, 100.0),
        "mm" | "millimetres" | "millimeters" => (1.0, 1_000.0),
        "in" | "inches" => (254.0, 10_000.0),
        "ft" | "feet" => (3_048.0, 10_000.0),
        _ => return None,
    })
}

fn read_unit(word: &str) -> Option<Unit> {
    let metres = word.parse().ok().filter(|&metres: &f64| metres.is_normal() && metres > 0.0);
    named_unit(word).or(metres.map(|metres| (metres, 1.0)))
}

impl Convention {
    /// The one that leads back from a world's numbers to the file's.
    pub fn inverse(self) -> Self {
        let mut axes = self.axes;
        for (from, (to, sign)) in self.axes.into_iter().enumerate() {
            axes[to] = (from, sign);
        }
        Self { axes, unit: (self.unit.1, self.unit.0), ..self }
    }

    /// Whether a quaternion's scalar part was said to come first.
    pub fn has_w_first(&self) -> bool {
        self.w_first == Some(true)
    }

    /// A position in the file, as a world has it.
    pub fn position(&self, position: DVec3) -> DVec3 {
        self.turn(position) * self.unit.0 / self.unit.1
    }

    /// A rotation in the file, as a world has it. The body's own axes are renamed as the world's
    /// are, so a body that is not turned stays so.
    pub fn rotation(&self, rotation: Quat) -> Quat {
        // A mirror also reverses the sense of every turn.
        let [x, y, z] = DVec3::AXES.map(|axis| self.turn(axis));
        let axis = self.turn(rotation.xyz().as_dvec3() * x.cross(y).dot(z)).as_vec3();
        Quat::from_xyzw(axis.x, axis.y, axis.z, rotation.w)
    }

    /// A scale in the file, as a world has it.
    pub fn scale(&self, scale: Vec3) -> Vec3 {
        (self.turn(scale.as_dvec3()) * self.turn(DVec3::ONE) + 0.0).as_vec3()
    }

    fn turn(&self, vector: DVec3) -> DVec3 {
        let mut turned = DVec3::ZERO;
        for (from, (to, sign)) in self.axes.into_iter().enumerate() {
            // Adding leaves no negative zero.
            turned[to] += vector[from] * sign;
        }
        turned
    }
}

impl Recording {
    /// Takes the recording's numbers to be in `convention`, and turns them into a world's.
    ///
    /// A header's unit, and its names for a quaternion's parts, stand. It is an error to contradict
    /// them.
    pub fn convert(mut self, convention: &Convention) -> Result<Self, Error> {
        let reorders = match (convention.w_first, self.header_has_w_first) {
            (Some(said), Some(named)) if said != named => return Err(Error::QuaternionOrder),
            (said, _) => said == Some(true) && self.has_unnamed_quaternions,
        };
        let convention = match self.header_unit {
            Some(named) if ![named, METRE].contains(&convention.unit) => return Err(Error::Unit),
            Some(_) => Convention { unit: METRE, ..*convention },
            None => *convention,
        };
        let (mut positions, mut rotations) = (Vec::new(), Vec::new());
        for change in &mut self.changes {
            positions.extend(&mut change.sample.position);
            rotations.extend(&mut change.sample.rotation);
            change.scale = change.scale.map(|scale| convention.scale(scale));
        }
        let offsets = self.tracks.iter_mut().map(|track| &mut track.offset);
        for position in self.positions.iter_mut().chain(offsets).chain(positions) {
            *position = convention.position(*position);
            position.is_finite().then_some(()).ok_or(Error::Overflow)?;
        }
        for rotation in self.rotations.iter_mut().chain(rotations) {
            let [w, x, y, z] = rotation.to_array();
            let read = if reorders { Quat::from_xyzw(x, y, z, w) } else { *rotation };
            *rotation = convention.rotation(read);
        }
        Ok(self)
    }
}
