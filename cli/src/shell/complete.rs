//! Completion of verbs, paths, keys and types.

use dive_core::{Entity, World};
use rustyline::completion::Pair;

use super::BUILT_INS;
use super::words::{Words, unquote};
use crate::output::Safe;
use crate::verbs::{Syntax, TRANSFORM_KEYS, VERBS, is_path, listing};

/// Where the word being typed starts, and what could replace it.
pub(super) type Completions = (usize, Vec<Pair>);

/// Completes the last word of `line`. Relative paths start from `here`.
pub(super) fn complete(line: &str, world: &World, here: Entity<'_>) -> Option<Completions> {
    let mut words = Words::new(line);
    let mut before = Vec::new();
    let (start, typed) = loop {
        let start = line.len() - words.rest().len();
        let (raw, open_quote) = words.next_raw();
        if start + raw.len() == line.len() {
            break (start, unquote(&format!("{raw}{}", String::from_iter(open_quote))).ok()?);
        }
        before.push(unquote(raw).ok()?);
    };

    let Some((verb, operands)) = before.split_first() else {
        let verbs = VERBS.iter().map(|syntax| syntax.name).chain(BUILT_INS.map(|(name, _)| name));
        return Some((start, whole_words(verbs, &typed)));
    };
    let syntax = if verb == "follow" { &["PATH"] } else { Syntax::of(verb).ok()?.operands };
    let operand = syntax.get(operands.len())?;
    let pairs = if is_path(operand) {
        paths(here, &typed)?
    } else if operand.contains("KEY") {
        let keys = here.find(&operands[0])?.keys();
        whole_words(keys.chain(TRANSFORM_KEYS), &typed)
    } else if operand.contains("TYPE") {
        whole_words(world.defined_types(), &typed)
    } else {
        return None;
    };
    Some((start, pairs))
}

fn whole_words<'a>(words: impl Iterator<Item = &'a str>, typed: &str) -> Vec<Pair> {
    let matching = words.filter(|word| word.starts_with(typed));
    matching.filter_map(|word| pair("", word, ' ')).collect()
}

fn paths(here: Entity<'_>, typed: &str) -> Option<Vec<Pair>> {
    let (parent, typed) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let children = listing(here.find(parent)?);
    let matching = children.filter(|(step, _)| step.starts_with(typed));
    let pairs = matching.filter_map(|(step, child)| {
        let goes_on =
            child.is_some_and(|child| child.children().len() > 0 || child.links().next().is_some());
        pair(parent, &step, if goes_on { '/' } else { ' ' })
    });
    Some(pairs.collect())
}

/// Quotes with backslashes, so that what candidates have in common is itself a whole word.
/// A name that is not safe to show is not offered.
fn pair(prefix: &str, word: &str, ending: char) -> Option<Pair> {
    let display = Safe(word).to_string();
    let mut replacement = String::new();
    for c in prefix.chars().chain(word.chars()) {
        replacement.extend(" '\"\\#".contains(c).then_some('\\'));
        replacement.push(c);
    }
    replacement.push(ending);
    (display == word).then_some(Pair { display, replacement })
}

#[cfg(test)]
mod tests {
    use crate::testing::Script;

    #[test]
    fn verbs_paths_and_keys() {
        let mut script = Script::new();
        script.run("mk '/my room/ball'; mk /moon; set /moon phase 1; ln moon sea /").unwrap();
        for (line, expected) in [
            ("m", &["mk ", "mv "][..]),
            ("ls m", &[r"ls my\ room/", "ls moon/"]),
            ("ln / x moon/s", &["ln / x moon/sea/"]),
            ("mv /moon '/my room/b", &[r"mv /moon /my\ room/ball "]),
            (r"rm my\ room/", &[r"rm my\ room/ball "]),
            ("get moon p", &["get moon phase ", "get moon position "]),
            ("set moon phase m", &[]),
            ("check moon misc:a", &["check moon misc:avatar "]),
            ("ls /nowhere/", &[]),
        ] {
            let (start, pairs) =
                super::complete(line, script.host.world(), script.host.world().root())
                    .unwrap_or_default();
            let lines = pairs.iter().map(|pair| format!("{}{}", &line[..start], pair.replacement));
            assert_eq!(Vec::from_iter(lines), expected);
        }
    }
}
