//! The VOS paper's message format (section V-D), a test for each numbered item, and its anecdote.

use dive_core::{Delivery, Error, Message, MessageId, NameError};

use super::messages::{deliver, inbox, methods, outcome, say, send, with_owner};
use super::*;

#[test]
fn item_1_a_message_has_a_type() {
    let (mut sim, ball) = with_owner(1, 2);
    let mut message = Message::new(ball, "kick");
    deliver(&mut sim, 0, &message);
    message.kind = "misc:order".into();
    deliver(&mut sim, 0, &message);
    let received = inbox(&mut sim, 1);
    deliver(&mut sim, 1, &received[0].reply());
    let kinds = received.into_iter().chain(inbox(&mut sim, 0)).map(|got| got.message.kind);
    assert!(kinds.eq(["message", "misc:order", "reply"]));

    // The paper's updates are replication, and take no message.
    let before = sim.sent(Class::Mail);
    sim.edit(1).set_position(ball, DVec3::X).unwrap();
    sim.run_for(secs(1));
    assert_eq!(
        (sim.world(0).entity(ball).unwrap().position(), sim.sent(Class::Mail)),
        (DVec3::X, before)
    );
}

#[test]
fn item_2_a_message_is_to_one_entity_and_from_another() {
    let (mut sim, ball) = with_owner(2, 2);
    let mut message = Message::new(ball, "kick");
    message.from = sim.edit(0).create_ephemeral(EntityId::ROOT, "foot").unwrap();
    deliver(&mut sim, 0, &message);
    let received = inbox(&mut sim, 1).remove(0);
    assert_eq!((received.message.to, received.message.from), (ball, message.from));
    assert_eq!((received.id.sender, received.said), (sim.peer(0).incarnation(), false));
    assert_eq!((received.reply().to, received.reply().from), (message.from, ball));
    let nowhere = Message::new(EntityId::new(1 << 62, 7), "kick");
    assert_eq!(sim.messenger(0).send(&nowhere), Err(Error::NoSuchEntity));
}

#[test]
fn item_3_a_message_has_a_method() {
    let (mut sim, ball) = with_owner(3, 2);
    deliver(&mut sim, 0, &Message::new(ball, "rebondir à 90°"));
    assert_eq!(methods(&mut sim, 1), ["rebondir à 90°"]);
    for (method, error) in [("", NameError::Empty), ("a\nb", NameError::Control)] {
        assert_eq!(sim.messenger(0).send(&Message::new(ball, method)), Err(error.into()));
    }
}

#[test]
fn item_4_a_nonce_is_unique_and_replies_are_matched_by_it() {
    (0..50).for_each(ask_and_answer);
}

fn ask_and_answer(seed: u64) {
    let (mut sim, ball) = with_owner(seed, 3);
    sim.network.loss = 0.2;
    let asked = [(0, 2), (2, 3), (0, 4)].map(|(host, n)| {
        (host, n, send(&mut sim, host, &Message::new(ball, "square").with("n", n)))
    });
    assert!(asked[0].2 != asked[1].2 && asked[0].2.nonce != asked[2].2.nonce);
    // A run of losses can be of any length, so each step waits for its outcome.
    for (host, _, id) in asked {
        assert_eq!(outcome(&mut sim, host, id), Delivery::Delivered, "seed {seed}");
    }
    let mut replies = Vec::new();
    // Replies go to the peer that asked, which owns nothing.
    for question in inbox(&mut sim, 1).iter().rev() {
        let Some(&Value::Int(n)) = question.message.param("n") else { panic!("{question:?}") };
        replies.push(send(&mut sim, 1, &question.reply().with("square", n * n)));
    }
    for id in replies {
        assert_eq!(outcome(&mut sim, 1, id), Delivery::Delivered, "seed {seed}");
    }
    for (host, n, id) in asked {
        assert!(sim.peer(host).mailroom().has_reply(id.nonce), "seed {seed}");
        let reply = sim.messenger(host).take_reply(id.nonce).unwrap().message;
        assert_eq!((reply.answers, reply.param("square")), (Some(id), Some(&Value::Int(n * n))));
    }
    assert!((0..3).all(|host| !sim.peer(host).mailroom().has_messages()));
}

