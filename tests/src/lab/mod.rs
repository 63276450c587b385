//! Real sockets on make-believe machines: Linux network namespaces joined by a bridge.
//!
//! It needs root, `ip` and `nft`. The namespaces have no name and no link to the real network.
//! Each lasts only while a [`Machine`], a socket or a process refers to it, so labs cannot
//! collide and even a killed test leaves none behind. Every failure panics, as suits a test.
//!
//! ```no_run
//! let lab = dive_tests::lab::Lab::with_loss(20);
//! let (a, b) = (lab.machine(), lab.machine());
//! let socket = a.run(|| std::net::UdpSocket::bind("0.0.0.0:5004"));
//! let status = b.command("dive").args(["ls", "lobby"]).status();
//! ```

mod member;
pub mod soak;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;
use std::{io, panic, thread};

use rustix::thread::{LinkNameSpaceType, UnshareFlags};

pub use self::member::{LONG, Member, both_versions, eventually, ticket};

/// One Ethernet segment.
#[derive(Debug)]
pub struct Lab {
    switch: Machine,
    /// The segment is 10.77.`subnet`.0/24, so that a machine can be on two.
    subnet: u8,
    ports: AtomicU8,
    loss_percent: u8,
}

impl Lab {
    /// A segment that loses nothing.
    pub fn new() -> Self {
        Self::with_loss(0)
    }

    /// A segment on which each machine loses this share of the UDP datagrams that reach it.
    pub fn with_loss(percent: u8) -> Self {
        static SUBNETS: AtomicU8 = AtomicU8::new(0);
        let switch = Machine::isolated();
        // With no querier on the segment, snooping would only make delivery uncertain.
        switch.ip("link add hub up type bridge mcast_snooping 0");
        Self {
            switch,
            subnet: SUBNETS.fetch_add(1, Relaxed),
            ports: AtomicU8::new(1),
            loss_percent: percent,
        }
    }

    /// A new machine whose `eth0` is on this segment and has the route for multicast.
    pub fn machine(&self) -> Machine {
        let machine = Machine::isolated();
        self.connect(&machine, "eth0");
        machine.ip("route add 224.0.0.0/4 dev eth0");
        machine
    }

    /// Many [machines](Self::machine) that know every hardware address on the segment. The kernel
    /// learns only 1,024 neighbours over all namespaces together, but does not count fixed ones.
    pub fn crowd(&self, count: usize) -> Vec<Machine> {
        let machines: Vec<_> = (0..count).map(|_| self.machine()).collect();
        let neighbour = |port| {
            let (ip, hardware) = self.addresses(port);
            format!("neighbour replace {ip} lladdr {hardware} dev eth0\n")
        };
        let script: String = (1..self.ports.load(Relaxed)).map(neighbour).collect();
        for machine in &machines {
            let mut ip =
                machine.command("ip").args(["-batch", "-"]).stdin(Stdio::piped()).spawn().unwrap();
            ip.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
            assert!(ip.wait().unwrap().success());
        }
        machines
    }

    /// Gives `machine` an interface on this segment, with new addresses, and returns the IPv4 one.
    pub fn connect(&self, machine: &Machine, interface: &str) -> Ipv4Addr {
        let port = self.next_port();
        let (address, hardware) = self.addresses(port);
        let namespace = machine.path();
        self.switch.ip(&format!(
            "link add port{port} up master hub type veth \
             peer name {interface} address {hardware} netns {namespace}"
        ));
        machine.ip(&format!("address add {address}/24 dev {interface}"));
        if self.loss_percent > 0 {
            // Otherwise a batch crosses as one packet, and is lost or kept whole.
            machine.ip(&format!("link set {interface} gso_max_segs 1"));
            machine.set_loss(self.loss_percent);
        }
        machine.ip(&format!("link set {interface} up"));
        machine.await_link(interface, "state UP");
        self.switch.await_link(&format!("port{port}"), "state forwarding");
        address
    }

    /// A port for an emulator, which loses as much of what goes to it as a machine does.
    pub fn tap(&self) -> Tap {
        let port = self.next_port();
        let (name, (address, hardware)) = (format!("tap{port}"), self.addresses(port));
        self.switch.ip(&format!("tuntap add {name} mode tap"));
        self.switch.ip(&format!("link set {name} up master hub"));
        let rules = format!(
            "add table bridge lab; \
             add chain bridge lab loss {{ type filter hook forward priority 0; }}; \
             add rule bridge lab loss oifname {name} {}",
            losing(self.loss_percent)
        );
        self.switch.tool("nft", &rules);
        Tap { switch: self.switch.clone(), name, address, hardware }
    }

    fn next_port(&self) -> u8 {
        let port = self.ports.fetch_add(1, Relaxed);
        assert!(port < u8::MAX, "the segment has run out of addresses");
        port
    }

