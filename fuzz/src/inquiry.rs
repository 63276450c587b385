//! A name server with clients on every errand, whose frames the fuzzer adds to and distorts.

use arbitrary::Arbitrary;
use dive_core::names::{Entry, Errand, NameClient, NameServer, NameServers, read_entries};
use dive_core::proxy::{Admission, Remote, Route, Side};
use dive_core::{Address, Duration, Instant, MAX_DATAGRAM, MasterToken, Seed, Ticket};

use crate::script::until_the_end;
use crate::words::Bytes;

const MASTER: MasterToken = MasterToken::from_bytes([3; 16]);
const FILE: &str = "hideaway via=a:1\nyard open url=x://y";
/// The first clients have the token. After them come a stranger's, and then addresses with none.
const FIRST_STRANGER: usize = 2;
const CLIENTS: usize = 5;
const ADDRESSES: usize = CLIENTS + 2;
const SERVER: usize = ADDRESSES;
/// The kind, the version and the two passes.
const HEAD: usize = 18;

/// All that reaches a name server and its clients.
#[derive(Arbitrary, Debug)]
pub struct Inquiry<'a> {
    #[arbitrary(with = until_the_end)]
    steps: Vec<Step<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Wait(u16),
    /// Stops or starts the honest frames getting through.
    Cut,
    Withdraw(u8),
    Read(Bytes<'a>),
    ToServer(u8, Content<'a>),
    /// As if from the server, or else from an address that never proves itself.
    ToClient(u8, bool, Content<'a>),
}

#[derive(Arbitrary, Debug)]
enum Content<'a> {
    Raw(Bytes<'a>),
    /// These follow the head of the last frame that the receiver sent that way.
    Sealed(Bytes<'a>),
    Message(u8, Bytes<'a>),
    /// The last frame that came this way, with a byte changed.
    Again(u8, u8),
}

struct Stage {
    now: Instant,
    is_cut: bool,
    server: NameServer,
    clients: Vec<NameClient>,
    /// The last frame from each address, and to it.
    last: [[Vec<u8>; 2]; ADDRESSES],
}

fn remote(who: usize) -> Remote {
    Remote { side: Side::Island, address: Address([who as u8; 24]) }
}

impl Inquiry<'_> {
    /// Panics if a machine does, spins, sends an unverified address too much, takes a stranger's
    /// entry, or tells one a sealed world's name.
    pub fn run(&self) {
        let mut stage = Stage::new();
        // Each wait has every machine do its rounds, and a few reach every timer.
        let mut waits = 0..24;
        for step in &self.steps {
            match *step {
                Step::Wait(millis) if waits.next().is_some() => {
                    stage.now += Duration::from_millis(u64::from(millis) / 8);
                    stage.exchange();
                }
                Step::Wait(_) => {}
                Step::Cut => stage.is_cut ^= true,
                Step::Withdraw(who) => stage.clients[usize::from(who) % CLIENTS].withdraw(),
                Step::Read(Bytes(bytes)) => read(&String::from_utf8_lossy(bytes)),
                Step::ToServer(who, ref content) => {
                    let who = usize::from(who) % ADDRESSES;
                    stage.ask(who, &stage.forge(who, 0, content));
                }
                Step::ToClient(who, is_server, ref content) => {
                    let who = usize::from(who) % CLIENTS;
                    let bytes = stage.forge(who, 1, content);
                    let from = if is_server { SERVER } else { SERVER + 1 };
                    stage.clients[who].receive(stage.now, remote(from), &bytes);
                    let sent = stage.serve(who, !is_server);
                    assert!(is_server || sent <= 3 * bytes.len(), "a client amplifies");
                }
            }
        }
    }
}

fn read(text: &str) {
    for entry in read_entries(text).unwrap_or_default() {
        assert_eq!(read_entries(&entry.to_string()), Ok(vec![entry]));
    }
}

impl Stage {
    fn new() -> Self {
        let (now, seed) = (Instant::ZERO, |n| Seed::from_device(b"names", n).expect("an id"));
        let mut admission = Admission::default();
        admission.add_master(MASTER);
        let entries = read_entries(FILE).expect("a sound file");
        let announce = |name, master| {
            let ticket = Ticket::open(name).expect("a plain name").with_token_of(master);
            Errand::Announce(Entry::new(name).expect("the same"), ticket.token().expect("just set"))
        };
        let other = MasterToken::from_bytes([4; 16]);
        let errands: [_; CLIENTS] = [
            announce("hideout", MASTER),
            Errand::List(Some(MASTER)),
            announce("squat", other),
            Errand::List(Some(other)),
            Errand::Find("hideaway".into()),
        ];
        let servers = NameServers { named: Vec::new(), multicast: true };
        let start = |(n, errand)| NameClient::new(errand, servers.clone(), seed(n), now);
        let clients = (1..).zip(errands).map(start).collect();
        let server = NameServer::new(entries, admission, seed(0), now);
        Self { now, is_cut: false, server, clients, last: Default::default() }
    }

    /// A frame from `who` to the server (way 0), or back (way 1).
    fn forge(&self, who: usize, way: usize, content: &Content<'_>) -> Vec<u8> {
        let blank = [&[0x46, 1][..], &[0; HEAD - 2]].concat();
        let head = self.last[who][1 - way].get(..HEAD).unwrap_or(&blank);
        match *content {
            Content::Raw(Bytes(bytes)) => bytes.into(),
            Content::Sealed(Bytes(rest)) => [head, &[1], rest].concat(),
            Content::Message(kind, Bytes(rest)) => [head, &[0, kind % 10], rest].concat(),
            Content::Again(at, change) => {
                let mut frame = self.last[who][way].clone();
                frame.get_mut(usize::from(at)).into_iter().for_each(|byte| *byte ^= change);
                frame
            }
        }
    }

    fn exchange(&mut self) {
        for who in 0..CLIENTS {
            self.serve(who, false);
        }
    }

    /// Lets a client send, and says how many bytes went to addresses other than the server's.
    fn serve(&mut self, who: usize, strictly: bool) -> usize {
        let (mut buffer, mut astray) = ([0; MAX_DATAGRAM], 0);
        for round in 0.. {
            assert!(round < 100, "a client transmits without end");
            let Some((route, len)) = self.clients[who].transmit(self.now, &mut buffer) else {
                break;
            };
            if route == Route::To(remote(SERVER + 1)) {
                assert!(strictly, "a client goes on sending to an unverified address");
                astray += len;
            } else if self.is_cut {
                self.last[who][0] = buffer[..len].into();
            } else if let Some(answer) = self.ask(who, &buffer[..len]) {
                self.clients[who].receive(self.now, remote(SERVER), &answer);
            }
        }
        assert!(self.clients[who].deadline() > self.now, "a client would spin");
        astray
    }

    fn ask(&mut self, who: usize, bytes: &[u8]) -> Option<Vec<u8>> {
        self.server.receive(self.now, remote(who), bytes);
        let mut buffer = [0; MAX_DATAGRAM];
        let sent = self.server.transmit(self.now, &mut buffer);
        assert!(self.server.deadline() > self.now, "one frame drew two, or the server would spin");
        let mut names = Vec::from_iter(self.server.entries().map(Entry::name));
        names.retain(|&name| name != "hideout");
        names.sort_unstable();
        assert_eq!(names, ["hideaway", "yard"]);
        self.last[who][0] = bytes.into();

        let (route, len) = sent?;
        let answer = &buffer[..len];
        assert_eq!(route, Route::To(remote(who)));
        let is_verified = answer[2..10] == bytes[2..10];
        assert!(is_verified || len <= 3 * bytes.len(), "the server amplifies");
        // An answer echoes the asker's cookie and hash, whatever they spell.
        let has = |frame: &[u8], name: &[u8]| frame.windows(name.len()).any(|text| text == name);
        let leaks = |name: &[u8; 6]| has(answer, name) && !has(bytes, name);
        assert!(!leaks(b"hideaw") && !leaks(b"hideou"), "a leak");
        let is_sealed = answer[HEAD] != 0;
        assert!(who < FIRST_STRANGER || !is_sealed, "a stranger's frame was opened");
        self.last[who][1] = answer.into();
        Some(answer.into())
    }
}
