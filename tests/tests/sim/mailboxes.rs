use dive_core::{Delivery, EntityHandle, Message, Scalar, TrackerError};

use super::messages::{deliver, inbox, outcome, send};
use super::*;

/// Starts a tracker with a mailbox and two entities, and returns the second once `watcher` sees it.
pub(super) fn boot(sim: &mut Sim, watcher: Host, proxy: Option<Host>) -> (Host, EntityId) {
    let board = sim.start_tracker(Default::default());
    ["/head", "/hand"].into_iter().for_each(|path| _ = sim.tracker(board).0.entity(path).unwrap());
    proxy.inspect(|&proxy| sim.give_uplink(board, proxy));
    sim.mailbox(board);
    sim.run_for(secs(3));
    (board, sim.world(watcher).find("/hand").unwrap().id())
}

/// Reads a tracker's messages every millisecond for a while, and gives the `n` of each.
pub(super) fn collect(sim: &mut Sim, board: Host, span: dive_core::Duration) -> Vec<i64> {
    let mut numbers = Vec::new();
    sim.run_until((ms(1), span), |sim| {
        numbers.extend(sim.mailbox(board).take().map(|message| match message.param("n") {
            Some(Ok(Scalar::Int(n))) => n,
            other => panic!("{other:?}"),
        }));
        false
    });
    numbers
}

pub(super) fn numbered(to: EntityId, n: i64) -> Message {
    let mut message = Message::new(to, "buzz").with("n", n);
    message.timeout = secs(60);
    message
}

#[test]
fn a_tracker_takes_messages_from_its_sponsor_and_from_others() {
    let mut sim = Sim::with_peers(1, 3);
    let (board, hand) = boot(&mut sim, 0, None);
    let message = Message::new(hand, "buzz")
        .with("ms", 20)
        .with("how", "softly")
        .with("ms", vec![Value::Int(1)]);
    for host in 0..3 {
        let id = send(&mut sim, host, &message);
        assert_eq!(outcome(&mut sim, host, id), Delivery::Delivered);
        let taken = sim.mailbox(board).take().unwrap();
        assert_eq!(
            (taken.entity, taken.id, taken.kind, taken.method),
            (EntityHandle(1), id, "message", "buzz")
        );
        let params = [
            ("ms", Ok(Scalar::Int(20))),
            ("how", Ok(Scalar::Text("softly"))),
            ("ms", Err(TrackerError::NotScalar)),
        ];
        assert!(taken.params().eq(params));
        assert!(sim.mailbox(board).take().is_none());
        assert_eq!(
            deliver(&mut sim, host, &message.clone().with("k", vec![0u8; 200])),
            Delivery::TooLarge
        );
    }
    assert!((0..3).all(|host| inbox(&mut sim, host).is_empty()));

    let mut timed = numbered(hand, 7);
    timed.time = Some(sim.peer(0).world_time().unwrap() + secs(2));
    assert_eq!(deliver(&mut sim, 0, &timed), Delivery::Delivered);
    assert_eq!([secs(1), secs(2)].map(|span| collect(&mut sim, board, span)), [vec![], vec![7]]);

    // A grab comes before the tracker.
    sim.edit(2).own(hand).unwrap();
    sim.run_for(secs(1));
    assert_eq!(deliver(&mut sim, 0, &message), Delivery::Delivered);
    assert!(inbox(&mut sim, 2).len() == 1 && sim.mailbox(board).take().is_none());
}

#[test]
fn a_tracker_without_a_mailbox_owns_nothing() {
    let mut sim = Sim::with_peers(2, 2);
    let board = sim.start_tracker(Default::default());
    sim.tracker(board).0.entity("/hand").unwrap();
    sim.run_for(secs(2));
    let message = Message::new(sim.world(0).find("/hand").unwrap().id(), "buzz");
    assert_eq!([0, 1].map(|host| deliver(&mut sim, host, &message)), [Delivery::NoOwner; 2]);
    assert_eq!(sim.sent(Class::Delivery).datagrams, 0);
}

#[test]
fn under_loss_a_tracker_takes_each_once_and_in_order_and_a_full_mailbox_confirms_none() {
    let mut sim = Sim::with_peers(3, 1);
    let (board, hand) = boot(&mut sim, 0, None);
    let mut config = sim.config.clone();
    config.visitor = true;
    let visitor = sim.start_with(config, Default::default());
    sim.settle(visitor);
    (sim.network.loss, sim.network.duplication, sim.network.jitter) = (0.2, 0.2, ms(2));
    let ids: Vec<_> = (0..200).map(|n| send(&mut sim, visitor, &numbered(hand, n))).collect();
    sim.run_for(secs(3));
    let delivery = |sim: &Sim, n: usize| sim.peer(visitor).mailroom().delivery(ids[n].nonce);
    assert_eq!([0, 1].map(|n| delivery(&sim, n)), [Delivery::Delivered, Delivery::Pending]);
    assert_eq!(collect(&mut sim, board, secs(40)), Vec::from_iter(0..200));
    assert!((0..200).all(|n| delivery(&sim, n) == Delivery::Delivered));
}

#[test]
fn changes_of_sponsor_repeat_no_message_and_confirm_none_that_was_lost() {
    let mut sim = Sim::with_peers(4, 3);
    let (board, hand) = boot(&mut sim, 0, None);
    let (mut ids, mut taken) = (Vec::new(), Vec::new());
    for round in 0..60 {
        // One peer at a time hears the tracker, and confirmations are the first thing to be lost.
        sim.network.blocked =
            (0..3).filter(|&host| host != round / 4 % 3).map(|host| (board, host)).collect();
        ids.push(send(&mut sim, round % 2, &numbered(hand, round as i64)));
        taken.extend(collect(&mut sim, board, ms(400)));
    }
    sim.network.heal();
    taken.extend(collect(&mut sim, board, secs(65)));
    for sender in [0, 1] {
        let theirs = taken.iter().filter(|&&n| n % 2 == sender);
        assert!(theirs.is_sorted_by(|a, b| a < b), "{taken:?}");
    }
    for (n, id) in ids.iter().enumerate() {
        match sim.peer(n % 2).mailroom().delivery(id.nonce) {
            Delivery::TimedOut => {}
            outcome => assert_eq!(
                taken.contains(&(n as i64)),
                outcome == Delivery::Delivered,
                "{n}: {outcome:?}"
            ),
        }
    }
    assert!(taken.len() >= 20, "{taken:?}");
}
