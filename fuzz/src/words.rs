//! The small vocabulary of a script. Few ids and names make collisions, cycles and orphans likely.

use arbitrary::{Arbitrary, Unstructured};
use dive_core::{
    Address, Aspect, Bounds, DVec3, EntityId, GroupId, Incarnation, Peer, Precision, Value,
    WorldTime,
};

/// A number that is usually close to the one expected, and otherwise at an edge or anything.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Off(i64),
    Exactly(u64),
}

impl Arbitrary<'_> for Number {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(match input.arbitrary::<u8>()? {
            0..176 => Self::EXPECTED,
            byte @ 176..208 => Self::Off(i64::from(byte) - 192),
            byte @ 208..224 => Self::Off(i64::from(input.arbitrary::<i8>()?) << (2 * (byte - 208))),
            byte @ 224..248 => {
                let power = (1u128 << input.int_in_range(0..=64)?) as u64;
                Self::Exactly(power.wrapping_add_signed(i64::from(byte % 3) - 1))
            }
            _ => Self::Exactly(input.arbitrary()?),
        })
    }
}

impl Number {
    pub(crate) const EXPECTED: Self = Self::Off(0);

    pub(crate) fn near(self, expected: u64) -> u64 {
        match self {
            Self::Off(by) => expected.wrapping_add_signed(by),
            Self::Exactly(number) => number,
        }
    }

    pub(crate) fn near_time(self, expected: WorldTime) -> WorldTime {
        WorldTime::from_micros(self.near(expected.as_micros()))
    }
}

/// An `Option` that is mostly `None`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seldom<T>(pub(crate) Option<T>);

impl<'a, T: Arbitrary<'a>> Arbitrary<'a> for Seldom<T> {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let present = input.arbitrary::<u8>()? >= 224;
        present.then(|| input.arbitrary()).transpose().map(Self)
    }
}

/// A few raw bytes. A plain slice would swallow half of the script.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes<'a>(pub(crate) &'a [u8]);

impl<'a> Arbitrary<'a> for Bytes<'a> {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let len = input.int_in_range(0..=63)?;
        input.bytes(input.len().min(len)).map(Self)
    }
}

/// A sender whom the script plays.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stranger(#[arbitrary(with = |u: &mut Unstructured| u.int_in_range(0..=3))] u64);

impl Stranger {
    pub(crate) const FIRST: Self = Self(0);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..4).map(Self)
    }

    /// One of as many more as are wanted.
    pub(crate) fn in_crowd(self, place: u64) -> Self {
        Self(self.0 + 4 * place)
    }

    /// Some sort before any peer and some after, which decides who keeps the time.
    pub(crate) fn incarnation(self) -> Incarnation {
        Incarnation(if self.0.is_multiple_of(2) { self.0 } else { !self.0 })
    }

    pub(crate) fn address(self) -> Address {
        let mut address = Address::default();
        address.0[..8].copy_from_slice(&self.0.to_le_bytes());
        address
    }

    pub(crate) fn at(address: Address) -> Self {
        Self(u64::from_le_bytes(std::array::from_fn(|i| address.0[i])))
    }
}

/// An entity, which may or may not exist.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Id(u8);

impl Id {
    pub(crate) fn of(self, peer: &Peer) -> EntityId {
        const FRESH: u64 = 1 << 62;
        const EPHEMERAL: u64 = 1 << 61;
        let ephemeral = |of: Incarnation, n| EntityId::new(EPHEMERAL | (of.0 % EPHEMERAL), n);
        let (world, low) = (peer.world(), u32::from(self.0 % 8));
        match self.0 {
            0..40 => EntityId::ROOT,
            40..48 => EntityId::new(0, low),
            48..104 => EntityId::new(FRESH, low),
            104..128 => ephemeral(Stranger((self.0 / 8 % 2).into()).incarnation(), low % 4),
            // The peer's own, whether or not it has made them yet.
            128..152 => EntityId::new(FRESH | (peer.incarnation().0 % FRESH), low),
            152..160 => ephemeral(peer.incarnation(), low % 4),
            160..168 => EntityId::new(FRESH + 1, low),
            168..176 => EntityId::new(FRESH, u32::MAX - low),
            176..184 => EntityId::new(u64::MAX, u32::MAX - low),
            byte => {
                let shown = world.entities().nth(usize::from(byte - 184) % world.len().max(1));
                shown.map_or(EntityId::ROOT, |entity| entity.id())
            }
        }
    }
}

