//! A peer, with memory in place of a socket.

use anyhow::Result;
use dive_core::{Address, Config, Instant, MAX_DATAGRAM, Peer, Seed, Ticket, WorldKey};

/// The most datagrams that are sent before the other host has its turn.
const BATCH: usize = 64;

pub struct Host {
    pub peer: Peer,
    address: Address,
    buffers: Vec<[u8; MAX_DATAGRAM]>,
    /// How much of each buffer the latest batch took.
    lengths: Vec<usize>,
}

impl Host {
    /// Starts a peer. No two hosts may share a `number`.
    pub fn new(number: u8, now: Instant) -> Result<Self> {
        let ticket = Ticket::sealed("bench", WorldKey::from_bytes(*b"a benchmark key."))?;
        Ok(Self {
            peer: Peer::new(Config::new(ticket), Seed::from_device(&[0, number], 1)?, now)?,
            address: Address([number; 24]),
            buffers: vec![[0; MAX_DATAGRAM]; BATCH],
            lengths: Vec::with_capacity(BATCH),
        })
    }

    /// Replaces the latest batch with what the peer has to send now.
    pub fn transmit(&mut self, now: Instant) {
        let sent = self.buffers.iter_mut().map_while(|buffer| self.peer.transmit(now, buffer));
        self.lengths.clear();
        self.lengths.extend(sent.map(|transmit| transmit.len));
    }

    /// The length of each datagram in the latest batch.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.lengths.iter().copied()
    }

    /// Takes in the latest batch of `sender`.
    pub fn receive(&mut self, now: Instant, sender: &mut Self) {
        for (buffer, length) in sender.buffers.iter_mut().zip(sender.lengths.drain(..)) {
            self.peer.receive(now, sender.address, &mut buffer[..length]);
        }
    }
}
