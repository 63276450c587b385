//! Randomness from the system.

use std::io;

use dive_core::Seed;

use crate::Error;

const ACTION: &str = "get random bytes";

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::from).map_err(Error::io(ACTION))?;
    Ok(bytes)
}

pub(crate) fn fresh_seed() -> Result<Seed, Error> {
    Seed::from_entropy(random()?).map_err(io::Error::other).map_err(Error::io(ACTION))
}
