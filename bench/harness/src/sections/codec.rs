//! What an update and an entity cost.

use anyhow::Result;
use trials::{Memory, Meter, Order, Precision, Trial};

use crate::contender::{ALTERNATIVES, Field, LIBDIVE, LIBDIVE_C, Results};
use crate::plan::Plan;
use crate::row::{HALF, Row, Target};
use crate::sample::Sample;

/// Fewer than one a datagram: nothing on the path of an update allocates.
const NO_ALLOCATION: Target = Target::AtMost(0.01);
/// Percent of growth while the number of updates grows tenfold.
const FLAT: Target = Target::AtMost(1.0);
/// What the C ABI may cost, beside Rust.
const NEAR_RUST: Target = Target::TimesOther(1.15);

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    let field = Field::build(plan, &[&[LIBDIVE_C], &ALTERNATIVES[..]].concat())?;
    let mut rows = stream(&field, Order::Ordered, "ordered")?;
    rows.extend(stream(&field, Order::Shuffled, "shuffled")?);
    rows.push(lone_pose()?);
    rows.extend(memory(&Field::build(plan, &ALTERNATIVES)?)?);
    Ok(rows)
}

fn stream(field: &Field, order: Order, label: &str) -> Result<Vec<Row>> {
    let results = field.run(Trial::Stream(order, Precision::Exact))?;
    let (ours, rounded) =
        (results.ours(), [LIBDIVE.run(Trial::Stream(order, Precision::Rounded))?]);

    let an_update =
        |total: fn(&Meter) -> f64| move |meter: &Meter| total(meter) / meter.updates as f64;
    let alone = |figure: &str, unit, meters: &[Meter], total| {
        Row::new(format!("{figure}, {label}"), unit, Sample::of(meters, an_update(total)))
    };
    let all = |figure, unit, total| {
        alone(figure, unit, ours, total).among(results.theirs(an_update(total)))
    };
    let through_c = |figure, total| {
        let row = alone(figure, "ns/update", results.through_c()?, total);
        Some(row.beside("from Rust", Sample::of(ours, an_update(total))).target(NEAR_RUST))
    };
    let mut rows = vec![
        all("write + encode + seal", "ns/update", writer_nanos).target(HALF),
        all("open + decode + apply + event", "ns/update", receiver_nanos).target(HALF),
    ];
    rows.extend(through_c("write + encode + seal, C ABI", writer_nanos));
    rows.extend(through_c("open + decode + apply + event, C ABI", receiver_nanos));
    rows.extend([
        all("wire bytes, exact", "B/update", wire_bytes).target(Target::AtMost(32.0)),
        alone("wire bytes, 0.1 mm", "B/update", &rounded, wire_bytes).target(Target::AtMost(17.0)),
        all("allocations", "1/update", allocations).target(NO_ALLOCATION),
    ]);
    Ok(rows)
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

fn memory(field: &Field) -> Result<[Row; 3]> {
    let results: Results<Memory> = field.run(Trial::Memory)?;
    let row = |figure, unit, value: fn(&Memory) -> f64| {
        Row::new(figure, unit, Sample::of(results.ours(), value)).among(results.theirs(value))
    };
    let growth = |memory: &Memory| (memory.late / memory.early - 1.0) * 100.0;
    Ok([
        row("memory after joining", "B/entity", |m| m.joined).target(HALF),
        row("memory after 10 M updates", "B/entity", |m| m.late).target(HALF),
        row("memory growth, 1 M to 10 M updates", "%", growth).target(FLAT),
    ])
}
