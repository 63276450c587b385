//! What `dive dump` prints: an entity a line, or from the shell an array of them.

use std::collections::{BTreeSet, HashMap};

use dive_core::{EntityId, Value};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value as Json};

use super::fields::{self, FIELDS};
use super::links::{self, LINKS};
use super::outline::Outline;
use super::{at_line, is_comment};
use crate::error::{Error, OrInvalid, Result};
use crate::json::{parsing_cost, to_value};
use crate::reading::Reading;

/// About what [`parsing_cost`] gives for the fields that every entity has, which are not kept.
const FIELDS_COST: u64 = 512;

pub(super) fn is_dump(text: &str) -> bool {
    let lines = text.lines().filter(|line| !is_comment(line));
    let mut marks = lines.flat_map(str::chars).filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), _) | (Some('['), Some('{' | ']')))
}

/// A reply of `dive shell --json`.
#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    ok: Vec<&'a RawValue>,
}

#[derive(Default)]
struct Dump {
    outline: Outline,
    /// What sorts each entity among its siblings.
    ranks: HashMap<usize, (i64, Option<EntityId>)>,
    /// Each entity's links, with its offset in the text. They may point ahead, so they come last.
    links: Vec<(usize, usize, Value)>,
    unknown: BTreeSet<String>,
    ephemeral: usize,
    guarded: usize,
}

pub(super) fn read(reading: &mut Reading, text: &str) -> Result<()> {
    // No line of JSON starts as a comment does, since a string holds no line ending.
    let lines = text.split_inclusive('\n');
    let text: String = lines.map(|line| if is_comment(line) { "\n" } else { line }).collect();
    let mut dump = Dump::default();
    for item in Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let item = item.map_err(Error::invalid)?;
        let entities = match item.get().starts_with('[') {
            true => serde_json::from_str(item.get()).ok(),
            false => serde_json::from_str(item.get()).ok().map(|reply: Reply<'_>| reply.ok),
        };
        for entity in entities.unwrap_or_else(|| vec![item]) {
            let offset = entity.get().as_ptr().addr() - text.as_ptr().addr();
            dump.add(reading, entity.get(), offset)
                .map_err(|error| at_line(error, &text, offset))?;
        }
    }
    for (index, offset, list) in &dump.links {
        let added = links::add_all(reading, &dump.outline, *index, list);
        added.map_err(|error| at_line(error.within(LINKS), &text, *offset))?;
    }
    if dump.ephemeral > 0 {
        reading.warnings.add(format_args!("ephemeral entities left out: {}", dump.ephemeral));
    }
    if dump.guarded > 0 {
        let count = dump.guarded;
        reading
            .warnings
            .add(format_args!("guarded entities, whose copies are not guarded: {count}"));
    }
    for key in &dump.unknown {
        reading.warnings.add(format_args!("the field {key:?} is ignored; properties go in props"));
    }
    dump.sort(reading);
    Ok(())
}

impl Dump {
    fn add(&mut self, reading: &mut Reading, text: &str, offset: usize) -> Result<()> {
        reading.unpacked.take(parsing_cost(text.as_bytes()).saturating_sub(FIELDS_COST))?;
        let entries: Map<String, Json> = serde_json::from_str(text).map_err(|error| {
            // Its position counts from the start of the entity.
            Error::invalid(error.to_string().split(" at line").next().unwrap_or_default())
        })?;
        let entries = entries.into_iter().filter(|(_, json)| !json.is_null());
        let mut entries: Map<_, _> =
            entries.map(|(key, json)| (key.to_lowercase(), json)).collect();
        if let Some(root) = entries.remove("root") {
            let Json::Object(root) = root else { return Err(Error::invalid("root is an object")) };
            self.describe(reading, (0, "/"), root, offset)?;
            if entries.is_empty() {
                return Ok(());
            }
        }
        if entries.remove("ephemeral") == Some(true.into()) {
            self.ephemeral += 1;
            return Ok(());
        }
        self.guarded += usize::from(entries.remove("guardian").is_some());
        let path = entries.remove("path");
        let path = path.as_ref().and_then(Json::as_str).or_invalid("an entity needs a path")?;
        let index = self.outline.declare(reading, path)?;
        if entries.remove("stub") == Some(true.into()) {
            reading.warnings.add(format_args!("{path} was a stub, so what is under it is missing"));
        }
        self.describe(reading, (index, path), entries, offset)
    }

    fn describe(
        &mut self,
        reading: &mut Reading,
        (index, path): (usize, &str),
        mut entries: Map<String, Json>,
        offset: usize,
    ) -> Result<()> {
        self.fill(reading, index, &mut entries).map_err(|error| error.within(path))?;
        if let Some(links) = entries.remove(LINKS).filter(|links| *links != Json::Array(Vec::new()))
        {
            self.links.push((index, offset, to_value(links).map_err(|error| error.within(LINKS))?));
        }
        self.unknown.extend(entries.into_iter().map(|(key, _)| key));
        Ok(())
    }

    fn fill(
        &mut self,
        reading: &mut Reading,
        at: usize,
        from: &mut Map<String, Json>,
    ) -> Result<()> {
        if let Some(id) = from.remove("id") {
            self.outline.identify(reading, at, id.as_str().unwrap_or_default())?;
        }
        let draft = &mut reading.drafts[at];
        if let Some(order) = from.remove("order") {
            // Some JSON tools make a float of every number.
            let order = order.as_i64().or_else(|| Some(order.as_f64()? as i64));
            self.ranks.insert(at, (order.or_invalid("order is a number")?, draft.id));
        }
        for field in FIELDS {
            let set = |json| fields::set(draft, field, &to_value(json)?);
            from.remove(field).map_or(Ok(()), set).map_err(|error| error.within(field))?;
        }
        match from.remove("props") {
            Some(Json::Object(props)) => {
                for (key, json) in props {
                    let value = to_value(json).map_err(|error| error.within(&key))?;
                    draft.properties.insert(key, value);
                }
            }
            Some(_) => return Err(Error::invalid("props is an object")),
            None => {}
        }
        draft.check().map_err(Error::invalid)
    }

    /// Puts siblings in their order, keeping parents before children.
    fn sort(&self, reading: &mut Reading) {
        let mut depths = vec![0];
        for draft in &reading.drafts[1..] {
            depths.push(depths[draft.parent] + 1);
        }
        let mut drafts: Vec<_> = reading.drafts.drain(..).enumerate().collect();
        let rank = |index| self.ranks.get(&index).copied().unwrap_or((i64::MAX, None));
        drafts.sort_by_cached_key(|&(index, _)| (depths[index], rank(index)));
        let mut places = vec![0; drafts.len()];
        for (place, (index, mut draft)) in drafts.into_iter().enumerate() {
            (places[index], draft.parent) = (place, places[draft.parent]);
            reading.drafts.push(draft);
        }
    }
}
