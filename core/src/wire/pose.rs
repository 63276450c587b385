//! Positions and rotations as they travel.
//!
//! Replicas keep these bits and not the numbers that they stand for, so every holder passes on,
//! compares and hashes exactly what the writer sent.

use core::f32::consts::FRAC_1_SQRT_2;

use glam::{DVec3, Quat, Vec3};

use super::{Buffer, Malformed, Reader};
use crate::{Error, Precision};

/// How a position is coded: 32-bit floats, 64-bit floats, or steps of a decimal grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PositionFormat(pub(crate) u8);

/// Grid steps in a metre, from metres to micrometres.
const STEPS: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
/// Beyond this a count of steps is no longer exact as a float.
const MAX_STEPS: i64 = 1 << 53;

impl PositionFormat {
    pub(crate) const F32: Self = Self(1);
    pub(crate) const F64: Self = Self(2);

    pub(crate) const fn grid(decimals: u8) -> Self {
        Self(3 + decimals)
    }

    pub(crate) fn from_number(number: u8) -> Option<Self> {
        (1..3 + STEPS.len() as u8).contains(&number).then_some(Self(number))
    }

    pub(crate) fn coarsest_within(metres: f64) -> Option<Self> {
        let decimals = STEPS.iter().position(|steps| 1.0 / steps <= metres)?;
        Some(Self::grid(decimals as u8))
    }

    /// Turns the bits of an `f64` into the nearest count of this grid's steps, in two's complement.
    /// Fails for a number that is not finite, or so far out that 50 bits cannot place it.
    #[inline(always)]
    fn snap(self, word: &mut u64) -> bool {
        // Of the ten in each decimal, the five multiplies and the two shifts.
        const FIVES: [u16; STEPS.len()] = [1, 5, 25, 125, 625, 3_125, 15_625];
        let (decimals, exponent) = (u32::from(self.0 - 3), (*word >> 52) as u32 & 0x7ff);
        let scaled = ((*word << 11 | 1 << 63) >> 14) * u64::from(FIVES[decimals as usize]);
        let halves = scaled.unbounded_shr((1071 - decimals).saturating_sub(exponent));
        let steps = (halves + 1) >> 1;
        *word = if *word >> 63 == 1 { steps.wrapping_neg() } else { steps };
        steps < 1 << 47
    }

    #[inline]
    fn steps_per_metre(self) -> Option<f64> {
        STEPS.get(usize::from(self.0.checked_sub(3)?)).copied()
    }
}

/// A position: the bits of three `f32` or `f64`, or three counts of grid steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub(crate) format: PositionFormat,
    pub(crate) words: [u64; 3],
}

impl Position {
    pub(crate) const ORIGIN: Self = Self { format: PositionFormat::F32, words: [0; 3] };

    /// Codes `metres` in the smallest form that `precision` allows.
    #[cfg_attr(feature = "alloc", inline(always))]
    pub fn new(metres: DVec3, precision: Precision) -> Result<Self, Error> {
        // This needs no arithmetic in double precision, which few microcontrollers have.
        let words = [metres.x.to_bits(), metres.y.to_bits(), metres.z.to_bits()];
        if let Some(format) = precision.grid {
            let mut steps = words;
            if steps.iter_mut().all(|word| format.snap(word)) {
                return Ok(Self { format, words: steps });
            }
        }
        if words.iter().any(|word| word << 1 >= f64::INFINITY.to_bits() << 1) {
            return Err(Error::NotFinite);
        }
        let floats = metres.as_vec3();
        let widened = floats.as_dvec3();
        Ok(match [widened.x.to_bits(), widened.y.to_bits(), widened.z.to_bits()] == words {
            true => Self::of_floats(floats),
            false => Self { format: PositionFormat::F64, words },
        })
    }

    /// Like [`new`](Self::new), with only the arithmetic that a microcontroller has in hardware.
    pub(crate) fn from_f32(metres: Vec3, precision: Precision) -> Result<Self, Error> {
        /// Below this, a product is rounded by at most a quarter of a step.
        const MOST_STEPS: f32 = (1 << 22) as f32;
        let steps_per_metre =
            precision.grid.map_or(f32::NAN, |grid| (3..grid.0).fold(1.0, |n, _| n * 10.0));
        let (mut exact, mut snapped) =
            (Self::ORIGIN, precision.grid.map(|format| Self { format, ..Self::ORIGIN }));
        for (axis, &metres) in metres.as_ref().iter().enumerate() {
            metres.is_finite().then_some(()).ok_or(Error::NotFinite)?;
            exact.words[axis] = metres.to_bits().into();
            let steps = metres * steps_per_metre;
            match &mut snapped {
                Some(on) if steps.abs() < MOST_STEPS => {
                    on.words[axis] =
                        i64::from((steps + 0.5f32.copysign(steps)) as i32).cast_unsigned();
                }
                _ => snapped = None,
            }
        }
        Ok(snapped.unwrap_or(exact))
    }

