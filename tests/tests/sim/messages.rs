use dive_core::{Delivery, Duration, Error, Message, MessageId, Received};
use dive_tests::sim::{Bottleneck, Network};

use super::*;

/// Peers that listen, and a ball that peer 1 holds.
pub(super) fn with_owner(seed: u64, peers: usize) -> (Sim, EntityId) {
    let mut sim = Sim::with_peers(seed, peers);
    let ball = sim.edit(0).ensure_path("/ball").unwrap();
    (0..peers).for_each(|host| sim.messenger(host).set_listening(true));
    sim.run_for(ms(50));
    sim.edit(1).own(ball).unwrap();
    sim.run_for(ms(500));
    (sim, ball)
}

pub(super) fn inbox(sim: &mut Sim, host: Host) -> Vec<Received> {
    std::iter::from_fn(|| sim.messenger(host).next_message()).collect()
}

pub(super) fn methods(sim: &mut Sim, host: Host) -> Vec<String> {
    inbox(sim, host).into_iter().map(|received| received.message.method).collect()
}

pub(super) fn send(sim: &mut Sim, host: Host, message: &Message) -> MessageId {
    let nonce = sim.messenger(host).send(message).unwrap();
    MessageId { sender: sim.peer(host).incarnation(), nonce }
}

pub(super) fn say(sim: &mut Sim, host: Host, message: &Message) -> MessageId {
    let nonce = sim.messenger(host).say(message).unwrap();
    MessageId { sender: sim.peer(host).incarnation(), nonce }
}

pub(super) fn outcome(sim: &mut Sim, host: Host, id: MessageId) -> Delivery {
    let delivery = |sim: &Sim| sim.peer(host).mailroom().delivery(id.nonce);
    sim.run_until((ms(1), secs(700)), |sim| delivery(sim) != Delivery::Pending);
    delivery(sim)
}

/// Sends a message and waits for its outcome.
pub(super) fn deliver(sim: &mut Sim, host: Host, message: &Message) -> Delivery {
    let id = send(sim, host, message);
    outcome(sim, host, id)
}

/// Sends numbered messages from peer 0 as fast as it takes them, saying those that `is_said`, until
/// each has been confirmed, and each of `readers` has had its own once and in order. Peer 1 owns `to`.
fn flood(
    sim: &mut Sim,
    to: EntityId,
    count: i64,
    readers: &[Host],
    is_said: fn(i64) -> bool,
) -> Duration {
    let (mut sent, mut confirmed) = (0, 0);
    let wanted = |host: Host| (0..count).filter(move |&n| host == 1 || is_said(n)).peekable();
    let mut readers: Vec<_> = readers.iter().map(|&host| (host, wanted(host))).collect();
    let took = sim.run_until((ms(2), secs(120)), |sim| {
        while sent < count {
            let (message, mut messenger) =
                (Message::new(to, "count").with("n", sent), sim.messenger(0));
            match if is_said(sent) { messenger.say(&message) } else { messenger.send(&message) } {
                Err(Error::Backlog) => break,
                accepted => sent += i64::from(accepted.unwrap() > 0),
            }
        }
        while let Some((nonce, delivery)) = sim.messenger(0).next_delivery() {
            assert_eq!(delivery, Delivery::Delivered, "message {nonce}");
            confirmed += 1;
        }
        for (host, wanted) in &mut readers {
            for Received { message, .. } in inbox(sim, *host) {
                assert_eq!(message.param("n"), wanted.next().map(Value::Int).as_ref(), "at {host}");
            }
        }
        confirmed == count && readers.iter_mut().all(|(_, wanted)| wanted.peek().is_none())
    });
    sim.run_for(secs(2));
    readers.iter().for_each(|&(host, _)| assert_eq!(inbox(sim, host), []));
    took.expect("all arrive")
}

#[test]
fn a_hundred_thousand_messages_at_a_fifth_lost_arrive_once_each_and_in_order() {
    for (seed, latency) in [(1, ms(1) / 10), (2, ms(20))] {
        let (mut sim, ball) = with_owner(seed, 3);
        sim.network = Network::uniform(latency);
        (sim.network.loss, sim.network.duplication, sim.network.jitter) = (0.2, 0.05, latency / 4);
        let took = flood(&mut sim, ball, 100_000, &[1, 2], |_| false);
        let (mail, notices) = (sim.sent(Class::Mail), sim.sent(Class::Notice));
        println!("{latency:?}: {took:?}, {mail:?}, {notices:?}");
        assert!(mail.bytes < 100_000 * 120, "{mail:?}");
    }
}