#[test]
fn item_5_a_message_waits_for_its_dependency() {
    let (mut sim, ball) = with_owner(5, 3);
    let after = |method, dependency| {
        let mut message = Message::new(ball, method);
        message.dependency = Some(dependency);
        message
    };
    // Peer 1 hears the answer before the question.
    sim.network.blocked.insert((0, 1));
    let question = say(&mut sim, 0, &Message::new(ball, "question"));
    sim.run_for(ms(5));
    assert_eq!(methods(&mut sim, 2), ["question"]);
    say(&mut sim, 2, &after("answer", question));
    send(&mut sim, 2, &Message::new(ball, "and then"));
    sim.run_for(ms(50));
    assert_eq!(inbox(&mut sim, 1), []);
    sim.network.heal();
    sim.run_for(secs(1));
    assert_eq!(methods(&mut sim, 1), ["question", "answer", "and then"]);

    // One that went to another recipient.
    let avatar = sim.edit(2).create_ephemeral(EntityId::ROOT, "me").unwrap();
    sim.run_for(ms(5));
    deliver(&mut sim, 0, &Message::new(avatar, "find the way"));
    sim.network.blocked.insert((0, 2));
    let first = send(&mut sim, 0, &Message::new(avatar, "first"));
    let second = send(&mut sim, 0, &after("second", first));
    sim.run_for(secs(1));
    assert_eq!(inbox(&mut sim, 1), []);
    sim.network.heal();
    assert_eq!(outcome(&mut sim, 0, second), Delivery::Delivered);
    assert_eq!(methods(&mut sim, 1), ["second"]);

    // One that failed, and one that never was.
    let lost = send(&mut sim, 0, &Message::new(EntityId::ROOT, "to nobody"));
    assert_eq!(deliver(&mut sim, 0, &after("orphan", lost)), Delivery::DependencyFailed);
    let imagined = MessageId { nonce: 999, ..question };
    assert_eq!(deliver(&mut sim, 2, &after("orphan", imagined)), Delivery::TimedOut);
    assert_eq!(inbox(&mut sim, 1), []);
}

#[test]
fn item_6_a_message_is_delivered_at_its_time() {
    let (mut sim, ball) = with_owner(6, 3);
    sim.network.loss = 0.2;
    let (mut timed, mut dependent) = (Message::new(ball, "go"), Message::new(ball, "gone"));
    let time = sim.peer(0).world_time().unwrap() + secs(30);
    timed.time = Some(time);
    dependent.dependency = Some(say(&mut sim, 0, &timed));
    say(&mut sim, 0, &dependent);
    say(&mut sim, 0, &Message::new(ball, "get ready"));
    sim.run_for(secs(2));
    assert_eq!([1, 2].map(|host| methods(&mut sim, host)), [["get ready"]; 2]);

    // The recipients keep them, so the sender need not stay.
    sim.crash(0);
    let is_ready = |sim: &mut Sim| [1, 2].map(|host| sim.peer(host).mailroom().has_messages());
    sim.run_until((ms(1) / 4, secs(40)), |sim| is_ready(sim) != [false; 2]).unwrap();
    sim.run_for(ms(1));
    for host in [1, 2] {
        assert_eq!(methods(&mut sim, host), ["go", "gone"]);
        let now = sim.peer(host).world_time().unwrap();
        assert!(time <= now && now < time + ms(2), "{now:?}");
    }
}

#[test]
fn item_7_parameters_are_ordered_and_keys_may_repeat_but_not_be_blank() {
    let (mut sim, ball) = with_owner(7, 2);
    let nested = Value::List(vec![1.5.into(), Value::Map([("k".into(), true.into())].into())]);
    let message =
        Message::new(ball, "paint").with("z", 1).with("a", "red").with("z", nested).with("z", 1);
    deliver(&mut sim, 0, &message);
    assert_eq!(inbox(&mut sim, 1).remove(0).message, message);
    assert_eq!(message.param("z"), Some(&Value::Int(1)));
    assert_eq!(sim.messenger(0).send(&message.clone().with("", 1)), Err(NameError::Empty.into()));
    assert_eq!(sim.messenger(0).send(&message.with("k", f64::NAN)), Err(Error::NotFinite));
}

#[test]
fn the_worlds_host_dies_and_the_others_keep_moving_and_talking() {
    // Peer 0 started the world, keeps its clock, made the room and holds it.
    let mut sim = Sim::with_peers(8, 4);
    let room = sim.edit(0).ensure_path("/room").unwrap();
    sim.edit(0).own(room).unwrap();
    sim.run_for(secs(1));
    let users = [1, 2, 3].map(|host| {
        sim.messenger(host).set_listening(true);
        (host, sim.edit(host).create_ephemeral(room, "user").unwrap())
    });
    sim.run_for(secs(1));
    sim.network.loss = 0.05;
    for second in 0..180 {
        if second == 5 {
            sim.crash(0);
        }
        let place = DVec3::X * f64::from(second);
        for (host, avatar) in users {
            sim.edit(host).set_position(avatar, place).unwrap();
            say(&mut sim, host, &Message::new(avatar, "say").with("text", second));
            send(&mut sim, host, &Message::new(users[host % 3].1, "whisper").with("text", second));
        }
        sim.run_for(secs(1));
        for (host, _) in users {
            assert!(
                users
                    .iter()
                    .all(|&(_, other)| sim.world(host).entity(other).unwrap().position() == place)
            );
            let heard = inbox(&mut sim, host);
            assert!(heard.iter().all(|got| got.message.param("text") == Some(&second.into())));
            assert_eq!(
                (heard.len(), heard.iter().filter(|got| got.said).count()),
                (3, 2),
                "{second} s"
            );
        }
    }
    sim.edit(1).own(room).unwrap();
}
