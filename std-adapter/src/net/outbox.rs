//! Datagrams that the core has given up and the kernel has not yet taken.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use dive_core::MAX_DATAGRAM;

/// The largest UDP payload over IPv4, which also limits a send that the kernel segments.
const CAPACITY: usize = 65_507;
/// Small datagrams cost the kernel nearly as much as large ones, and thousands of them in one batch
/// would keep a peer from hearing the answers in time.
const MAX_DATAGRAMS: usize = 64;

/// Where a datagram goes, and by which socket.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hop {
    Island(SocketAddr),
    /// With the local address to send from, unless the system may choose.
    Wide(SocketAddr, Option<IpAddr>),
    /// It is for a channel while the interface is away, or a conduit has taken it.
    Nowhere,
}

/// One batch of datagrams, laid end to end so that the kernel can take a run of them at once.
pub(super) struct Outbox {
    bytes: Box<[u8]>,
    /// The unsent datagrams are `bytes[start..end]`.
    start: usize,
    end: usize,
    datagrams: VecDeque<(Hop, usize)>,
}

/// Datagrams for one destination, all `segment` bytes long but for a shorter last one.
pub(super) struct Run<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) segment: usize,
    pub(super) count: usize,
}

impl Outbox {
    pub(super) fn new() -> Self {
        Self { bytes: vec![0; CAPACITY].into(), start: 0, end: 0, datagrams: VecDeque::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.datagrams.is_empty()
    }

    /// Has `write` add datagrams, and says whether it ran out of them before room ran out.
    pub(super) fn fill(
        &mut self,
        mut write: impl FnMut(&mut [u8; MAX_DATAGRAM]) -> Option<(Hop, usize)>,
    ) -> bool {
        if self.is_empty() {
            (self.start, self.end) = (0, 0);
        }
        while let Some(room) = self.bytes[self.end..].first_chunk_mut()
            && self.datagrams.len() < MAX_DATAGRAMS
        {
            let Some((to, len)) = write(room) else {
                return true;
            };
            self.datagrams.push_back((to, len));
            self.end += len;
        }
        false
    }

    pub(super) fn next_hop(&self) -> Option<Hop> {
        self.datagrams.front().map(|&(hop, _)| hop)
    }

    /// The longest run at the front, of at most `max_segments` datagrams.
    pub(super) fn front(&self, max_segments: usize) -> Option<Run<'_>> {
        let &(to, segment) = self.datagrams.front()?;
        let (mut count, mut total) = (0, 0);
        for &(next_to, len) in self.datagrams.iter().take(max_segments) {
            if next_to != to || len > segment {
                break;
            }
            count += 1;
            total += len;
            if len < segment {
                break;
            }
        }
        Some(Run { bytes: &self.bytes[self.start..][..total], segment, count })
    }

    /// The datagrams at the front that leave by one wide socket and address, up to the next run.
    #[cfg(target_os = "linux")]
    pub(super) fn scattered(&self) -> impl Iterator<Item = (SocketAddr, &[u8])> {
        let way = |hop| match hop {
            Hop::Wide(to, from) => Some((to, (to.is_ipv6(), from))),
            _ => None,
        };
        let (first, mut rest) = (self.next_hop().and_then(way), &self.bytes[self.start..]);
        self.datagrams.iter().enumerate().map_while(move |(at, &(hop, len))| {
            let (to, by) = way(hop)?;
            let is_run = self.datagrams.get(at + 1).is_some_and(|&(next, _)| next == hop);
            (by == first?.1 && !is_run).then_some((to, rest.split_off(..len)?))
        })
    }

    /// Forgets the first `count` datagrams.
    pub(super) fn advance(&mut self, count: usize) {
        let lengths = self.datagrams.drain(..count).map(|(_, len)| len);
        self.start += lengths.sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs made of datagrams given as (port, length), each filled with its position.
    fn runs(datagrams: &[(u16, usize)], max_segments: usize) -> Vec<Vec<u8>> {
        let mut outbox = Outbox::new();
        let mut source = (0..).zip(datagrams);
        assert!(outbox.fill(|room| {
            let (position, &(port, len)) = source.next()?;
            room[..len].fill(position);
            Some((Hop::Island(([127, 0, 0, 1], port).into()), len))
        }));
        let mut runs = Vec::new();
        while let Some(run) = outbox.front(max_segments) {
            runs.push(run.bytes.to_vec());
            outbox.advance(run.count);
        }
        runs
    }

    #[test]
    fn a_run_ends_after_a_shorter_datagram_and_before_a_longer_one() {
        let runs = runs(&[(1, 2), (1, 2), (1, 1), (1, 1), (1, 2)], 64);
        assert_eq!(runs, [&[0, 0, 1, 1, 2][..], &[3], &[4, 4]]);
    }

    #[test]
    fn a_run_has_one_destination_and_a_limit() {
        let runs = runs(&[(1, 1), (2, 1), (2, 1), (2, 1)], 2);
        assert_eq!(runs, [&[0][..], &[1, 2], &[3]]);
    }

    #[test]
    fn a_full_outbox_fits_one_send() {
        let mut outbox = Outbox::new();
        assert!(!outbox.fill(|room| Some((Hop::Nowhere, room.len()))));
        let run = outbox.front(64).unwrap();
        assert_eq!(run.count, CAPACITY / MAX_DATAGRAM);
    }
}
