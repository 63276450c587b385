//! One sender's order, over more recipients and groups than a message can name as forerunners.

use dive_core::{Delivery, Message};

use super::messages::{methods, outcome, say, send};
use super::*;

const MANY: usize = 40;

/// Peer 0, and `MANY` listeners, each with an avatar that peer 0 knows the owner of.
fn with_audience(seed: u64) -> (Sim, Vec<(Host, EntityId)>) {
    let mut sim = Sim::with_peers(seed, MANY + 1);
    let avatars = Vec::from_iter((1..=MANY).map(|host| {
        sim.messenger(host).set_listening(true);
        let avatar = sim.edit(host).create(EntityId::ROOT, "me").unwrap();
        sim.edit(host).own(avatar).unwrap();
        (host, avatar)
    }));
    sim.run_for(secs(1));
    (sim, avatars)
}

#[test]
fn what_is_said_overtakes_nothing_that_was_sent_to_many() {
    let (mut sim, avatars) = with_audience(1);
    let deal = |&(_, avatar): &_| send(&mut sim, 0, &Message::new(avatar, "deal"));
    let dealt = Vec::from_iter(avatars.iter().map(deal));
    say(&mut sim, 0, &Message::new(EntityId::ROOT, "play"));
    sim.run_for(secs(1));
    for ((host, _), id) in avatars.into_iter().zip(dealt) {
        assert_eq!(methods(&mut sim, host), ["deal", "play"]);
        assert_eq!(outcome(&mut sim, 0, id), Delivery::Delivered);
    }
}

#[test]
fn what_is_sent_to_many_overtakes_nothing_that_was_said() {
    let (mut sim, avatars) = with_audience(2);
    sim.network.loss = 1.0;
    say(&mut sim, 0, &Message::new(EntityId::ROOT, "shuffle"));
    sim.run_for(ms(1));
    sim.network.heal();
    avatars.iter().for_each(|&(_, avatar)| _ = send(&mut sim, 0, &Message::new(avatar, "deal")));
    sim.run_for(secs(1));
    for (host, _) in avatars {
        assert_eq!(methods(&mut sim, host), ["shuffle", "deal"]);
    }
}

#[test]
fn many_dead_recipients_hold_up_what_is_said_only_briefly() {
    let (mut sim, avatars) = with_audience(3);
    for &(host, avatar) in &avatars[1..] {
        sim.crash(host);
        send(&mut sim, 0, &Message::new(avatar, "deal"));
    }
    say(&mut sim, 0, &Message::new(EntityId::ROOT, "play"));
    sim.run_for(secs(2));
    assert_eq!(methods(&mut sim, 1), ["play"]);
}

#[test]
fn a_listener_to_a_few_of_many_groups_hears_all_that_is_said_there() {
    let mut sim = Sim::with_peers(4, 1);
    let chairs = Vec::from_iter((0..MANY).map(|n| {
        let room = sim.edit(0).ensure_path(&format!("/{n}")).unwrap();
        sim.edit(0).set_group(room, &n.to_string(), None).unwrap();
        sim.edit(0).create(room, "chair").unwrap()
    }));
    sim.run_for(secs(2));
    let listeners = [0, 1, 2, 3].map(|n| {
        let host = start_in(&mut sim, &[&n.to_string(), &(n + MANY / 2).to_string()]);
        sim.messenger(host).set_listening(true);
        (n, host)
    });
    for n in 0..MANY * 3 {
        say(&mut sim, 0, &Message::new(chairs[n % MANY], &n.to_string()));
    }
    sim.run_for(ms(50));
    for (first, host) in listeners {
        let expected = (first..MANY * 3).step_by(MANY / 2).map(|n| n.to_string());
        assert_eq!(methods(&mut sim, host), Vec::from_iter(expected));
    }
}
