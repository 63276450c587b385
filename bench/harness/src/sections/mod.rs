//! The sections of the table. Each is a module that measures its rows.

mod catch_up;
mod codec;
mod motion;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::ValueEnum;

use crate::row::Row;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Section {
    /// Time, bytes and allocations an update, and memory an entity
    Codec,
    /// Bytes and time to join a world of 100,000 entities
    CatchUp,
    /// Datagrams that dead reckoning saves, on the recordings in $DIVE_DATA/motion
    Motion,
}

impl Section {
    pub fn measure(self, rounds: NonZeroUsize) -> Result<Vec<Row>> {
        match self {
            Self::Codec => codec::rows(rounds),
            Self::CatchUp => catch_up::rows(rounds),
            Self::Motion => motion::rows(),
        }
    }
}
