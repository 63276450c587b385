//! Messages to guarded entities, and who sent a message.

use dive_core::wire::{Buffer, Cover, Header, Mail, Notice, Piece, Reader, Signed, Statement};
use dive_core::{Delivery, Identity, Message, Received};

use super::forger::{FORGER, Forger, now};
use super::*;

fn inbox(sim: &mut Sim, host: Host) -> Vec<Received> {
    std::iter::from_fn(|| sim.messenger(host).next_message()).collect()
}

fn senders(sim: &mut Sim, host: Host) -> Vec<Option<Identity>> {
    inbox(sim, host).iter().map(|received| received.identity).collect()
}

fn outcome(sim: &mut Sim, host: Host, nonce: u64) -> Delivery {
    let delivery = |sim: &Sim| sim.peer(host).mailroom().delivery(nonce);
    sim.run_until((ms(5), secs(20)), |sim| delivery(sim) != Delivery::Pending);
    delivery(sim)
}

fn send(sim: &mut Sim, host: Host, message: &Message) -> Delivery {
    let nonce = sim.messenger(host).send(message).unwrap();
    outcome(sim, host, nonce)
}

fn door(seed: u64) -> (Sim, EntityId) {
    let mut sim = alice_and_bob(seed);
    let door = sim.edit(0).create_guarded(EntityId::ROOT, "door").unwrap();
    sim.run_for(ms(10));
    (sim, door)
}

#[test]
fn a_message_reaches_only_a_peer_of_the_owner_that_reads_messages() {
    let (mut sim, door) = door(1);
    let [alice, bob] = [ALICE, BOB].map(|user| Some(key_of(user).identity()));
    let (anonymous, idle) = (join(&mut sim, None), join(&mut sim, Some(key_of(ALICE))));
    [1, anonymous].into_iter().for_each(|host| sim.messenger(host).set_listening(true));
    sim.edit(anonymous).volunteer(door).unwrap();
    sim.run_for(secs(3));
    assert_eq!(sim.world(anonymous).entity(door).unwrap().duty(), dive_core::Grab::Mine);
    sim.network.loss = 0.2;
    let open = Message::new(door, "open");
    for (host, size) in [(1, 10), (1, 50_000), (anonymous, 10), (0, 10), (idle, 10)] {
        let message = open.clone().with("note", vec![0u8; size]);
        assert_eq!(send(&mut sim, host, &message), Delivery::Delivered);
    }
    let asked = inbox(&mut sim, 0);
    assert_eq!(Vec::from_iter(asked.iter().map(|it| it.identity)), [bob, bob, None, alice, alice]);
    assert_eq!(send(&mut sim, 0, &asked[0].reply()), Delivery::Delivered);
    assert_eq!(senders(&mut sim, 1), [alice]);

    sim.crash(0);
    sim.run_for(secs(3));
    assert_eq!(send(&mut sim, 1, &open), Delivery::NoOwner);
    sim.messenger(idle).set_listening(true);
    assert_eq!(send(&mut sim, 1, &open), Delivery::Delivered);
    assert_eq!([idle, anonymous].map(|host| senders(&mut sim, host)), [vec![bob], vec![]]);
}

