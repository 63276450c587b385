//! Whom a proxy admits, and what it gives anyone else.

use dive_core::{Ticket, WorldKey};

use super::*;

#[test]
fn without_the_token_nothing_is_forwarded_or_kept() {
    let mut sim = world(5);
    let hub = proxy(&mut sim, 0, &[]);
    let member = client(&mut sim, &[hub]);
    sim.config.ticket = sim.config.ticket.clone().with_token_of(MasterToken::from_bytes([4; 16]));
    let strangers = [client(&mut sim, &[hub]), islander(&mut sim, 0)];
    let mut foreign = settings(&[hub]);
    foreign.admission = "dive-token:04040404040404040404040404040404".parse().unwrap();
    let other = sim.start_proxy(foreign);
    sim.run_for(secs(3));
    strangers.iter().for_each(|&host| set(&mut sim, host, "stranger", 1));
    sim.run_for(secs(10));

    assert_eq!(get(&sim, member, "stranger"), None);
    assert_eq!(sim.proxy(hub).callers().count(), 1);
    let refused = Some(ProxyStatus::Refused(Refusal::Token));
    assert_eq!(sim.peer(strangers[0]).proxy_status(address(hub)), refused);
    assert_eq!(sim.proxy(other).link_status(address(hub)), refused);

    let mut open = settings(&[]);
    open.admission.admit_anyone();
    sim.restart_proxy(hub, open);
    sim.run_for(secs(15));
    assert_eq!(get(&sim, member, "stranger"), Some(1.into()));
    assert!(sim.proxy(hub).callers().all(|caller| matches!(caller.role, Role::Client(_))));
}

#[test]
fn members_that_change_key_carry_on_and_the_one_left_behind_is_shut_out() {
    for seed in 0..5 {
        let mut sim = world(seed);
        let hub = proxy(&mut sim, 0, &[]);
        let members = [client(&mut sim, &[hub]), islander(&mut sim, 0), islander(&mut sim, 0)];
        let left = [client(&mut sim, &[hub]), islander(&mut sim, 0)];
        sim.run_for(secs(3));
        let avatar = sim.edit(members[0]).create_ephemeral(EntityId::ROOT, "avatar").unwrap();
        converge(&mut sim);

        let new = Ticket::sealed("sim", WorldKey::from_bytes([9; 16])).unwrap();
        let new = new.with_token_of(MasterToken::from_bytes([4; 16]));
        let tokens = [Admission::master_line(MASTER), Admission::only_line_for(&new).unwrap()];
        sim.call_proxy(hub).set_admission(tokens.join("\n").parse().unwrap());
        assert_eq!(sim.proxy(hub).callers().count(), 0);
        // They learn of it one by one, and write meanwhile.
        for host in members {
            assert!(!sim.call(host).0.change_key(&Ticket::open("sim").unwrap()));
            assert!(sim.call(host).0.change_key(&new));
            set(&mut sim, host, &host.to_string(), 1);
            sim.run_for(ms(300));
        }
        left.iter().for_each(|&host| set(&mut sim, host, "forged", 1));
        sim.run_for(secs(20));

        for (reader, writer) in members.into_iter().flat_map(|a| members.map(|b| (a, b))) {
            assert_eq!(get(&sim, reader, &writer.to_string()), Some(1.into()));
            assert!(
                get(&sim, reader, "forged").is_none() && sim.world(reader).entity(avatar).is_some()
            );
            assert!(left.iter().all(|&host| get(&sim, host, &writer.to_string()).is_none()));
        }
        let refused = Some(ProxyStatus::Refused(Refusal::Token));
        assert_eq!(sim.peer(left[0]).proxy_status(address(hub)), refused);
        let (peer, now) = sim.call(left[0]);
        assert!(peer.silence(now).unwrap() >= secs(20));
    }
}

