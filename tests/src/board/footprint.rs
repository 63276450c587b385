//! What a tracker costs a Cortex-M4. `bench/tracker` runs in QEMU in step with a peer here, in
//! virtual time, so every figure repeats exactly.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::iter::from_fn;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use dive_core::{
    Address, Config, DVec3, Duration, Instant, MAX_DATAGRAM, Peer, Quat, Seed, Ticket, Vec3,
    WorldKey,
};

use super::{Image, REPOSITORY, Running};
use crate::lab::LONG;

const PATH: &str = "/trackers/head";
const TICKS_PER_SECOND: u32 = 1_000;
/// The board's counter wraps halfway through.
const FIRST_TICK: u32 = 0u32.wrapping_sub(STEPS / 2);
const STEPS: u32 = 1_000;

/// The cost of a tracker with one entity and two properties, without an IP stack.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// Bytes more than a program that only starts up and talks on the serial line.
    pub flash: u32,
    /// Bytes of the tracker and its datagram buffer.
    pub static_ram: u32,
    /// The most bytes of stack that the whole program used.
    pub stack: u32,
    /// The median from setting a pose to holding its datagram.
    pub instructions_a_pose: u32,
    /// See [`Image::allocator_symbols`].
    pub allocator_symbols: Vec<String>,
}

impl Footprint {
    /// The most that [`ram`](Self::ram) may be.
    pub const RAM_LIMIT: u32 = 3_000;

    /// The most that [`flash`](Self::flash) may be.
    pub const fn flash_limit(sealed: bool) -> u32 {
        if sealed { 20_000 } else { 12_500 }
    }

    /// Builds the program with or without sealing, and has it feed such a world.
    pub fn measure(sealed: bool) -> Self {
        let (features, ticket) = match sealed {
            true => ("sealing", Ticket::sealed("lab", WorldKey::from_bytes([7; 16]))),
            false => ("", Ticket::open("lab")),
        };
        // Both builds write the same files, and a benchmark may run beside a test.
        let turn = File::open(format!("{REPOSITORY}/bench/tracker/Cargo.toml")).unwrap();
        turn.lock().unwrap();
        let empty = Image::build("bench/tracker", "empty", features);
        let image = Image::build("bench/tracker", "tracker", features);
        let (instructions_a_pose, stack) = exercise(&image, ticket.unwrap());
        Self {
            flash: image.flash() - empty.flash(),
            static_ram: image.static_ram(),
            stack,
            instructions_a_pose,
            allocator_symbols: image.allocator_symbols(),
        }
    }

    /// All the bytes of RAM.
    pub fn ram(&self) -> u32 {
        self.static_ram + self.stack
    }
}

/// Checks that the tracker does its whole job. Returns the instructions a pose, and the stack.
fn exercise(image: &Image, ticket: Ticket) -> (u32, u32) {
    let mut board = Board::start(image, &ticket);
    let seed = Seed::from_device(b"sponsor", 0).unwrap();
    let mut peer = Peer::new(Config::new(ticket), seed, Instant::ZERO).unwrap();
    let (mut costs, mut stack, mut buffer) = (Vec::new(), 0, [0; MAX_DATAGRAM]);
    while !peer.status().is_settled() {
        peer.transmit(peer.deadline(), &mut buffer);
    }
    let founded = peer.deadline();
    for step in 0..STEPS {
        let now = founded + Duration::from_millis(step.into());
        let replies = from_fn(|| peer.transmit(now, &mut buffer).map(|t| buffer[..t.len].to_vec()));
        let position = Vec3::new(step as f32 / 400.0, 1.7, -0.6);
        let rotation = Quat::from_rotation_y(step as f32 / 100.0);
        let charge = 100 - step / 100;
        let turn = board.step(FIRST_TICK.wrapping_add(step), replies, charge, (position, rotation));
        for mut datagram in turn.sent {
            peer.receive(now, Address::default(), &mut datagram);
        }
        stack = turn.stack;
        if step < STEPS * 2 / 3 {
            continue;
        }
        let head = peer.world().find(PATH).expect("the tracker has its entity");
        assert!(head.position().abs_diff_eq(DVec3::from(position), 1e-4));
        assert!(head.rotation().abs_diff_eq(rotation, 1e-4));
        assert_eq!(head.property("battery"), Some(i64::from(charge).into()));
        costs.push(turn.instructions);
        match step {
            900 => {
                let id = head.id();
                peer.edit(now).set_property(id, "led", &true.into()).unwrap();
            }
            901..910 => {}
            _ => assert_eq!(turn.lit, step > 900),
        }
    }
    costs.sort_unstable();
    (costs[costs.len() / 2], stack)
}

/// What the board did in one turn of its loop.
struct Turn {
    sent: Vec<Vec<u8>>,
    lit: bool,
    instructions: u32,
    stack: u32,
}

/// The other end of `bench/tracker`'s serial line.
struct Board {
    line: BufReader<UnixStream>,
    _qemu: Running,
}

impl Board {
    fn start(image: &Image, ticket: &Ticket) -> Self {
        let mut command = Command::new("qemu-system-arm");
        image.load(&mut command).args(["-nic", "none", "-monitor", "none", "-serial", "stdio"]);
        // An instruction takes a nanosecond. A panic resets the board, which ends QEMU.
        command.args(["-icount", "shift=0", "-no-reboot"]).stderr(Stdio::null());
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(LONG)).unwrap();
        command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
        let mut board = Self { line: BufReader::new(ours), _qemu: Running::start(&mut command) };
        drop(command);
        let _ready = board.receive_word();
        board.send(b"any thirty-two bytes will do now");
        board.send(ticket.to_string().as_bytes());
        board.send_word(TICKS_PER_SECOND);
        board
    }

    fn step(
        &mut self,
        ticks: u32,
        arrived: impl Iterator<Item = Vec<u8>>,
        charge: u32,
        (position, rotation): (Vec3, Quat),
    ) -> Turn {
        self.send_word(ticks);
        arrived.chain([Vec::new()]).for_each(|datagram| self.send(&datagram));
        self.send_word(charge);
        let numbers = position.to_array().into_iter().chain(rotation.to_array());
        numbers.for_each(|number| self.send_word(number.to_bits()));

        let sent = from_fn(|| {
            let datagram = Some(self.receive()).filter(|datagram| !datagram.is_empty())?;
            let _destination = self.receive();
            Some(datagram)
        });
        let sent = sent.collect();
        let [lit, _wait, instructions, stack] = [(); 4].map(|()| self.receive_word());
        Turn { sent, lit: lit == 1, instructions, stack }
    }

    fn send(&mut self, bytes: &[u8]) {
        self.send_word(bytes.len() as u32);
        self.line.get_mut().write_all(bytes).expect("the board has stopped");
    }

    fn send_word(&mut self, word: u32) {
        self.line.get_mut().write_all(&word.to_be_bytes()).expect("the board has stopped");
    }

    fn receive(&mut self) -> Vec<u8> {
        let mut bytes = vec![0; self.receive_word() as usize];
        self.line.read_exact(&mut bytes).expect("the board has stopped");
        bytes
    }

    fn receive_word(&mut self) -> u32 {
        let mut bytes = [0; 4];
        self.line.read_exact(&mut bytes).expect("the board has stopped");
        u32::from_be_bytes(bytes)
    }
}