#[test]
fn a_member_that_answers_for_the_owner_is_sent_nothing() {
    let (mut sim, door) = door(2);
    let mut forger = Forger::new(&mut sim);
    assert_eq!(send(&mut sim, 1, &Message::new(door, "open")), Delivery::Delivered);
    let notices = |forger: &Forger| -> Vec<(Header, Notice)> {
        let read = |(header, body)| (header, Reader(body).take().unwrap());
        forger.overheard(Class::Notice).into_iter().map(read).collect()
    };
    let is_proof = |(_, notice): &(Header, Notice)| matches!(notice, Notice::Keeper(..));
    let (owners, recorded) = notices(&forger).into_iter().find(is_proof).unwrap();
    sim.crash(0);
    join(&mut sim, None);
    sim.run_for(secs(3));

    let (mails, _) = (sim.sent(Class::Mail), notices(&forger));
    let nonce = sim.messenger(1).send(&Message::new(door, "open")).unwrap();
    sim.run_for(ms(1));
    let [(_, Notice::Challenge(_, number))] = notices(&forger)[..] else {
        panic!("no challenge");
    };
    let asked = (sim.peer(1).incarnation(), number);
    let signature = Statement::of_keeper(&sim.config.ticket.full_name(), (door, FORGER), asked)
        .sign(&key_of(66));
    for (sender, notice) in [
        (FORGER, Notice::Owner(door)),
        (FORGER, Notice::Keeper(door, signature)),
        (owners.sender, recorded),
    ] {
        let (header, mut body) = (forger.header(&sim, Class::Notice, GroupId::WORLD), Vec::new());
        body.put(&notice);
        forger.send(&mut sim, Header { sender, sequence: header.sequence + 500, ..header }, &body);
    }
    assert_eq!(sim.peer(1).counters().dropped(dive_core::DropReason::Malformed), 2);
    assert_eq!((outcome(&mut sim, 1, nonce), sim.sent(Class::Mail)), (Delivery::NoOwner, mails));
}

#[test]
fn a_signed_message_cannot_be_changed_redirected_or_played_again() {
    let (mut sim, door) = door(3);
    let forger = Forger::new(&mut sim);
    let mut open = Message::new(door, "open").with("code", 1);
    open.timeout = secs(600);
    assert_eq!(send(&mut sim, 1, &open), Delivery::Delivered);
    let mut mails = forger.overheard(Class::Mail).into_iter().map(|(header, body)| {
        let mut reader = Reader(body);
        (header, reader.take::<Mail>().unwrap(), reader.take::<Piece<'_>>())
    });
    let Some((header, mail, Ok(Piece::Whole(cover, letter)))) = mails.find(|mail| mail.2.is_ok())
    else {
        panic!("no message");
    };
    assert_eq!(senders(&mut sim, 0), [Some(key_of(BOB).identity())]);
    sim.crash(1);
    let laptop = join(&mut sim, Some(key_of(ALICE)));
    sim.messenger(laptop).set_listening(true);

    let mut number = 100;
    let mut replay = |sim: &mut Sim, (host, sender), cover: &Cover, letter: &[u8]| {
        number += 1;
        let (to, mut body) = (sim.peer(host).incarnation(), Vec::new());
        let (floor, settled, next, first) = (number, number, number + 1, number);
        body.put(&Mail { to: Some(to), floor, settled, next, first, ..mail });
        body.put(&Piece::Whole(cover.clone(), letter));
        let (time, recipient) = (now(sim), Some(to.into()));
        forger.send_to(
            sim,
            host,
            Header { sender, sequence: number, time, recipient, ..header },
            &body,
        );
        sim.run_for(ms(5));
        senders(sim, host)
    };
    let (bobs, mut changed) = (header.sender, letter.to_vec());
    changed[0] += 1;
    let alices = cover.signed.map(|it| Signed { identity: key_of(ALICE).identity(), ..it });
    let renamed = Cover { signed: alices, ..cover.clone() };
    assert_eq!(replay(&mut sim, (0, bobs), &cover, letter), []);
    assert_eq!(replay(&mut sim, (0, bobs), &cover, &changed), []);
    assert_eq!(replay(&mut sim, (0, FORGER), &cover, letter), []);
    assert_eq!(replay(&mut sim, (laptop, bobs), &cover, letter), []);
    assert_eq!(replay(&mut sim, (laptop, bobs), &renamed, letter), []);
    // Without the signature it is anybody's message.
    assert_eq!(
        replay(&mut sim, (laptop, bobs), &Cover { signed: None, ..cover.clone() }, letter),
        [None]
    );

    // By now the lane has been forgotten.
    sim.run_for(secs(620));
    let renewed = Cover { expires: now(&sim) + secs(10), ..cover.clone() };
    assert_eq!(replay(&mut sim, (0, bobs), &renewed, letter), []);
    assert_eq!(replay(&mut sim, (0, bobs), &cover, letter), []);
}
