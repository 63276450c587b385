//! Sites, their URLs, and links to them.

mod certificates;
mod rekeying;

use std::net::TcpStream;

use dive_tests::lab::eventually;

use super::*;

/// The owner of the world `lobby`, with an authority in `pki` that has certified the server, alice
/// and bob.
struct Hub {
    owner: User,
    host: String,
    url: String,
}

impl Hub {
    fn new() -> Self {
        let owner = User::new(0);
        let host = address_of(&owner.server);
        owner.run(&format!("certify pki --site {host} --client alice --client bob"));
        Self { url: format!("vop://{host}/lobby"), host, owner }
    }

    /// Starts the site. With `--no-multicast` it is its clients' only way to the world.
    fn serve(&self, options: &str) -> Running {
        self.owner
            .start(format!("site lobby --listen [::]:4231 --certificates pki {options}").trim_end())
    }

    fn file(&self, name: &str) -> String {
        self.owner.home.path().join(name).to_str().unwrap().into()
    }

    /// Removes a certificate and its key, as renewing them takes.
    fn remove(&self, names: [&str; 2]) {
        names.into_iter().for_each(|name| fs::remove_file(self.file(name)).unwrap());
    }

    /// Another user, on a machine of the same segment, who has nothing.
    fn stranger(&self) -> User {
        let desk = self.owner.lab.machine();
        User { server: desk.clone(), desk, home: TempDir::new().unwrap(), lab: Lab::new() }
    }

    /// One who keeps this file of the owner's for the site.
    fn guest(&self, file: &str) -> User {
        let guest = self.stranger();
        guest.run(&format!("trust {} {}", self.host, self.file(file)));
        guest
    }

    /// One who has a ticket in the file `ticket`.
    fn invited(&self) -> User {
        let guest = self.guest("pki/authority.crt");
        guest.save(
            "ticket",
            &self.owner.run(&format!("invite lobby --site {}", self.host)).concat(),
        );
        guest
    }
}