    #[inline(always)]
    fn of_floats(metres: Vec3) -> Self {
        Self { format: PositionFormat::F32, words: metres.to_array().map(|n| n.to_bits().into()) }
    }

    /// What decides between equal stamps. Comparing arrays would keep them out of registers.
    #[inline(always)]
    pub(crate) fn rank(self) -> impl Ord {
        let [x, y, z] = self.words;
        (self.format, x, y, z)
    }

    /// The position in metres.
    #[inline]
    pub fn metres(&self) -> DVec3 {
        DVec3::from_array(match self.format.steps_per_metre() {
            Some(steps) => self.words.map(|word| word.cast_signed() as f64 / steps),
            None if self.format == PositionFormat::F64 => self.words.map(f64::from_bits),
            None => self.words.map(|word| f32::from_bits(word as u32).into()),
        })
    }

    #[cfg_attr(feature = "alloc", inline(always))]
    pub(super) fn write(&self, out: &mut impl Buffer) {
        match self.format {
            PositionFormat::F32 => {
                let [x, y, z] = self.words;
                let float = |word| (word as u32).to_le_bytes();
                out.append([float(x), float(y), float(z)].as_flattened());
            }
            PositionFormat::F64 => {
                self.words.iter().for_each(|word| out.append(&word.to_le_bytes()))
            }
            _ => self.words.iter().for_each(|word| out.put(&word.cast_signed())),
        }
    }

    #[cfg_attr(feature = "alloc", inline(always))]
    pub(super) fn read(reader: &mut Reader<'_>, format: PositionFormat) -> Result<Self, Malformed> {
        let (valid, words) = match format {
            PositionFormat::F32 => {
                let floats = Vec3::from(words(reader)?.map(f32::from_le_bytes));
                (floats.is_finite(), Self::of_floats(floats).words)
            }
            PositionFormat::F64 => {
                let floats = words(reader)?.map(f64::from_le_bytes);
                (DVec3::from(floats).is_finite(), floats.map(f64::to_bits))
            }
            _ => {
                let steps: [i64; 3] = [reader.take()?, reader.take()?, reader.take()?];
                let valid = steps.iter().all(|n| (-MAX_STEPS..=MAX_STEPS).contains(n));
                (valid, steps.map(i64::cast_unsigned))
            }
        };
        valid.then_some(Self { format, words }).ok_or(Malformed::Number)
    }
}

/// Takes `N` words of `W` bytes with one bounds check.
#[inline]
fn words<'a, const W: usize, const N: usize>(
    reader: &mut Reader<'a>,
) -> Result<&'a [[u8; W]; N], Malformed> {
    let words = reader.0.as_chunks().0.first_chunk().ok_or(Malformed::Encoding)?;
    reader.0 = &reader.0[W * N..];
    Ok(words)
}

/// How a rotation is coded: four 32-bit floats, or its three smallest components packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RotationFormat(pub(crate) u8);

impl RotationFormat {
    pub(crate) const F32: Self = Self(1);
    const PACKED_32: Self = Self(2);
    pub(crate) const PACKED_48: Self = Self(3);
    const PACKED_64: Self = Self(4);

    pub(crate) fn from_number(number: u8) -> Option<Self> {
        (1..=4).contains(&number).then_some(Self(number))
    }

    pub(crate) fn coarsest_within(degrees: f64) -> Option<Self> {
        [(Self::PACKED_32, 0.6), (Self::PACKED_48, 0.01), (Self::PACKED_64, 0.001)]
            .into_iter()
            .find_map(|(format, worst_error)| (worst_error <= degrees).then_some(format))
    }

    fn packed_len(self) -> usize {
        usize::from(self.0) * 2
    }

    /// The bits for each of three components, after the largest one's index and sign.
    fn component_bits(self) -> u32 {
        (self.packed_len() as u32 * 8 - 3) / 3
    }
}

/// A rotation: the bits of four `f32`, first lowest, or a packed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    pub(crate) format: RotationFormat,
    pub(crate) bits: u128,
}

impl Rotation {
    pub(crate) const IDENTITY: Self =
        Self { format: RotationFormat::F32, bits: (1f32.to_bits() as u128) << 96 };

