//! Writes another program's datagrams under one entity.

use dive_recordings::Convention;
use dive_std::Host;

use crate::change::{Refusal, Writer};
use crate::{opentrack, osc};

/// What an [`Inlet`]'s datagrams are.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Source {
    /// OSC, with plain poses in this convention. VMC's addresses have their own.
    Osc(Convention),
    /// opentrack's "UDP over network".
    Opentrack,
}

/// Writes what another program sends. Its datagrams come from a [`dive_std::Feed`], or anywhere.
pub struct Inlet {
    source: Source,
    writer: Writer,
}

impl Inlet {
    /// Makes one that writes at and under the path `at`, which is made whenever it is missing.
    pub fn new(source: Source, at: &str) -> Self {
        Self { source, writer: Writer::new(at) }
    }

    /// Writes one datagram. A message that is refused does not hold back the others.
    pub fn receive(&mut self, datagram: &[u8], host: &mut Host) -> Vec<Refusal> {
        let changes = match &self.source {
            Source::Osc(convention) => osc::decode(datagram, convention),
            Source::Opentrack => vec![opentrack::decode(datagram)],
        };
        let outcomes = changes.into_iter().map(|change| self.writer.write(change?, host));
        outcomes.filter_map(Result::err).collect()
    }
}