/// A group, which the peer may or may not have joined.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Group(u8);

impl Group {
    pub(crate) const WORLD: Self = Self(0);

    pub(crate) fn of(self, peer: &Peer) -> GroupId {
        match self.0 {
            0..112 => GroupId::WORLD,
            byte @ 112..208 => GroupId::named(&Name(byte - 112).text()),
            // This reaches a grid's cells.
            byte @ 208..248 => {
                let entity = peer.world().entity(Id(byte).of(peer));
                entity
                    .and_then(|entity| entity.carried_group())
                    .map_or(GroupId::WORLD, GroupId::named)
            }
            byte => GroupId::from_number(u64::MAX << (6 * (byte - 248))),
        }
    }
}

/// A distance: mostly within a few cells of a grid, and at times at an edge of what a number holds.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Metres(u8);

impl Metres {
    pub(crate) fn get(self) -> f64 {
        const EDGES: [f64; 8] =
            [f64::MAX, f64::MIN, 3e38, -3e38, 1e14, 1e-40, f64::MIN_POSITIVE, f64::NAN];
        match self.0 {
            byte @ 0..248 => f64::from(byte) / 4.0 - 8.0,
            byte => EDGES[usize::from(byte - 248)],
        }
    }

    pub(crate) fn point(self) -> DVec3 {
        DVec3::new(self.get(), 0.0, self.get())
    }

    pub(crate) fn up_to(self, other: Self) -> Bounds {
        Bounds::new(self.point(), other.point())
    }
}

/// The name of an entity, a group, a type or a property. A few are not allowed.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Name(u8);

impl Name {
    pub(crate) fn text(self) -> String {
        match self.0 {
            byte @ 0..192 => ["a", "b", "c"][usize::from(byte % 3)].into(),
            byte @ 192..208 => ["", "..", "a/b", "lost+found"][usize::from(byte % 4)].into(),
            byte @ 208..224 => "n".repeat(dive_core::MAX_NAME + usize::from(byte % 2)),
            byte => format!("a name too long to be stored inline {byte}"),
        }
    }
}

/// The name of a link, which mostly makes its entity follow the target.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct LinkName(u8);

impl LinkName {
    pub(crate) fn text(self) -> String {
        match self.0 {
            byte @ 0..144 => Aspect::ALL[usize::from(byte / 48)].name().into(),
            byte => Name(byte).text(),
        }
    }
}

/// A length: mostly short, often about a datagram, and at times a good part of the budget.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Size(u8);

impl Size {
    pub(crate) fn bytes(self) -> usize {
        match usize::from(self.0) {
            byte @ 0..128 => byte,
            byte @ 128..240 => (byte - 127) * 13,
            byte => (byte - 239).pow(3) * 100,
        }
    }

    pub(crate) fn value(self) -> Value {
        Value::Bytes(vec![self.0; self.bytes()])
    }
}

/// How many times to do something: mostly once, and at times enough to reach a limit.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Count(u8);

impl Count {
    pub(crate) fn get(self) -> u32 {
        match u32::from(self.0) {
            0..224 => 1,
            byte @ 224..252 => byte - 222,
            byte => 70 << (byte - 252),
        }
    }
}

/// A format for poses.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub(crate) struct Rounding(u8);

impl Rounding {
    pub(crate) fn precision(self) -> Precision {
        let limit = |bits: u8| [0.0, 0.001, 0.01, 1.0][usize::from(bits % 4)];
        Precision::new(limit(self.0), limit(self.0 / 4)).expect("the limits are finite")
    }
}