    /// Codes `quaternion` in the smallest form that `precision` allows.
    #[cfg_attr(feature = "alloc", inline(always))]
    pub fn new(quaternion: Quat, precision: Precision) -> Result<Self, Error> {
        let [x, y, z, w] = quaternion.to_array().map(|n| u128::from(n.to_bits()));
        let exact = Self::exact(x | y << 32 | z << 64 | w << 96)?;
        Ok(match precision.packing {
            Some(format) => {
                Self { format, bits: pack(quaternion.to_array(), format.component_bits()).into() }
            }
            None => exact,
        })
    }

    /// The rotation as a quaternion.
    #[inline]
    pub fn quaternion(&self) -> Quat {
        Quat::from_array(match self.format {
            RotationFormat::F32 => self.words().map(f32::from_bits),
            format => unpack(self.bits as u64, format.component_bits()),
        })
    }

    /// What decides between equal stamps.
    #[inline(always)]
    pub(crate) fn rank(self) -> impl Ord {
        let [x, y, z, w] = self.words();
        (self.format, x, y, z, w)
    }

    /// Checks the four floats all at once.
    #[inline(always)]
    fn exact(bits: u128) -> Result<Self, Error> {
        const EACH: u128 = 1 | 1 << 32 | 1 << 64 | 1 << 96;
        const SIGNS: u128 = EACH << 31;
        // Only the exponent of an infinity or a NaN carries into the sign's place.
        if ((bits & !SIGNS) + (EACH << 23)) & SIGNS != 0 {
            Err(Error::NotFinite)
        } else if bits & !SIGNS == 0 {
            Err(Error::ZeroQuaternion)
        } else {
            Ok(Self { format: RotationFormat::F32, bits })
        }
    }

    #[inline(always)]
    fn words(self) -> [u32; 4] {
        let bits = self.bits;
        [bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32]
    }

    #[cfg_attr(feature = "alloc", inline(always))]
    pub(super) fn write(&self, out: &mut impl Buffer) {
        match self.format {
            RotationFormat::F32 => out.append(&self.bits.to_le_bytes()),
            format => out.put_big_endian(self.bits as u64, format.packed_len()),
        }
    }

    #[cfg_attr(feature = "alloc", inline(always))]
    pub(super) fn read(reader: &mut Reader<'_>, format: RotationFormat) -> Result<Self, Malformed> {
        if format != RotationFormat::F32 {
            // Any bits unpack to a finite quaternion that is not zero.
            return Ok(Self { format, bits: reader.big_endian(format.packed_len())?.into() });
        }
        let [low, high] = words(reader)?.map(u64::from_le_bytes);
        Self::exact(u128::from(high) << 64 | u128::from(low)).map_err(|_| Malformed::Number)
    }
}

/// Steps on each side of zero. They are symmetric, so that the identity packs exactly.
fn steps(bits: u32) -> f32 {
    ((1u32 << (bits - 1)) - 1) as f32
}

/// A unit quaternion's largest component follows from the others, which lie within ±√½. Its sign
/// is kept, so that a reader who interpolates sees no flips that the writer did not make.
fn pack(components: [f32; 4], bits: u32) -> u64 {
    let larger = |a: usize, b: usize| if components[b].abs() > components[a].abs() { b } else { a };
    let largest = (1..4).fold(0, larger);
    // Dividing first keeps the squares of tiny and huge components in range.
    let bounded = |i: usize| components[(largest + i) % 4] / components[largest].abs();
    let length = root((0..4).fold(0.0, |sum, i| sum + bounded(i) * bounded(i)));
    let scale = steps(bits) / FRAC_1_SQRT_2 / length;
    let head = (largest as u64) << 1 | u64::from(components[largest] < 0.0);
    (1..4).fold(head, |packed, i| {
        packed << bits | u64::from((bounded(i) * scale + (steps(bits) + 0.5)) as u32)
    })
}

/// The square root of a number from 1 to 4. On a microcontroller, libm's takes 500 bytes.
#[inline]
fn root(square: f32) -> f32 {
    match cfg!(feature = "alloc") {
        true => libm::sqrtf(square),
        false => (0..4).fold(1.5, |root, _| (root + square / root) * 0.5),
    }
}

fn unpack(packed: u64, bits: u32) -> [f32; 4] {
    let head = packed >> (3 * bits);
    let largest = (head >> 1) as usize % 4;
    let mut components = [0.0; 4];
    for i in 1..4 {
        let count = packed >> ((3 - i as u32) * bits) & ((1 << bits) - 1);
        components[(largest + i) % 4] =
            (count as f32 - steps(bits)) * (FRAC_1_SQRT_2 / steps(bits));
    }
    let rest: f32 = components.iter().map(|c| c * c).sum();
    let sign = if head & 1 == 1 { -1.0 } else { 1.0 };
    components[largest] = sign * libm::sqrtf((1.0 - rest).max(0.0));
    components
}