#[test]
fn every_listener_hears_a_hundred_thousand_that_are_said() {
    let (mut sim, ball) = with_owner(3, 4);
    (sim.network.loss, sim.network.duplication, sim.network.jitter) = (0.2, 0.05, ms(1) / 10);
    let took = flood(&mut sim, ball, 100_000, &[1, 2, 3], |_| true);
    println!("{took:?}, {:?}, {:?}", sim.sent(Class::Mail), sim.sent(Class::Notice));
}

#[test]
fn what_is_sent_and_what_is_said_keep_one_order() {
    let (mut sim, ball) = with_owner(4, 3);
    (sim.network.loss, sim.network.burst, sim.network.jitter) = (0.2, 4.0, ms(1));
    flood(&mut sim, ball, 3_000, &[1, 2], |n| n % 7 % 3 == 0);
}

#[test]
fn a_crowd_of_listeners_does_not_swamp_a_speaker() {
    let (mut sim, ball) = with_owner(5, 100);
    sim.run_for(secs(5));
    for _ in 0..20 {
        say(&mut sim, 0, &Message::new(ball, "hello"));
        sim.run_for(secs(1));
    }
    assert!((1..100).all(|host| inbox(&mut sim, host).len() == 20));
    assert!(sim.sent(Class::Notice).datagrams <= 20 * 4, "{:?}", sim.sent(Class::Notice));
}

#[test]
fn only_listeners_in_the_group_hear_or_confirm() {
    let mut sim = Sim::with_peers(6, 3);
    let cellar = sim.edit(0).ensure_path("/cellar").unwrap();
    sim.edit(0).set_group(cellar, "cellar", None).unwrap();
    let cask = sim.edit(0).create(cellar, "cask").unwrap();
    let outsider = start_in(&mut sim, &[]);
    sim.run_for(secs(2));
    [0, outsider].into_iter().for_each(|host| sim.messenger(host).set_listening(true));
    let unheard = say(&mut sim, 0, &Message::new(cask, "knock"));
    assert_eq!(outcome(&mut sim, 0, unheard), Delivery::TimedOut);

    sim.messenger(1).set_listening(true);
    let heard = say(&mut sim, 0, &Message::new(cask, "again"));
    assert_eq!(outcome(&mut sim, 0, heard), Delivery::Delivered);
    sim.run_for(secs(1));
    assert_eq!(
        [0, 1, 2, outsider].map(|host| methods(&mut sim, host).concat()),
        ["", "again", "", ""]
    );
}

#[test]
fn a_message_goes_to_whoever_owns_its_entity_then() {
    let (mut sim, ball) = with_owner(7, 3);
    let (avatar, kick) =
        (sim.edit(2).create_ephemeral(EntityId::ROOT, "me").unwrap(), Message::new(ball, "kick"));
    sim.run_for(ms(10));
    for host in 0..3 {
        assert_eq!(deliver(&mut sim, host, &kick), Delivery::Delivered);
        assert_eq!(deliver(&mut sim, host, &Message::new(avatar, "wave")), Delivery::Delivered);
    }
    assert_eq!(
        [0, 1, 2].map(|host| methods(&mut sim, host).concat()),
        ["", "kickkickkick", "wavewavewave"]
    );

    let late = send(&mut sim, 0, &kick);
    sim.edit(1).release(ball);
    assert_eq!(outcome(&mut sim, 0, late), Delivery::NoOwner);
    let start = sim.now();
    assert_eq!(deliver(&mut sim, 0, &kick), Delivery::NoOwner);
    assert!(sim.now() - start < secs(1));

    sim.edit(2).own(ball).unwrap();
    assert_eq!(deliver(&mut sim, 0, &kick), Delivery::Delivered);
    assert_eq!([0, 1, 2].map(|host| methods(&mut sim, host).concat()), ["", "", "kick"]);
}

#[test]
fn a_message_that_timed_out_never_arrives_and_holds_up_nothing() {
    let (mut sim, ball) = with_owner(8, 3);
    assert_eq!(deliver(&mut sim, 0, &Message::new(ball, "first")), Delivery::Delivered);
    sim.network.blocked.insert((0, 1));
    let mut brief = Message::new(ball, "brief");
    brief.timeout = secs(1);
    let (start, ids) =
        (sim.now(), [Message::new(ball, "before"), brief, Message::new(ball, "after")]);
    let ids = ids.map(|message| send(&mut sim, 0, &message));
    assert_eq!(outcome(&mut sim, 0, ids[1]), Delivery::TimedOut);
    assert!(secs(1) <= sim.now() - start && sim.now() - start < ms(1_050));

    sim.network.heal();
    assert_eq!(outcome(&mut sim, 0, ids[2]), Delivery::Delivered);
    assert_eq!(methods(&mut sim, 1), ["first", "before", "after"]);
    let told: Vec<_> = std::iter::from_fn(|| sim.messenger(0).next_delivery()).collect();
    let (yes, no) = (Delivery::Delivered, Delivery::TimedOut);
    assert_eq!(told, [(1, yes), (2, yes), (3, no), (4, yes)]);
}

