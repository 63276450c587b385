//! One pass over a world file before it is parsed: other formats' semicolons and comment lines
//! become TOML's, and what parsing will take is counted. No byte changes its place.

use super::is_comment;
use crate::error::Result;
use crate::reading::{ENTITY_COST, ITEM_COST};
use crate::source::Allowance;

/// What any other mark or space counts for, since the parser keeps a token for each.
const MARK_COST: u64 = 2;

/// A place in the text, and what parsing all before it counts for against the limit.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub(super) offset: usize,
    pub(super) cost: u64,
}

/// The text as TOML, with the place of each table's header and then of its end.
pub(super) fn tidy(mut text: String, allowance: &Allowance) -> Result<(String, Vec<Place>)> {
    let mut places = Vec::new();
    // What parts the items of each list or table that is open, once that is known.
    let mut open: Vec<Option<u8>> = Vec::new();
    let (mut at, mut cost, mut dots) = (0, 0, 0);
    let (mut starts_line, mut in_value) = (true, false);
    while let Some(&byte) = text.as_bytes().get(at) {
        let (rest, mut len) = (&text.as_bytes()[at..], 1);
        let line = || text[at..].split('\n').next().unwrap_or_default();
        let mut instead = None;
        match byte {
            b'"' | b'\'' => len = string_len(rest),
            b'#' => len = line().len(),
            b';' | b'/' if starts_line && is_comment(line()) => {
                (len, instead) = (line().len(), Some("#"));
            }
            b',' | b';' => {
                // Where both are used the commas may be decimal, so the parser is left to refuse.
                let parting = open.last_mut().map(|parting| *parting.get_or_insert(byte));
                instead = match parting {
                    Some(b';') => Some(if byte == b';' { "," } else { ";" }),
                    None if byte == b';' && ends_line(&rest[1..]) => Some(" "),
                    _ => None,
                };
                (cost, dots) = (cost + ITEM_COST, 0);
            }
            b'[' | b'{' => {
                if byte == b'[' && starts_line && open.is_empty() {
                    // Each is an entity or one of its tables, and there may be millions.
                    allowance.check(cost.max(places.len() as u64 * ENTITY_COST))?;
                    places.push(Place { offset: at, cost });
                }
                open.push(None);
                cost += if byte == b'{' { ENTITY_COST } else { ITEM_COST };
            }
            b']' | b'}' => drop(open.pop()),
            b'.' => dots += 1,
            // Each dot of a key makes a table.
            b'=' => (cost, dots, in_value) = (cost + ITEM_COST + dots * ENTITY_COST, 0, true),
            b'\n' if open.is_empty() => {
                cost += if in_value { 0 } else { dots * ENTITY_COST };
                (dots, in_value) = (0, false);
            }
            _ => {}
        }
        if let Some(instead) = instead {
            text.replace_range(at..at + 1, instead);
        }
        cost += if byte.is_ascii_alphanumeric() { 0 } else { MARK_COST };
        starts_line = byte == b'\n' || starts_line && matches!(byte, b' ' | b'\t');
        at += len;
    }
    allowance.check(cost)?;
    places.push(Place { offset: text.len(), cost });
    Ok((text, places))
}

fn ends_line(rest: &[u8]) -> bool {
    matches!(rest.iter().find(|byte| !b" \t".contains(byte)), None | Some(b'\n' | b'#'))
}

/// The length of the string that `text` starts with. One that is not closed ends with its line.
fn string_len(text: &[u8]) -> usize {
    let quote = text[0];
    let fence = &text[..if text.starts_with(&[quote; 3]) { 3 } else { 1 }];
    let mut at = fence.len();
    while at < text.len() && !text[at..].starts_with(fence) {
        match text[at] {
            b'\n' if fence.len() == 1 => return at,
            b'\\' if quote == b'"' => at += 2,
            _ => at += 1,
        }
    }
    // A long string may end with two quotes of its own.
    let most = if fence.len() == 1 { 1 } else { 5 };
    at + text.iter().skip(at).take(most).take_while(|&&byte| byte == quote).count()
}
