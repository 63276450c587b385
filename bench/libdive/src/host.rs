//! A peer, with memory in place of a socket.

use anyhow::Result;
use dive_core::{Address, Instant, MAX_DATAGRAM};

use crate::{Api, ticket};

/// The most datagrams that are sent before the other host has its turn.
const BATCH: usize = 64;

pub struct Host<P> {
    pub peer: P,
    address: Address,
    buffers: Vec<[u8; MAX_DATAGRAM]>,
    /// How much of each buffer the latest batch took.
    lengths: Vec<usize>,
}

impl<P: Api> Host<P> {
    /// Starts a peer. No two hosts may share a `number`.
    pub fn new(number: u8, now: Instant) -> Result<Self> {
        Ok(Self {
            peer: P::start(ticket()?, &[0, number], now)?,
            address: Address([number; 24]),
            buffers: vec![[0; MAX_DATAGRAM]; BATCH],
            lengths: Vec::with_capacity(BATCH),
        })
    }

    /// Replaces the latest batch with what the peer has to send now.
    pub fn transmit(&mut self, now: Instant) {
        let sent = self.buffers.iter_mut().map_while(|buffer| self.peer.transmit(now, buffer));
        self.lengths.clear();
        self.lengths.extend(sent.map(|sent| sent.len));
    }

    /// The latest batch.
    pub fn datagrams(&self) -> impl Iterator<Item = &[u8]> {
        self.buffers.iter().zip(&self.lengths).map(|(buffer, &length)| &buffer[..length])
    }

    /// Takes in the latest batch of `sender`.
    pub fn receive(&mut self, now: Instant, sender: &mut Self) {
        for (buffer, length) in sender.buffers.iter_mut().zip(sender.lengths.drain(..)) {
            self.peer.receive(now, sender.address, &mut buffer[..length]);
        }
    }
}
