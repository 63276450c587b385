//! A world file in pieces that are each TOML by themselves. The parser holds up to a hundred times
//! what it is given, so it gets a few entities at a time.

use std::collections::HashMap;
use std::ops::Range;

use toml::de::DeTable;
use xxhash_rust::xxh3::xxh3_64;

use super::is_comment;
use super::tidy::Place;
use crate::error::Result;
use crate::source::Allowance;

/// In bytes. Smaller pieces would only take longer.
const LEAST: usize = 16 << 10;
/// How many times its cost a piece counts for while it is parsed.
const WEIGHT: u64 = 4;

/// Cuts `text` at those `places` that no entity has tables on both sides of. The last is its end.
pub(super) fn cut(
    text: &str,
    places: &[Place],
    allowance: &Allowance,
) -> Result<Vec<Range<usize>>> {
    let check = |from: Place, to: Place| allowance.check(WEIGHT * (to.cost - from.cost));
    let (mut paths, mut last_of) = (Vec::new(), HashMap::new());
    for (index, pair) in places.windows(2).enumerate() {
        check(pair[0], pair[1])?;
        let path = path_in(&text[pair[0].offset..pair[1].offset]);
        paths.push(path);
        last_of.insert(path, index);
    }
    // Keys before the first header may be any entity's.
    let mut lines = text[..places[0].offset].lines();
    let has_keys = lines.any(|line| !line.trim().is_empty() && !is_comment(line));
    let mut reach = if has_keys { paths.len() } else { 0 };
    let (mut pieces, mut start) = (Vec::new(), Place::default());
    for (index, &place) in places.iter().enumerate() {
        if index == paths.len() || index >= reach && place.offset - start.offset >= LEAST {
            check(start, place)?;
            pieces.push(start.offset..place.offset);
            start = place;
        }
        reach = paths.get(index).map_or(reach, |path| reach.max(last_of[path] + 1));
    }
    Ok(pieces)
}

/// A hash of the first key in a table's header. Two that collide only keep a piece from being cut.
fn path_in(table: &str) -> Option<u64> {
    let header = DeTable::parse(table.lines().next()?).ok()?;
    header.get_ref().keys().next().map(|path| xxh3_64(path.get_ref().as_bytes()))
}
