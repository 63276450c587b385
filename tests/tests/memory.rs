//! What a peer really allocates, by a counting allocator.

use allocation_counter::measure;
use dive_core::{DVec3, EntityId, Error, Ticket, Value, WorldKey};
use dive_tests::sim::{Clock, Sim, address, ms, secs};

#[test]
fn ten_million_overwrites_leave_memory_flat() {
    let mut sim = Sim::with_peers(1, 2);
    let ids: Vec<_> =
        (0..1_000).map(|_| sim.edit(0).create(EntityId::ROOT, "ball").unwrap()).collect();
    let mut frames = |count: u32| {
        measure(|| {
            for frame in 0..count {
                let mut editor = sim.edit(0);
                ids.iter()
                    .for_each(|&id| editor.set_position(id, DVec3::splat(frame.into())).unwrap());
                sim.run_for(ms(10));
            }
        })
    };
    frames(1_000);
    let growth = frames(10_000).bytes_current;
    assert!(growth < 10_000, "{growth} bytes");
    assert!(sim.agree());
}

#[test]
fn a_million_creations_and_deaths_leave_memory_flat() {
    let mut sim = Sim::with_peers(2, 2);
    let mut rounds = |count: u32| {
        measure(|| {
            for _ in 0..count {
                let ids = [(); 500].map(|()| sim.edit(0).create(EntityId::ROOT, "spark").unwrap());
                sim.run_for(ms(5));
                ids.into_iter().for_each(|id| sim.edit(0).destroy(id).unwrap());
                sim.run_for(ms(5));
            }
        })
    };
    rounds(1_100);
    let growth = rounds(2_000).bytes_current;
    assert!(growth < 10_000, "{growth} bytes");
    assert!(sim.world(1).is_empty());
}

#[test]
fn datagrams_under_a_foreign_key_allocate_nothing() {
    let mut sim = Sim::with_peers(3, 1);
    let mut buffer = [0; dive_core::MAX_DATAGRAM];
    let mut datagrams = Vec::new();
    // Enough keys that some share the one-byte hint, and get as far as the cipher.
    for key in 0..2_000u128 {
        let mut config = sim.config.clone();
        config.ticket = Ticket::sealed("sim", WorldKey::from_bytes(key.to_le_bytes())).unwrap();
        let outsider = sim.start_with(config, Clock::default());
        let (peer, now) = sim.call(outsider);
        let len = peer.transmit(now, &mut buffer).unwrap().len;
        datagrams.push(buffer[..len].to_vec());
        sim.crash(outsider);
    }
    let (peer, now) = sim.call(0);
    let info =
        measure(|| datagrams.iter_mut().for_each(|bytes| peer.receive(now, address(9), bytes)));
    assert_eq!(info.count_total, 0);
    assert!(peer.counters().dropped(dive_core::DropReason::Unauthentic) > 0);
}

#[test]
fn the_budget_holds_for_every_shape_of_world() {
    const BUDGET: usize = 16 << 20;
    type Grow = fn(&mut dive_core::Editor<'_>, EntityId, usize) -> Result<EntityId, Error>;
    let shapes: [Grow; 4] = [
        |editor, _, n| editor.ensure(EntityId::ROOT, &format!("{n:200}")),
        |editor, last, _| editor.ensure(last, "link"),
        |editor, last, n| {
            editor.set_property(last, &format!("{n:40}"), &Value::Int(1)).map(|()| last)
        },
        |editor, last, n| {
            editor.ensure(last, &n.to_string()).and_then(|id| editor.destroy(id)).map(|()| last)
        },
    ];
    for (which, shape) in shapes.into_iter().enumerate() {
        let info = measure(|| {
            let mut sim = Sim::new(4);
            sim.config.memory_budget = BUDGET;
            sim.populate(1);
            let refusal = (0..).try_fold(EntityId::ROOT, |last, n| {
                sim.run_for(ms(u64::from(n % 100 == 0)));
                shape(&mut sim.edit(0), last, n)
            });
            assert_eq!(refusal, Err(Error::OverBudget));
            sim.run_for(secs(5));
        });
        let peak = info.bytes_max as usize;
        assert!((BUDGET / 4..=BUDGET).contains(&peak), "shape {which}: {peak} bytes");
    }
}