#[test]
fn a_recording_delivers_nothing_again() {
    let (mut sim, ball) = with_owner(9, 2);
    let tape = record(&mut sim);
    send(&mut sim, 0, &Message::new(ball, "sent"));
    say(&mut sim, 0, &Message::new(ball, "said"));
    sim.run_for(secs(1));
    assert_eq!(methods(&mut sim, 1), ["sent", "said"]);
    let recorded = tape.take();
    for _ in 0..8 {
        recorded.iter().for_each(|(from, to, _, bytes)| sim.inject(*from, *to, bytes));
        sim.run_for(secs(6));
    }
    assert_eq!(inbox(&mut sim, 1), []);
}

#[test]
fn a_reader_that_falls_behind_pushes_back_and_memory_stays_bounded() {
    let mut sim = Sim::new(10);
    sim.config.memory_budget = 2 << 20;
    sim.populate(2);
    let avatar = sim.edit(1).create_ephemeral(EntityId::ROOT, "me").unwrap();
    sim.run_for(secs(3));
    let idle = [0, 1].map(|host| sim.peer(host).memory());
    let mut message = Message::new(avatar, "fill").with("n", 0).with("padding", vec![0u8; 500]);
    message.timeout = secs(60);
    let mut sent = 0;
    for _ in 0..300 {
        message.params[0].1 = sent.into();
        while sim.messenger(0).send(&message).is_ok() {
            sent += 1;
            message.params[0].1 = sent.into();
        }
        sim.run_for(ms(10));
    }
    assert_eq!(sim.messenger(0).send(&message), Err(Error::Backlog));
    assert!((0..2).all(|host| sim.peer(host).memory() < idle[host] + (2 << 20) / 10));
    let before = sim.sent(Class::Mail).datagrams;
    sim.run_for(secs(5));
    assert!(sim.sent(Class::Mail).datagrams - before <= 25, "it is sent over and over");

    let mut numbers = Vec::new();
    for _ in 0..300 {
        numbers
            .extend(inbox(&mut sim, 1).into_iter().map(|mut got| got.message.params.remove(0).1));
        sim.run_for(ms(10));
    }
    assert!(sent > 200 && numbers.into_iter().eq((0..sent).map(Value::Int)));
    sim.run_for(secs(70));
    assert!((0..2).all(|host| sim.peer(host).memory() < idle[host] + 50_000));
}

#[test]
fn a_dead_owner_holds_up_only_its_own_messages() {
    let (mut sim, ball) = with_owner(11, 3);
    let avatar = sim.edit(2).create_ephemeral(EntityId::ROOT, "me").unwrap();
    sim.run_for(ms(10));
    sim.crash(1);
    let kick = Message::new(ball, "kick");
    let last = (0..4_096).map(|_| send(&mut sim, 0, &kick)).max().unwrap();
    assert_eq!(sim.messenger(0).send(&kick), Err(Error::Backlog));
    let start = sim.now();
    assert_eq!(deliver(&mut sim, 0, &Message::new(avatar, "wave")), Delivery::Delivered);
    let said = say(&mut sim, 0, &Message::new(avatar, "hello"));
    assert_eq!(outcome(&mut sim, 0, said), Delivery::Delivered);
    assert!(sim.now() - start < ms(20));
    assert_eq!(outcome(&mut sim, 0, last), Delivery::TimedOut);
}

#[test]
fn large_messages_cross_loss_in_parcels_and_keep_their_place() {
    let (mut sim, ball) = with_owner(12, 3);
    sim.network.loss = 0.2;
    let mut sized = |len: usize| {
        let mut message =
            Message::new(ball, "data").with("bytes", sim.random.bytes::<32>().repeat(len / 32));
        message.timeout = secs(60);
        message
    };
    let sizes =
        [(16 << 20) - 128, 0, 1_024, 1_088, 1_120, 300_000].into_iter().chain([2_000; 1_500]);
    let messages: Vec<_> = sizes.map(&mut sized).collect();
    let too_large = sized(16 << 20);
    assert_eq!(sim.messenger(0).send(&too_large), Err(Error::MessageTooLarge));
    for post in [send, say] {
        let last = messages.iter().map(|message| post(&mut sim, 0, message)).max().unwrap();
        assert_eq!(outcome(&mut sim, 0, last), Delivery::Delivered);
        sim.run_for(secs(10));
        let params = inbox(&mut sim, 1).into_iter().map(|received| received.message.params);
        assert!(params.eq(messages.iter().map(|message| message.params.clone())));
    }
    assert_eq!(inbox(&mut sim, 2).len(), messages.len());
    assert!(
        sim.sent(Class::Fragment).bytes < 2 * (20 << 20) * 2,
        "{:?}",
        sim.sent(Class::Fragment)
    );
}

