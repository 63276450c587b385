//! What an update and an entity cost.

use std::num::NonZeroUsize;

use anyhow::Result;
use trials::{Meter, Order, Precision, Trial};

use crate::contender::{Contender, LIBDIVE, LIBDIVE_C, REPLICON, build_c_library, interleave};
use crate::row::{HALF, Row, Target};
use crate::sample::Sample;

/// Fewer than one a datagram: nothing on the path of an update allocates.
const NO_ALLOCATION: Target = Target::AtMost(0.01);
/// Percent of growth while the number of updates grows tenfold.
const FLAT: Target = Target::AtMost(1.0);
/// What the C ABI may cost, beside Rust.
const NEAR_RUST: Target = Target::TimesOther(1.15);

pub fn rows(rounds: NonZeroUsize) -> Result<Vec<Row>> {
    LIBDIVE.build()?;
    build_c_library()?;
    LIBDIVE_C.build()?;
    REPLICON.build()?;
    let mut rows = stream(Order::Ordered, "ordered", rounds)?;
    rows.extend(stream(Order::Shuffled, "shuffled", rounds)?);
    rows.push(lone_pose()?);
    rows.extend(memory()?);
    Ok(rows)
}

fn stream(order: Order, label: &str, rounds: NonZeroUsize) -> Result<Vec<Row>> {
    let trial = Trial::Stream(order, Precision::Exact);
    let [ours, from_c, theirs] = interleave([LIBDIVE, LIBDIVE_C, REPLICON], trial, rounds)?;
    let rounded = [LIBDIVE.run(Trial::Stream(order, Precision::Rounded))?];

    let an_update = |meters: &[Meter], total: fn(&Meter) -> f64| {
        Sample::of(meters, |meter| total(meter) / meter.updates as f64)
    };
    let alone = |figure: &str, unit, meters, total| {
        Row::new(format!("{figure}, {label}"), unit, an_update(meters, total))
    };
    let both = |figure, unit, total| {
        alone(figure, unit, &ours, total).beside(REPLICON.name, an_update(&theirs, total))
    };
    let through_c = |figure, total| {
        let row = alone(figure, "ns/update", &from_c, total);
        row.beside("from Rust", an_update(&ours, total)).target(NEAR_RUST)
    };
    Ok(vec![
        both("write + encode + seal", "ns/update", writer_nanos).target(HALF),
        both("open + decode + apply + event", "ns/update", receiver_nanos).target(HALF),
        through_c("write + encode + seal, C ABI", writer_nanos),
        through_c("open + decode + apply + event, C ABI", receiver_nanos),
        both("wire bytes, exact", "B/update", wire_bytes).target(Target::AtMost(32.0)),
        alone("wire bytes, 0.1 mm", "B/update", &rounded, wire_bytes).target(Target::AtMost(17.0)),
        both("allocations", "1/update", allocations).target(NO_ALLOCATION),
    ])
}

fn writer_nanos(meter: &Meter) -> f64 {
    meter.writer.seconds * 1e9
}

fn receiver_nanos(meter: &Meter) -> f64 {
    meter.receiver.seconds * 1e9
}

fn wire_bytes(meter: &Meter) -> f64 {
    meter.wire_bytes() as f64
}

fn allocations(meter: &Meter) -> f64 {
    (meter.writer.allocations + meter.receiver.allocations) as f64
}

fn lone_pose() -> Result<Row> {
    let meter: Meter = LIBDIVE.run(Trial::LonePose(Precision::Rounded))?;
    let payload = meter.payload_bytes as f64 / meter.updates as f64;
    Ok(Row::new("UDP payload of a lone pose, 0.1 mm", "B", payload).target(Target::AtMost(72.0)))
}

fn memory() -> Result<[Row; 3]> {
    eprintln!("measuring memory");
    let (ours, theirs) = (Memory::of(LIBDIVE)?, Memory::of(REPLICON)?);
    let row = |figure, unit, value: fn(&Memory) -> f64| {
        Row::new(figure, unit, value(&ours)).beside(REPLICON.name, value(&theirs))
    };
    Ok([
        row("memory after joining", "B/entity", |m| m.joined).target(HALF),
        row("memory after 10 M updates", "B/entity", |m| m.late).target(HALF),
        row("memory growth, 1 M to 10 M updates", "%", Memory::growth).target(FLAT),
    ])
}

/// A receiver's bytes an entity, at three ages.
struct Memory {
    joined: f64,
    early: f64,
    late: f64,
}

impl Memory {
    fn of(contender: Contender) -> Result<Self> {
        let after = |frames| contender.run(Trial::Memory { frames });
        Ok(Self { joined: after(0)?, early: after(10)?, late: after(100)? })
    }

    fn growth(&self) -> f64 {
        (self.late / self.early - 1.0) * 100.0
    }
}