    /// The IPv4 and the hardware address of the interface on `port`.
    fn addresses(&self, port: u8) -> (Ipv4Addr, String) {
        let subnet = self.subnet;
        (Ipv4Addr::new(10, 77, subnet, port), format!("02:00:0a:4d:{subnet:02x}:{port:02x}"))
    }
}

impl Default for Lab {
    fn default() -> Self {
        Self::new()
    }
}

/// A tap device on a segment, and the addresses for the machine that is emulated behind it.
#[derive(Debug)]
pub struct Tap {
    /// Where the emulator must run.
    pub switch: Machine,
    /// The device's name there.
    pub name: String,
    /// It is in a /24.
    pub address: Ipv4Addr,
    /// As `ip` and QEMU write it.
    pub hardware: String,
}

/// One network namespace. Files and processes are shared with the real machine.
#[derive(Clone, Debug)]
pub struct Machine {
    namespace: Arc<File>,
}

impl Machine {
    /// A machine that has only loopback.
    pub fn isolated() -> Self {
        let namespace = on_new_thread(|| {
            // SAFETY: only unsharing the descriptor table could invalidate descriptors.
            unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?;
            // IPv6 addresses would be unusable for a second or two while checked for duplicates.
            std::fs::write("/proc/sys/net/ipv6/conf/default/accept_dad", "0")?;
            File::open("/proc/thread-self/ns/net")
        });
        let namespace = namespace.expect("the lab needs root, and a kernel with IPv6");
        let machine = Self { namespace: Arc::new(namespace) };
        machine.ip("link set lo up");
        machine
    }

    /// Runs `work` on a thread inside this machine and waits for it.
    ///
    /// Sockets stay where they were made. But a `Host` looks at the interfaces of whichever
    /// thread polls it, so it must be joined, polled and dropped inside its machine.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        on_new_thread(|| self.inside(work))
    }

    /// Starts `work` on a thread inside this machine.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> thread::JoinHandle<T> {
        let machine = self.clone();
        thread::spawn(move || machine.inside(work))
    }

    /// A command that will run inside this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let machine = self.clone();
        let mut command = Command::new(program);
        // SAFETY: `enter` is one system call, which neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || machine.enter()) };
        command
    }

    /// Runs `ip` here with these words, and returns what it printed.
    pub fn ip(&self, words: &str) -> String {
        self.tool("ip", words)
    }

    /// Runs `program` here with these words, demands success, and returns what it printed.
    pub fn tool(&self, program: &str, words: &str) -> String {
        let output = self.command(program).args(words.split(' ')).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{program} {words}: {complaint}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Drops this share of arriving UDP datagrams from now on, except on loopback.
    pub fn set_loss(&self, percent: u8) {
        assert!(percent <= 100, "{percent}% is not a share");
        let rules = format!(
            "add table inet lab; \
             add chain inet lab loss {{ type filter hook prerouting priority 0; }}; \
             flush chain inet lab loss; \
             add rule inet lab loss iifname != lo {}",
            losing(percent)
        );
        self.tool("nft", &rules);
    }

    /// Routes for others, whose addresses it hides behind that of `outer`, as a home router does.
    pub fn masquerade(&self, outer: &str) {
        self.run(|| std::fs::write("/proc/sys/net/ipv4/ip_forward", "1")).expect("it is root's");
        let rules = format!(
            "add table ip home; \
             add chain ip home out {{ type nat hook postrouting priority 100; }}; \
             add rule ip home out oifname {outer} masquerade random"
        );
        self.tool("nft", &rules);
    }

    /// How many datagrams were dropped since the loss was last set.
    pub fn lost(&self) -> u64 {
        let rules = self.tool("nft", "list chain inet lab loss");
        let mut words = rules.split(' ').skip_while(|&word| word != "packets");
        let count = words.nth(1).and_then(|word| word.parse().ok());
        count.unwrap_or_else(|| panic!("no counter in {rules}"))
    }

    /// The kernel takes up to a second to notice a carrier, and drops frames until then.
    fn await_link(&self, interface: &str, state: &str) {
        for _ in 0..250 {
            let link = self.ip(&format!("-details link show {interface}"));
            if link.contains(state) {
                return;
            }
            thread::sleep(Duration::from_millis(20));
        }
        panic!("{interface} never reached {state}");
    }

    /// A path by which another process can name this namespace.
    fn path(&self) -> String {
        format!("/proc/{}/fd/{}", process::id(), self.namespace.as_raw_fd())
    }

    fn inside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.enter().expect("cannot enter the namespace");
        work()
    }

    fn enter(&self) -> io::Result<()> {
        let kind = Some(LinkNameSpaceType::Network);
        rustix::thread::move_into_link_name_space(self.namespace.as_fd(), kind)?;
        Ok(())
    }
}

/// The end of an nftables rule that drops this share of UDP datagrams.
fn losing(percent: u8) -> String {
    format!("meta l4proto udp numgen random mod 100 offset 1 <= {percent} counter drop")
}

/// A namespace belongs to a thread, and the caller's must stay where it is.
fn on_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|p| panic::resume_unwind(p))
}