#[test]
fn a_proxy_s_own_call_sent_back_to_it_shows_no_token() {
    let (now, stranger) = (Instant::ZERO, Remote { side: Side::Island, address: address(1) });
    let mut proxy =
        Proxy::new(settings(&[]), Seed::from_device(b"proxy", 1).unwrap(), now).unwrap();
    let give = |proxy: &mut Proxy, pass, signal: Signal| {
        let mut frame = Vec::new();
        signal.write(pass, &mut frame);
        proxy.receive(now, stranger, &mut frame);
    };
    let id = Incarnation(1);
    give(&mut proxy, Cookie(0), Signal::Beacon(id, [0; _]));
    let mut out = [0; MAX_DATAGRAM];
    let len = loop {
        if let (Route::To(_), len) = proxy.transmit(now, &mut out).unwrap() {
            break len;
        }
    };
    let Ok((pass, Frame::Signal(Signal::Call(mut call)))) = Frame::read(&out[..len]) else {
        panic!("the beacon drew no call");
    };
    call.place.as_mut().unwrap().id = id;
    give(&mut proxy, pass, Signal::Call(call.clone()));
    give(&mut proxy, pass, Signal::Reply(call));
    assert_eq!(proxy.callers().count(), 0);
}

#[test]
fn a_host_that_passes_frames_between_two_proxies_is_only_a_wire() {
    let middle = Remote { side: Side::Island, address: address(1) };
    let start = |id| Proxy::new(settings(&[]), Seed::from_device(id, 1).unwrap(), Instant::ZERO);
    let mut proxies = [start(b"left").unwrap(), start(b"right").unwrap()];
    let (mut out, mut passes) = ([0; MAX_DATAGRAM], [Cookie(0); 2]);
    for (millis, from) in (0..1_000).flat_map(|millis| [(millis, 0), (millis, 1)]) {
        let now = Instant::ZERO + ms(millis);
        while let Some((_, len)) = proxies[from].transmit(now, &mut out) {
            if let Ok((pass, Frame::Signal(Signal::Call(_) | Signal::Reply(_)))) =
                Frame::read(&out[..len])
            {
                passes[1 - from] = pass;
            }
            proxies[1 - from].receive(now, middle, &mut out[..len]);
        }
    }
    for (proxy, pass) in proxies.iter_mut().zip(passes) {
        let wanted = [Topic::new(WorldTag(1), GroupId::WORLD)].into();
        let (mut wishes, mut bundle) = (Vec::new(), Vec::new());
        Signal::Wishes(Page { start: Topic(0), end: Topic::END, wanted }).write(pass, &mut wishes);
        dive_core::wire::bundle(&mut bundle, pass, b"its own");
        let before = proxy.counters().dropped(DropReason::Unverified);
        for frame in [&mut wishes, &mut bundle] {
            proxy.receive(Instant::ZERO + secs(1), middle, frame);
        }
        assert_eq!(proxy.counters().dropped(DropReason::Unverified), before + 2);
        assert_eq!(Vec::from_iter(proxy.callers().map(|link| link.groups)), [0]);
    }
}

#[test]
fn a_beacon_draws_at_most_three_times_its_size() {
    let stranger = Remote { side: Side::Island, address: address(1) };
    let seed = Seed::from_device(b"proxy", 1).unwrap();
    let mut proxy = Proxy::new(settings(&[]), seed, Instant::ZERO).unwrap();
    let mut beacon = Vec::new();
    Signal::Beacon(Incarnation(1), [0; _]).write(Cookie(0), &mut beacon);
    let mut drawn = 0;
    for millis in 0..5_000 {
        let now = Instant::ZERO + ms(millis);
        if millis == 250 {
            proxy.receive(now, stranger, &mut beacon);
        }
        while let Some((route, len)) = proxy.transmit(now, &mut [0; MAX_DATAGRAM]) {
            drawn += if route == Route::To(stranger) { len } else { 0 };
        }
    }
    assert!((1..=3 * beacon.len()).contains(&drawn), "{drawn}");
}

#[test]
fn a_full_proxy_says_so() {
    let mut sim = world(6);
    let mut config = settings(&[]);
    config.max_clients = 1;
    let hub = sim.start_proxy(config);
    let [first, second] = [(); 2].map(|()| client(&mut sim, &[hub]));
    sim.run_for(secs(1));
    let status = |sim: &Sim| sim.peer(second).proxy_status(address(hub)).unwrap();
    assert_eq!(status(&sim), ProxyStatus::Refused(Refusal::Full));
    sim.crash(first);
    sim.run_for(secs(7));
    assert_eq!(status(&sim), ProxyStatus::Admitted);
}
