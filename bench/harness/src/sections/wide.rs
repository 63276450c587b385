//! How the cost of an item grows with the size, on workloads other than the main table's.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use trials::wide::{Cost, Interface, Shape, Trial};

use super::replay::recordings;
use crate::contender::{build, build_product, run};
use crate::plan::{Library, Plan, interleave};
use crate::row::{Row, Target};
use crate::sample::Sample;

const PROGRAM: &str = "bench-wide";

pub fn rows(plan: &Plan) -> Result<Vec<Row>> {
    let shapes: [(_, _, &[usize]); _] = [
        (Shape::Few, "entities", &[10, 100]),
        (Shape::Tree, "entities", &[10_000, 100_000, 1_000_000]),
        (Shape::Senders, "senders", &[10, 100]),
        (Shape::Skeletons(recordings("bvh")?.remove(0)), "skeletons", &[1, 10]),
        (Shape::Chains, "deep", &[100, 1_000]),
        (Shape::Fan, "children", &[10_000, 100_000]),
        (Shape::Value, "bytes", &[(64 << 20) / 10, 64 << 20]),
    ];
    let mut interfaces = vec![
        (Library::Libdive, Interface::Rust),
        (Library::C, Interface::C),
        (Library::Command, Interface::Command),
    ];
    interfaces.retain(|&(library, _)| plan.includes(library));
    build_product("libdive")?;
    if plan.includes(Library::Command) {
        build_product("dive-cli")?;
    }
    build(PROGRAM)?;

    let mut rows = Vec::new();
    for (shape, noun, sizes) in shapes {
        for &(_, interface) in &interfaces {
            eprintln!("measuring {shape:?} through {interface:?}");
            let trial = |size, _| run(PROGRAM, &Trial { interface, shape: shape.clone(), size });
            let costs: Vec<(_, Vec<Vec<Cost>>)> = interleave(sizes, plan.rounds_or(1), trial)?;
            for [(_, small), (size, large)] in costs.iter().zip(&costs[1..]).map(<[_; 2]>::from) {
                for (index, Cost { workload, per_byte, .. }) in large[0].iter().enumerate() {
                    let [small, large] =
                        [small, large].map(|rounds| Sample::of(rounds, |r| r[index].nanoseconds));
                    let growth = large.median / small.median;
                    let figure = format!("{size} {noun}: {workload}, {interface:?} ({growth:.1}×)");
                    let row = Row::new(figure, if *per_byte { "ns/B" } else { "ns" }, large);
                    rows.push(row.beside("a tenth of it", small).target(Target::TimesOther(2.0)));
                }
            }
        }
    }
    for size in [10_000, 100_000, 1_000_000] {
        rows.push(Row::new(format!("{size} rows of 128 bytes: a random read"), "ns", read(size)));
    }
    Ok(rows)
}

/// What this machine's caches add by themselves: the time to follow one link of a shuffled ring.
fn read(size: usize) -> f64 {
    const READS: usize = 10_000;
    let mut order: Vec<_> = (0..size).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let (mut rows, mut at) = (vec![[0_usize; 16]; size], 0);
    order.iter().zip(order.iter().cycle().skip(1)).for_each(|(&row, &next)| rows[row][0] = next);
    // Short runs, so that the median is one that no other process interrupted.
    let runs = [(); 200].map(|()| {
        let start = Instant::now();
        at = black_box((0..READS).fold(at, |at, _| rows[at][0]));
        start.elapsed()
    });
    Sample::of(&runs, |run| run.as_nanos() as f64 / READS as f64).median
}
