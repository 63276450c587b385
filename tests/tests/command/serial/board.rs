//! A real tracker behind a pseudo-terminal, with a UART that takes as long as a real one.

use std::collections::HashSet;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use dive_core::serial::{Decoder, MAX_FRAME, encode};
use dive_core::{
    Address, DVec3, EntityHandle, Pose, PropertyHandle, Quat, Scalar, Seed, TRACKER_DATAGRAM,
    Ticket, Tracker,
};
use oorandom::Rand32;
use serial2::SerialPort;

pub(super) const PATHS: [&str; 4] = ["/rig/head", "/rig/left", "/rig/right", "/rig/hip"];
const SAMPLE_EVERY: u32 = 1_000;

/// The clock that boards and watchers share.
pub(super) fn micros() -> u32 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as u32
}

/// A pose that tells when it was sampled, and shows any damage.
pub(super) fn pose_at(micros: u32) -> Pose {
    let position = DVec3::new(micros.into(), (micros % 977).into(), (micros % 251).into());
    Pose::new(position, Quat::from_rotation_y((micros % 300) as f32 / 100.0))
}

/// A pseudo-terminal, with a name that lasts as long as it does, as a USB adapter has.
pub(super) struct Cable {
    board_end: SerialPort,
    /// Held so that the board can write before the bridge has opened it.
    _host_end: SerialPort,
    name: PathBuf,
}

impl Cable {
    pub(super) fn plug(name: &Path) -> Self {
        let (mut board_end, host_end) = SerialPort::pair().unwrap();
        board_end.set_read_timeout(Duration::ZERO).unwrap();
        board_end.set_write_timeout(Duration::ZERO).unwrap();
        let device = fs::read_link(format!("/proc/self/fd/{}", host_end.as_raw_fd())).unwrap();
        std::os::unix::fs::symlink(device, name).unwrap();
        Self { board_end, _host_end: host_end, name: name.into() }
    }

    /// Like a UART, it loses what nobody takes.
    pub(super) fn write(&self, bytes: &[u8]) {
        let _ = self.board_end.write(bytes);
    }
}

impl Drop for Cable {
    /// The name goes first, since the system may give the device to anyone next.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.name);
    }
}

pub(super) struct Firmware {
    pub(super) tracker: Tracker<'static, 4, 1>,
    pub(super) decoder: Decoder,
    pub(super) cable: Option<Cable>,
    pub(super) baud: u32,
    /// The chance that a byte is changed, lost or doubled, in either direction.
    pub(super) error_rate: f32,
    /// Whether it leaves what comes down the line unread.
    pub(super) stuck: bool,
    /// Every datagram that the tracker has made.
    pub(super) sent: HashSet<Vec<u8>>,
    dice: Rand32,
    entities: u8,
    sampled: u32,
    /// The frame that is leaving, and when its last byte will have.
    leaving: (Vec<u8>, u32),
    read_until: u32,
}

impl Firmware {
    pub(super) fn boot(&mut self, ticket: &Ticket, entities: u8) {
        (self.tracker, self.decoder, self.entities) = (Tracker::new(), Decoder::new(), entities);
        let seed = Seed::from_device(b"board", u64::from(micros()) + 1).unwrap();
        self.tracker.join(ticket, seed, 1_000_000).unwrap();
        PATHS[..entities.into()].iter().for_each(|path| _ = self.tracker.entity(path).unwrap());
        self.tracker.follow(EntityHandle(0), "led").unwrap();
        self.leaving.0 = b"rst:0x1 (POWERON_RESET)\r\n".repeat(20);
    }

    pub(super) fn led(&self) -> Option<i64> {
        match self.tracker.get(PropertyHandle(0)).unwrap()? {
            Scalar::Int(led) => Some(led),
            other => panic!("nobody wrote {other:?}"),
        }
    }

    fn step(&mut self) {
        let now = micros();
        if now - self.sampled >= SAMPLE_EVERY {
            self.sampled = now;
            for entity in (0..self.entities).map(EntityHandle) {
                self.tracker.set_pose(now, entity, pose_at(now)).unwrap();
            }
        }
        self.receive(now);
        if self.leaving.1 <= now {
            self.send(now);
        }
    }

    fn receive(&mut self, now: u32) {
        let mut bytes = vec![0; ((now - self.read_until) as f32 / self.byte_time()) as usize];
        self.read_until += (bytes.len() as f32 * self.byte_time()) as u32;
        let cable = self.cable.as_ref().filter(|_| !self.stuck);
        let len = cable.and_then(|cable| cable.board_end.read(&mut bytes).ok()).unwrap_or(0);
        for byte in self.corrupt(&bytes[..len]) {
            if let Some(datagram) = self.decoder.push(byte) {
                self.tracker.receive(now, Address::default(), datagram);
            }
        }
    }

    fn send(&mut self, now: u32) {
        let arrived = std::mem::take(&mut self.leaving.0);
        let arrived = self.corrupt(&arrived);
        self.cable.iter().for_each(|cable| cable.write(&arrived));
        let mut buffer = [0; TRACKER_DATAGRAM];
        if let Some(transmit) = self.tracker.transmit(now, &mut buffer) {
            let frame = encode(&buffer[..transmit.len], &mut [0; MAX_FRAME]).unwrap().to_vec();
            let done = now + (frame.len() as f32 * self.byte_time()) as u32;
            self.leaving = (frame, done);
            self.sent.insert(buffer[..transmit.len].to_vec());
        }
    }

    fn corrupt(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        for &byte in bytes {
            match (self.dice.rand_float() < self.error_rate, self.dice.rand_range(0..4)) {
                (false, _) => out.push(byte),
                (true, 0) => {}
                (true, 1) => out.extend([byte; 2]),
                (true, 2) => out.push(byte ^ 1 << self.dice.rand_range(0..8)),
                (true, _) => out.push(self.dice.rand_u32() as u8),
            }
        }
        out
    }

    fn byte_time(&self) -> f32 {
        1e7 / self.baud as f32
    }
}

/// Runs its firmware on a thread, until it is dropped.
pub(super) struct Board(Arc<Mutex<Firmware>>);

impl Board {
    pub(super) fn start(cable: Cable, ticket: &Ticket, entities: u8) -> Self {
        let mut firmware = Firmware {
            tracker: Tracker::new(),
            decoder: Decoder::new(),
            cable: Some(cable),
            baud: 115_200,
            error_rate: 0.0,
            stuck: false,
            sent: HashSet::new(),
            dice: Rand32::new(1),
            entities,
            sampled: 0,
            leaving: (Vec::new(), 0),
            read_until: micros(),
        };
        firmware.boot(ticket, entities);
        let board = Self(Arc::new(Mutex::new(firmware)));
        let firmware = Arc::downgrade(&board.0);
        thread::spawn(move || {
            while firmware.upgrade().map(|firmware| firmware.lock().unwrap().step()).is_some() {
                thread::sleep(Duration::from_micros(250));
            }
        });
        board
    }

    pub(super) fn halt(&self) -> MutexGuard<'_, Firmware> {
        self.0.lock().unwrap()
    }
}