impl Running {
    #[track_caller]
    fn await_answer(&mut self, line: &str, expected: Json) {
        let began = Instant::now();
        while self.ask(line).get("ok") != Some(&expected) {
            assert!(began.elapsed() < PATIENCE, "{line} never gave {expected}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn await_note(&self, words: &str) {
        while !self.errors.recv_timeout(PATIENCE).expect(words).contains(words) {}
    }

    fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

fn address_of(machine: &Machine) -> String {
    let addresses: Json = machine.ip("-json -4 address show eth0").parse().unwrap();
    addresses[0]["addr_info"][0]["local"].as_str().unwrap().into()
}

const UDP: &str = "meta l4proto udp";
const TCP: &str = "meta l4proto tcp";
const MULTICAST: &str = "ip daddr 224.0.0.0/4";

/// Drops these packets in both directions, even on loopback.
fn block(machine: &Machine, packets: &str) {
    let chain = |hook| {
        format!(
            "add chain inet wall {hook} {{ type filter hook {hook} priority 0; }}; \
             add rule inet wall {hook} {packets} drop"
        )
    };
    machine.tool("nft", &format!("add table inet wall; {}; {}", chain("input"), chain("output")));
}

fn unblock(machine: &Machine) {
    machine.tool("nft", "delete table inet wall");
}

#[test]
fn three_urls_and_a_link_from_another_world_reach_one_value() {
    let hub = Hub::new();
    let (site, alice, url) = (hub.serve("--no-multicast"), hub.guest("pki/alice.pem"), &hub.url);
    let script = "mk ball\nset ball position [0,1.5,0]\nmk shelf\nln shelf toy ball\n";
    alice.run(&format!("mk {url}/room"));
    alice.pipe(&format!("shell {url}/room"), script).output();
    let ball: Json = alice.run(&format!("dump {url}"))[1].parse().unwrap();
    for path in ["room/ball", ball["id"].as_str().unwrap(), "room/shelf/toy"] {
        assert_eq!(alice.run(&format!("get {url}/{path}/position --json")), ["[0.0,1.5,0.0]"]);
    }
    site.await_note("admitted \"alice\"");
    alice.pipe(&format!("ls vop://{}/attic", hub.host), "").assert_failed("no world of that name");

    // Her own world has the same name, and its key is of no use there.
    let mut home = alice.start("shell lobby --json");
    home.does("mk /door");
    home.does(&format!("ln /door far {url}/room"));
    home.does(&format!("ln /door value {url}/room/ball/position"));
    for path in
        ["/door/far/shelf/toy/position", "/door/value", &format!("{url}/room/ball/position")]
    {
        assert_eq!(home.does(&format!("get {path}")), json!([0.0, 1.5, 0.0]));
    }
    home.does("set /door/far/ball colour red");
    home.does("rm /door/far/shelf");
    home.does(&format!("ln /door again {url}/room"));
    home.does("rm /door/again");
    assert_eq!(home.does("ls /door/far"), json!(["ball"]));
    assert_eq!(alice.run(&format!("get {url}/room/ball colour")), ["red"]);
    assert_eq!(home.does("ls /"), json!(["door"]));

    alice.run(&format!("ln {url}/room loop {url}/room/loop"));
    assert!(home.ask("ls /door/far/loop")["error"].as_str().unwrap().contains("cycle"));

    let (root, program) = (concat!(env!("CARGO_MANIFEST_DIR"), "/.."), hub.file("site"));
    let library = DIVE.parent().unwrap().display();
    let flags = format!("-I{root}/include -L{library} -Wl,-rpath,{library} -ldive -o {program}");
    alice.desk.tool("cc", &format!("{root}/ffi/tests/c/system/site.c {flags}"));
    for (world, path, printed) in
        [(&**url, "/room/ball/position", "here 1.5\n"), ("lobby", "/door/value", "there 1.5\n")]
    {
        let mut command = alice.desk.command(&program);
        let ran = command.args([world, path]).env("XDG_CONFIG_HOME", alice.home.path()).output();
        assert_eq!(ran.as_ref().unwrap().stdout, printed.as_bytes(), "{ran:?}");
    }
}

#[test]
fn a_link_is_followed_only_when_asked_and_fails_alone() {
    let hub = Hub::new();
    let (site, alice, url) = (hub.serve("--no-multicast"), hub.guest("pki/alice.pem"), &hub.url);
    // The same site under another port is another site, for which she has nothing.
    let _other = hub.owner.start("site lobby --listen [::]:4232 --certificates pki --no-multicast");
    alice.run(&format!("trust {}:4232 {}", hub.host, hub.file("pki/authority.crt")));
    alice.save(
        "dive/tickets",
        &hub.owner.run(&format!("invite lobby --site {}", hub.host)).concat(),
    );
    let mut home = alice.start("shell home --json");
    let other = format!("ln /door other vop://{}:4232/lobby", hub.host);
    for line in ["mk /door", &format!("ln /door far {url}"), &other, "links /door", "tree", "dump"]
    {
        home.does(line);
    }
    assert!(site.errors.recv_timeout(Duration::from_millis(1_500)).is_err(), "it was called");
    assert_eq!(home.does("ls /door/far"), json!([]));
    let mut fails = |path: &str, why: &str| {
        let error = home.ask(&format!("ls {path}"))["error"].to_string();
        assert!(error.contains(why) && error.contains(&hub.host), "{error}");
        assert_eq!(home.does("ls /door"), json!(["far", "other"]));
    };
    fails("/door/other", "neither a certificate");
    let unchosen = hub.stranger();
    let _home = unchosen.start("peer home");
    unchosen.run(&format!("ln home / far {url}"));
    unchosen.pipe("ls home /far", "").assert_failed("it was not called");
    site.signal(Signal::KILL);
    fails("/door/far", "cannot be reached: Connection refused");
    block(&hub.owner.server, TCP);
    fails("/door/far", "cannot be reached: it does not answer");
}

#[test]
fn a_user_signs_at_a_site_that_she_names_and_not_at_one_that_a_link_names() {
    let hub = Hub::new();
    let (_site, alice, url) = (hub.serve("--no-multicast"), hub.guest("pki/alice.pem"), &hub.url);
    alice.run(&format!("guard {url}/door"));
    let hers = alice.run("identity").remove(0);
    let mut keeper = alice.start(&format!("shell {url} --json"));
    let mut home = alice.start("shell home --json");
    home.does("mk /hall");
    home.does(&format!("ln /hall far {url}/door"));
    assert_eq!(home.does("guardian /hall/far"), hers);

    home.does("send /hall/far open");
    assert_eq!(keeper.does("recv 30")["identity"], Json::Null);
    assert!(
        home.ask("set /hall/far open true")["error"].to_string().contains("only by its guardian")
    );
    home.does(&format!("send {url}/door open"));
    assert_eq!(keeper.does("recv 30")["identity"], hers);
    home.does(&format!("set {url}/door open true"));
    keeper.await_answer("get /door open", json!(true));

    // Nor does she sign for where a link leads within the site that she names.
    keeper.does(&format!("ln / bait {url}/door"));
    keeper.does("ln / hook /door");
    keeper.does("sync");
    alice.pipe(&format!("set {url}/bait open false"), "").assert_failed("only by its guardian");
    alice.pipe(&format!("set {url}/hook open false"), "").assert_failed("others can point");
}

#[test]
fn clients_take_tcp_while_udp_is_blocked_and_come_back_by_themselves() {
    let hub = Hub::new();
    block(&hub.owner.server, UDP);
    let site = hub.serve("--no-multicast");
    let (alice, guest) = (hub.guest("pki/alice.pem"), hub.invited());
    block(&alice.desk, UDP);
    let mut first = alice.start(&format!("shell {} --json", hub.url));
    let mut second = guest.start("shell @ticket --json");
    let large = "x".repeat(2 << 20);
    first.does("mk /ball");
    first.does(&format!("set /ball large {large}"));
    second.await_answer("get /ball large", json!(large));
    assert_eq!(alice.run(&format!("ls {}", hub.url)), ["ball"]);

    site.signal(Signal::KILL);
    first.does("set /ball n 1");
    let _site = hub.serve("--no-multicast");
    second.await_answer("get /ball n", json!(1));

    // Now UDP is their only way: neither multicast nor TCP passes.
    [&hub.owner.server, &alice.desk].into_iter().for_each(unblock);
    block(&hub.owner.server, TCP);
    block(&alice.desk, MULTICAST);
    first.does("set /ball n 2");
    second.await_answer("get /ball n", json!(2));
}

#[test]
fn the_site_dies_and_the_others_keep_moving_and_talking() {
    let hub = Hub::new();
    let fallback = format!("{}:4000", address_of(&hub.owner.desk));
    let _proxy =
        hub.owner.start_on(&hub.owner.desk, &format!("proxy --listen {fallback} --no-multicast"));
    let users = ["alice", "bob", "bob"].map(|name| hub.guest(&format!("pki/{name}.pem")));
    // The last is far away: it hears no multicast, and none hears it.
    block(&users[2].desk, MULTICAST);
    for (options, count) in [(String::new(), 2), (format!("--fallback {fallback}"), 3)] {
        let site = hub.serve(&options);
        let start = |user: &User| user.start(&format!("shell {} --json", hub.url));
        let mut shells = Vec::from_iter(users[..count].iter().map(start));
        shells[0].does("avatar /alice");
        shells[1..].iter_mut().for_each(|shell| shell.await_answer("who", json!(["/alice"])));
        site.signal(Signal::KILL);
        for step in 1..=3 {
            shells[0].does(&format!("set /alice position [{step},0,0]"));
            for shell in &mut shells[1..] {
                shell.await_answer("get /alice position", json!([f64::from(step), 0.0, 0.0]));
            }
            thread::sleep(Duration::from_millis(600));
        }
        shells[count - 1].does("send /alice say text=hello");
        assert_eq!(shells[0].does("recv 30")["params"], json!([["text", "hello"]]));
    }
}

#[test]
fn stalled_and_stopped_callers_hold_up_nobody_and_are_dropped() {
    let hub = Hub::new();
    let site = hub.serve("--no-multicast --max-clients 4");
    let [alice, bob] = ["alice", "bob"].map(|name| hub.guest(&format!("pki/{name}.pem")));
    [&alice.desk, &bob.desk].into_iter().for_each(|desk| block(desk, UDP));
    let shell = format!("shell {} --json", hub.url);
    let mut shells = [alice.start(&shell), bob.start(&shell), bob.start(&shell)];
    let connect = || TcpStream::connect((&*hub.host, 4231)).unwrap();
    let mut stalled = hub.owner.desk.run(|| Vec::from_iter((0..300).map(|_| connect())));
    stalled[299].write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    shells[2].send_signal(Signal::STOP);
    let large = "x".repeat(4 << 20);
    shells[0].does(&format!("set / large {large}"));
    shells[1].await_answer("get / large", json!(large));
    for socket in &mut stalled {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let end = socket.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
    }
    shells[2].send_signal(Signal::CONT);
    shells[2].await_answer("get / large", json!(large));

    let _fourth = alice.start(&shell);
    eventually("it is full", || {
        alice.pipe(&format!("ls {}", hub.url), "").errors.contains("it is full")
    });
    site.signal(Signal::TERM).output();
}
