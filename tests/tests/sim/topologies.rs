use dive_core::Duration;
use dive_tests::sim::Random;

use super::*;

/// A tree of links, with host 0 at the top. Each host's link leads to an earlier one.
struct Tree {
    parents: Vec<Host>,
    depths: Vec<Duration>,
}

impl Tree {
    fn new(shape: &str, receivers: usize) -> Self {
        let mut random = Random::new(1);
        let (mut parents, mut depths) = (vec![0], vec![Duration::ZERO]);
        for host in 1..=receivers {
            let (parent, link) = match shape {
                "chain" => (host - 1, ms(100) / receivers as u64),
                _ => (random.below(host), ms(2) + random.up_to(ms(10))),
            };
            parents.push(parent);
            depths.push(depths[parent] + link);
        }
        Self { parents, depths }
    }

    /// Every pair's delay, through the last host that their ways to the top share.
    fn delays(&self) -> Vec<Vec<Duration>> {
        let mut rows: Vec<Vec<Duration>> = Vec::new();
        for (a, &parent) in self.parents.iter().enumerate() {
            let link = self.depths[a] - self.depths[parent];
            let to_parent = |b: Host| {
                if b == parent { Duration::ZERO } else { rows[parent.max(b)][parent.min(b)] }
            };
            rows.push((0..a).map(|b| to_parent(b) + link).collect());
        }
        rows
    }

    fn is_under(&self, host: Host, top: Host) -> bool {
        std::iter::successors(Some(host), |&h| (h > 0).then(|| self.parents[h])).any(|h| h == top)
    }
}

#[test]
fn a_shared_loss_costs_four_requests_and_four_repairs_on_any_wide_network() {
    for (shape, receivers) in ["chain", "star", "random tree"]
        .into_iter()
        .flat_map(|shape| [10, 100, 1_000].map(|n| (shape, n)))
    {
        let tree = Rc::new(Tree::new(shape, receivers));
        let delays = tree.delays();
        let mut sim = Sim::new(1);
        sim.network.latency = match shape {
            // The sender is at the end of a spoke too, so everyone is equally far from everyone.
            "star" => Box::new(|_, _| ms(20)),
            _ => Box::new(move |a, b| delays[a.max(b)][a.min(b)]),
        };
        sim.populate(receivers + 1);
        sim.run_for(secs(30));
        let before = [Class::Request, Class::Repair].map(|class| sim.sent(class).datagrams);
        for n in 0..20 {
            // Half of the losses are on the sender's own link, and so shared by everyone.
            let (tree, link) = (
                Rc::clone(&tree),
                if n % 2 == 0 || shape == "star" { 0 } else { 1 + sim.random.below(receivers / 2) },
            );
            sim.network.filter = Box::new(move |packet| {
                packet.header.class != Class::Update || !tree.is_under(packet.to, link)
            });
            set(&mut sim, 0, "n", n);
            sim.run_for(secs(2));
            assert!(
                (1..=receivers).all(|host| get(&sim, host, "n") == Some(n.into())),
                "{shape} of {receivers}"
            );
        }
        let [requests, repairs] = [0, 1].map(|i| {
            (sim.sent([Class::Request, Class::Repair][i]).datagrams - before[i]) as f64 / 20.0
        });
        println!("{shape} of {receivers}: {requests} requests and {repairs} repairs a loss");
        assert!(requests <= 4.0 && repairs <= 4.0);
    }
}

/// Two peers each in Sweden, America and Japan, with the round trips that the DIVE paper measured.
#[test]
fn the_papers_network_repairs_quickly_and_mostly_from_nearby() {
    let round_trip = |a: Host, b: Host| {
        ms(match (a / 2).max(b / 2) {
            _ if a / 2 == b / 2 => 25,
            1 => 200,
            _ => 800,
        })
    };
    let mut sim = Sim::new(2);
    sim.network.latency = Box::new(move |a, b| round_trip(a, b) / 2);
    sim.populate(6);
    sim.run_for(secs(30));

    let mut random = Random::new(3);
    let log = Rc::new(RefCell::new(Vec::new()));
    let logger = Rc::clone(&log);
    sim.network.filter = Box::new(move |packet| {
        let arrives = !random.chance(0.2);
        if matches!(packet.header.class, Class::Update | Class::Repair) {
            logger.borrow_mut().push((packet.header.class, packet.from, packet.to, arrives));
        }
        arrives
    });
    let (mut waits, mut nearby, mut could_be_nearby) = (Vec::new(), 0, 0);
    for n in 0..600 {
        let start = sim.now();
        set(&mut sim, 0, "n", n);
        sim.run_for(Duration::ZERO);
        let lost: Vec<_> = log
            .take()
            .into_iter()
            .filter(|entry| entry.0 == Class::Update && !entry.3)
            .map(|entry| entry.2)
            .collect();
        let mut waiting = lost.clone();
        let repaired = sim.run_until((ms(1), secs(60)), |sim| {
            for host in waiting.extract_if(.., |&mut host| get(sim, host, "n") == Some(n.into())) {
                let trips =
                    (sim.now() - start).as_micros() as f64 / round_trip(0, host).as_micros() as f64;
                waits.push(trips - 0.5);
                if !lost.contains(&(host ^ 1)) {
                    let first = log
                        .borrow()
                        .iter()
                        .find(|entry| entry.2 == host && entry.3)
                        .map(|entry| entry.1);
                    (nearby, could_be_nearby) =
                        (nearby + i32::from(first == Some(host ^ 1)), could_be_nearby + 1);
                }
            }
            waiting.is_empty()
        });
        assert!(repaired.is_some());
        sim.run_for(secs(3));
        log.take();
    }
    assert!(sim.agree());
    waits.sort_by(f64::total_cmp);
    let (median, worst) = (waits[waits.len() / 2], waits[waits.len() * 99 / 100]);
    println!(
        "{} losses: half in {median:.2} round trips, 99% in {worst:.2}; the nearest holder answered {nearby} of {could_be_nearby}",
        waits.len()
    );
    assert!(median <= 3.0 && worst <= 15.0 && nearby * 2 > could_be_nearby);
}