#[cfg(test)]
mod tests {
    use glam::Vec4;

    use super::*;

    #[test]
    fn rounding_stays_within_the_precision_asked_for() {
        let mut random = oorandom::Rand32::new(1);
        let mut draw = || random.rand_float() * 2.0 - 1.0;
        for (metres, degrees) in [(0.005, 0.6), (0.0001, 0.01), (1e-6, 0.001)] {
            let precision = Precision::new(metres, degrees).unwrap();
            for round in 0..20_000 {
                let position = DVec3::new(draw().into(), draw().into(), draw().into()) * 100.0;
                let read = Position::new(position, precision).unwrap().metres();
                assert!((read - position).abs().max_element() <= metres * 0.500_001);

                // Four equal components are the worst case.
                let noise = Vec4::new(draw(), draw(), draw(), draw());
                let written = if round % 2 == 0 { noise } else { noise * 0.01 + 0.5 };
                let rotation = Rotation::new(Quat::from_vec4(written), precision).unwrap();
                let chord =
                    Vec4::from(rotation.quaternion()).as_dvec4() - written.as_dvec4().normalize();
                assert!((2.0 * chord.length()).to_degrees() <= degrees);
            }
        }
    }

    #[test]
    fn single_precision_is_rounded_as_closely_or_left_exact() {
        let mut random = oorandom::Rand32::new(2);
        for metres in [0.0, 1.0, 0.0001, 1e-6] {
            let precision = Precision::new(metres, 0.0).unwrap();
            for reach in (0..9_000).map(|round| 10f32.powi(round % 9 - 2)) {
                let position = Vec3::from([(); 3].map(|()| (random.rand_float() - 0.5) * reach));
                let read = Position::from_f32(position, precision).unwrap().metres();
                assert!((read - position.as_dvec3()).abs().max_element() <= metres * 0.8);
            }
            for bad in [f32::NAN, f32::INFINITY] {
                assert_eq!(
                    Position::from_f32(Vec3::ONE.with_z(bad), precision),
                    Err(Error::NotFinite)
                );
            }
        }
        let coded = Position::from_f32(Vec3::new(-1.5, 0.0, 400.0), Precision::TRACKER);
        assert_eq!(coded, Position::new(DVec3::new(-1.5, 0.0, 400.0), Precision::TRACKER));
    }

    #[test]
    fn decimal_inputs_and_the_identity_survive_rounding() {
        let position = DVec3::new(1.3563, -0.6305, 1e300);
        for position in [position, position.with_z(0.0)] {
            let read = Position::new(position, Precision::TRACKER).unwrap().metres();
            assert_eq!(read, position);
        }
        for quaternion in [Quat::IDENTITY, Quat::IDENTITY * 1e-40, Quat::IDENTITY * 1e38] {
            let rotation = Rotation::new(quaternion, Precision::TRACKER).unwrap();
            assert_eq!(rotation.quaternion(), Quat::IDENTITY);
        }
        assert_eq!(Precision::new(0.0001, 0.01), Some(Precision::TRACKER));
    }

    #[test]
    fn each_component_of_a_rotation_is_checked() {
        for index in 0..4 {
            let with = |number| {
                let mut components = [-0.0; 4];
                components[index] = number;
                Rotation::new(Quat::from_array(components), Precision::EXACT).err()
            };
            assert_eq!([f32::MAX, f32::MIN, 1e-45].map(with), [None; 3]);
            assert_eq!([f32::NAN, f32::NEG_INFINITY].map(with), [Some(Error::NotFinite); 2]);
            assert_eq!(with(0.0), Some(Error::ZeroQuaternion));
        }
    }

    #[test]
    fn a_grid_takes_numbers_of_any_size_or_leaves_them_exact() {
        for decimals in 0..7 {
            let precision = Precision { grid: Some(PositionFormat::grid(decimals)), packing: None };
            let read = |x| Position::new(DVec3::X.with_y(x), precision).map(|p| p.metres().y);
            for x in (-1080..1023).map(|exponent| -1.7 * libm::exp2(exponent.into())) {
                assert!((read(x).unwrap() - x).abs() * STEPS[usize::from(decimals)] <= 0.75);
                assert_eq!(read(-x).unwrap(), -read(x).unwrap());
            }
            assert_eq!([f64::NAN, f64::INFINITY].map(read), [Err(Error::NotFinite); 2]);
        }
    }

    #[test]
    fn thirty_two_bits_are_spent_only_where_they_are_exact() {
        let format = |x| Position::new(DVec3::splat(x), Precision::EXACT).unwrap().format;
        assert_eq!(format(1.5), PositionFormat::F32);
        assert_eq!(format(0.1), PositionFormat::F64);
    }
}
