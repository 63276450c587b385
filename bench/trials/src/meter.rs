//! Charges time, allocations and bytes to the side that spent them.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::heap;

const IPV4_AND_UDP_HEADERS: usize = 20 + 8;
const LARGEST_DATAGRAM: usize = 1200;

/// What a pair spent, and on how many updates.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    pub writer: Work,
    pub receiver: Work,
    /// UDP payload, both ways.
    pub payload_bytes: usize,
    /// Datagrams, both ways.
    pub datagrams: usize,
    /// Updates that the receiver applied.
    pub updates: usize,
}

impl Meter {
    /// Counts a message, which takes as few datagrams as can hold it.
    pub fn count_message(&mut self, length: usize) {
        self.payload_bytes += length;
        self.datagrams += length.div_ceil(LARGEST_DATAGRAM);
    }

    /// Bytes from the IP header up, both ways.
    pub fn wire_bytes(&self) -> usize {
        self.payload_bytes + self.datagrams * IPV4_AND_UDP_HEADERS
    }
}

/// What one side spent.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Work {
    pub seconds: f64,
    pub allocations: u64,
}

impl Work {
    /// Runs `job` at this side's expense.
    pub fn charge<T>(&mut self, job: impl FnOnce() -> T) -> T {
        let allocations = heap::allocations();
        let start = Instant::now();
        let result = job();
        self.seconds += start.elapsed().as_secs_f64();
        self.allocations += heap::allocations() - allocations;
        result
    }
}