#[test]
fn a_recipient_says_when_a_message_can_never_fit() {
    let mut sim = Sim::with_peers(13, 1);
    sim.config.memory_budget = 1 << 20;
    sim.populate(1);
    let avatar = sim.edit(1).create_ephemeral(EntityId::ROOT, "me").unwrap();
    sim.run_for(ms(10));
    let large = Message::new(avatar, "data").with("bytes", vec![0u8; 100_000]);
    assert_eq!(deliver(&mut sim, 0, &large), Delivery::TooLarge);
    assert_eq!(sim.messenger(1).send(&large), Err(Error::OverBudget));
    assert_eq!(deliver(&mut sim, 0, &Message::new(avatar, "small")), Delivery::Delivered);
}

#[test]
fn a_flood_of_messages_is_paced_and_poses_keep_flowing() {
    let (mut sim, ball) = with_owner(14, 2);
    let (hand, message) = (
        sim.edit(0).ensure_path("/hand").unwrap(),
        Message::new(ball, "m").with("k", vec![0u8; 400]),
    );
    let link = Bottleneck {
        senders: [0].into(),
        bytes_per_second: 250_000,
        buffer: secs(2),
        ..Bottleneck::default()
    };
    sim.network.bottlenecks.push(link);
    let (mut worst, mut received) = (0.0_f64, 0);
    for frame in 0..1_000 {
        while sim.messenger(0).send(&message).is_ok() {}
        sim.edit(0).set_position(hand, DVec3::X * f64::from(frame)).unwrap();
        sim.run_for(ms(10));
        received += inbox(&mut sim, 1).len();
        let lag = f64::from(frame) - sim.world(1).entity(hand).unwrap().position().x;
        worst = if frame < 400 { 0.0 } else { worst.max(lag) };
    }
    println!("{received} messages; poses were at most {worst} frames old");
    assert!(worst <= 12.0 && received > 2_500);
}

#[test]
fn a_recipient_is_found_again_at_a_new_address() {
    let (mut sim, ball) = with_owner(15, 2);
    for _ in 0..3 {
        assert_eq!(deliver(&mut sim, 0, &Message::new(ball, "kick")), Delivery::Delivered);
        sim.readdress(1);
    }
    assert_eq!(inbox(&mut sim, 1).len(), 3);
}

#[test]
fn an_address_that_has_not_answered_gets_one_datagram() {
    let (mut sim, ball) = with_owner(16, 2);
    sim.network.blocked.insert((1, 0));
    let direct = Rc::new(RefCell::new(0));
    let count = Rc::clone(&direct);
    sim.network.filter = Box::new(move |packet| {
        let is_mail = matches!(packet.header.class, Class::Mail | Class::Fragment);
        *count.borrow_mut() += usize::from(is_mail && packet.header.recipient.is_some());
        true
    });
    let large = Message::new(ball, "data").with("bytes", vec![0u8; 100_000]);
    assert_eq!(deliver(&mut sim, 0, &large), Delivery::TimedOut);
    assert_eq!(direct.take(), 1);
}

#[test]
fn a_peer_that_leaves_stays_for_its_messages() {
    let (mut sim, ball) = with_owner(17, 6);
    sim.network.loss = 0.2;
    send(&mut sim, 0, &Message::new(ball, "sent"));
    say(&mut sim, 0, &Message::new(ball, "said"));
    sim.flush(0, secs(2), true);
    sim.crash(0);
    assert_eq!(methods(&mut sim, 1), ["sent", "said"]);
    assert!((2..6).all(|host| methods(&mut sim, host) == ["said"]));
}

#[test]
fn a_recipient_that_leaves_at_once_repeats_its_receipt() {
    for is_said in [false, true] {
        let (mut sim, ball) = with_owner(40, 2);
        deliver(&mut sim, 0, &Message::new(ball, "ask"));
        let reply = inbox(&mut sim, 1)[0].reply();
        sim.run_for(secs(1));
        let mut receipts = 0;
        sim.network.filter = Box::new(move |packet| {
            let is_receipt = packet.from == 0 && packet.header.class == Class::Notice;
            receipts += u8::from(is_receipt);
            !is_receipt || receipts > 1
        });
        let id = match is_said {
            true => say(&mut sim, 1, &Message::new(ball, "bye")),
            false => send(&mut sim, 1, &reply),
        };
        let has_it = |sim: &mut Sim| sim.peer(0).mailroom().has_messages();
        sim.run_until((Duration::from_micros(50), secs(1)), has_it).unwrap();
        sim.network.blocked.insert((1, 0));
        sim.flush(0, secs(2), true);
        sim.crash(0);
        assert_eq!(outcome(&mut sim, 1, id), Delivery::Delivered);
    }
}
