//! Hosts and proxies on real sockets, on loopback alone.

use std::net::{SocketAddr, UdpSocket};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use dive_std::{
    Admission, Cause, Config, Error, Host, MasterToken, Options, Polled, ProxyConfig, ProxyHost,
    ProxyStatus, Refusal, Relay, Ticket, Waker, WorldKey,
};

/// Far longer than anything should take, even on a busy machine.
const LONG: Duration = Duration::from_secs(30);
const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);

fn ticket(master: MasterToken) -> Ticket {
    Ticket::sealed("lobby", WorldKey::from_bytes([1; 16])).unwrap().with_token_of(master)
}

/// A proxy on its own thread. Its island is the relay, if the options name one.
struct Running(SocketAddr, Waker, Option<JoinHandle<()>>);

impl Running {
    fn at(listen: &str, options: Options) -> Self {
        let mut config = ProxyConfig::new(Admission::default());
        config.admission.add_master(MASTER);
        config.multicast = options.relay.is_some();
        let mut host = ProxyHost::start(listen, config, options).unwrap();
        let (address, waker) = (host.local_address(), host.waker());
        let serve = move || while host.poll(LONG).unwrap() != Polled::Woken {};
        Self(address, waker, Some(thread::spawn(serve)))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.1.wake();
        self.2.take().unwrap().join().unwrap();
    }
}

fn start(master: MasterToken, options: Options) -> Host {
    Host::start(Config::new(ticket(master)), options).unwrap()
}

fn poll_until(hosts: &mut [Host], done: impl Fn(&Host) -> bool) {
    let began = Instant::now();
    while !hosts.iter().all(&done) {
        assert!(began.elapsed() < LONG, "{hosts:?}");
        for host in &mut *hosts {
            host.poll(Duration::from_millis(2)).unwrap();
        }
    }
}

#[test]
fn clients_of_linked_proxies_meet_an_islander() {
    let island = Relay::start(0.0, 1).unwrap();
    let near = Running::at("127.0.0.1:0", Options::relay(island.address()));
    let far = Running::at("127.0.0.1:0", Options::via(near.0));
    let mut named = Config::new(ticket(MASTER).with_proxy(&near.0.to_string()).unwrap());
    named.multicast = false;
    let mut hosts = [
        start(MASTER, Options::relay(island.address())),
        start(MASTER, Options::via(format!("localhost:{}", far.0.port()))),
        Host::start(named, Options::default()).unwrap(),
    ];
    for (host, path) in hosts.iter_mut().zip(["/a", "/b", "/c"]) {
        host.edit().ensure_path(path).unwrap();
    }
    poll_until(&mut hosts, |host| {
        ["/a", "/b", "/c"].iter().all(|p| host.world().find(p).is_some())
    });
    assert_eq!((hosts[1].interface(), hosts[1].proxy_address()), (None, Some(far.0)));
    assert!(hosts[2].proxies().map(|(_, status)| status).eq([ProxyStatus::Admitted]));
    hosts.into_iter().for_each(Host::abandon);
}

#[test]
fn a_proxy_that_refuses_or_is_silent_is_named() {
    let proxy = Running::at("127.0.0.1:0", Options::default());
    let mut stranger = [start(MasterToken::from_bytes([4; 16]), Options::via(proxy.0))];
    poll_until(&mut stranger, |host| host.diagnose().cause == Cause::ProxyRefused(Refusal::Token));

    let mute = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap();
    let silence = Host::join(ticket(MASTER), Options::via(address)).unwrap().diagnose();
    assert!(silence.to_string().ends_with(&format!("\"{address}\" is not answering")), "{silence}");

    for bad in ["127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536"] {
        let error = Host::join(ticket(MASTER), Options::via(bad)).unwrap_err();
        assert!(matches!(error, Error::ProxyAddress { .. }), "{error}");
        let mut beside = Options::via(proxy.0);
        beside.via.push(bad.into());
        assert!(Host::join(ticket(MASTER), beside).is_err());
    }
}

#[test]
fn a_grab_and_messages_cross_a_proxy_to_a_lossy_island() {
    use dive_std::{Delivery, EditError, Grab, Message, Value};

    let island = Relay::start(0.2, 2).unwrap();
    let proxy = Running::at("127.0.0.1:0", Options::relay(island.address()));
    let mut hosts =
        [Options::relay(island.address()), Options::via(proxy.0)].map(|way| start(MASTER, way));
    let ball = hosts[0].edit().ensure_path("/ball").unwrap();
    poll_until(&mut hosts, |host| {
        host.status().is_settled() && host.world().entity(ball).is_some()
    });
    hosts[0].edit().own(ball).unwrap();
    let grab = |host: &Host| host.world().entity(ball).unwrap().grab();
    poll_until(&mut hosts, |host| matches!(grab(host), Grab::Mine | Grab::Theirs(_)));
    assert_eq!(hosts[1].edit().destroy(ball), Err(EditError::Held));

    hosts[0].messenger().set_listening(true);
    let mut last = 0;
    for n in 0..2_000 {
        let padding = vec![0u8; if n % 500 == 0 { 50_000 } else { 0 }];
        let mut message = Message::new(ball, "count").with("n", n).with("padding", padding);
        message.timeout = LONG.into();
        let mut messenger = hosts[1].messenger();
        last =
            if n % 100 == 50 { messenger.say(&message) } else { messenger.send(&message) }.unwrap();
    }
    poll_until(&mut hosts, |host| host.peer().mailroom().delivery(last) != Delivery::Pending);
    let received: Vec<_> = std::iter::from_fn(|| hosts[0].messenger().next_message()).collect();
    assert!(
        received.iter().map(|got| got.message.params[0].1.clone()).eq((0..2_000).map(Value::Int))
    );

    hosts[0].messenger().send(&received[1_999].reply()).unwrap();
    poll_until(&mut hosts, |host| {
        grab(host) == Grab::Mine || host.peer().mailroom().has_reply(last)
    });
    hosts.into_iter().for_each(Host::abandon);
}
