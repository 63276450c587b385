//! The columns that make a table a tree's: each row is then about one of many entities.

use std::collections::HashMap;

use dive_std::check_name;
use glam::DVec3;
use percent_encoding::percent_decode_str;

use super::cells::Cells;
use super::columns::{all_or_none, stem_and_unit};
use crate::number::Numbers;
use crate::{Change, Error, Fault, Home, Sample, State};

const NAMES: [&str; 7] = ["entity", "parent", "name", "state", "sx", "sy", "sz"];
/// Each move is checked for a cycle, which must not take long.
const MAX_ANCESTORS: usize = 4_096;

pub(super) struct TreeColumns {
    entity: usize,
    parent: usize,
    name: usize,
    state: Option<usize>,
    scale: Option<[usize; 3]>,
}

impl TreeColumns {
    /// Finds them in a header, and takes them off the `ignored`.
    pub(super) fn among(
        names: &[String],
        ignored: &mut Vec<String>,
    ) -> Result<Option<Self>, Fault> {
        let stems = Vec::from_iter(names.iter().map(|name| stem_and_unit(name).0));
        let found = NAMES.map(|wanted| stems.iter().position(|stem| stem == wanted));
        // A tree that has lost a column must not pass for one body that jumps about.
        if found[..4].iter().flatten().count() < 3 {
            return Ok(None);
        }
        let ([entity, parent, name], state) = match all_or_none((&found, &NAMES), 0)? {
            Some(columns) => (columns, found[3]),
            None => return Ok(None),
        };
        for (what, first) in NAMES.into_iter().zip(found) {
            let last = stems.iter().rposition(|stem| stem == what);
            if let Some((first, last)) = first.zip(last).filter(|(first, last)| first != last) {
                let [first, second] = [first, last].map(|column| names[column].as_str().into());
                return Err(Fault::RepeatedColumn { what, first, second });
            }
        }
        ignored.retain(|name| !NAMES.contains(&stem_and_unit(name).0.as_str()));
        let scale = all_or_none((&found, &NAMES), 4)?;
        Ok(Some(Self { entity, parent, name, state, scale }))
    }
}

#[derive(Default)]
struct Node {
    parent: usize,
    name: String,
    children: usize,
}

/// The entities that the rows so far have named.
pub(super) struct Tree {
    nodes: Vec<Node>,
    /// Where in `nodes` each one is that has not gone, by the file's number for it.
    living: HashMap<u64, usize>,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { nodes: vec![Node::default()], living: [(0, 0)].into() }
    }

    pub(super) fn read(
        &mut self,
        (columns, cells): (&TreeColumns, Cells<'_>),
        sample: Sample,
        (numbers, line): (&mut Numbers, usize),
    ) -> Result<Change, Error> {
        let mut read = |column, what| numbers.read(cells.get(column), what, line);
        let scale = match columns.scale {
            Some([x, y, z]) => Some(DVec3::new(read(x, "sx")?, read(y, "sy")?, read(z, "sz")?)),
            None => None,
        };
        let scale = scale.map(|scale| scale.as_vec3());
        if scale.is_some_and(|scale| !scale.is_finite()) {
            return Err(Fault::HugeScale.at(line));
        }
        let mut whole = |column, what| match read(column, what)? {
            number if number == f64::from(number as u32) => Ok(number as u64),
            _ => Err(unexpected("an entity's number", cells.get(column)).at(line)),
        };
        let word = columns.state.map_or("", |column| cells.get(column));
        let state = State::ALL.into_iter().find(|state| word.eq_ignore_ascii_case(state.word()));
        let state = state.or(word.is_empty().then_some(State::Valid));
        let state = state.ok_or_else(|| unexpected("valid, occluded or gone", word).at(line))?;
        let placed = match (whole(columns.entity, "entity")?, state) {
            (0, _) => Ok((0, None)),
            (number, State::Gone) => self.remove(number).map(|entity| (entity, None)),
            (number, _) => {
                self.place(number, whole(columns.parent, "parent")?, cells.get(columns.name))
            }
        };
        let (entity, home) = placed.map_err(|fault| fault.at(line))?;
        Ok(Change { entity, home, sample, scale, state })
    }

    fn remove(&mut self, number: u64) -> Result<usize, Fault> {
        let entity = self.living.remove(&number).ok_or(Fault::NoSuchEntity(number))?;
        let Node { parent, children: 0, .. } = self.nodes[entity] else {
            return Err(Fault::GoesBeforeChildren(number));
        };
        self.nodes[parent].children -= 1;
        Ok(entity)
    }

    fn place(
        &mut self,
        number: u64,
        parent: u64,
        text: &str,
    ) -> Result<(usize, Option<Box<Home>>), Fault> {
        let parent = *self.living.get(&parent).ok_or(Fault::NoSuchEntity(parent))?;
        let name =
            percent_decode_str(text).decode_utf8().ok().filter(|_| !text.contains('\u{fffd}'));
        let name = name.ok_or_else(|| Fault::NameEncoding(text.into()))?;
        let entity = *self.living.entry(number).or_insert(self.nodes.len());
        match self.nodes.get(entity) {
            None => self.nodes.push(Node::default()),
            Some(node) if (node.parent, node.name.as_str()) == (parent, &name) => {
                return Ok((entity, None));
            }
            Some(&Node { parent: before, .. }) => {
                let lineage =
                    std::iter::successors(Some(parent), |&at| Some(self.nodes[at].parent));
                if lineage.take(MAX_ANCESTORS).find(|&at| at == entity || at == 0) != Some(0) {
                    return Err(Fault::Cycle(number));
                }
                self.nodes[before].children -= 1;
            }
        }
        check_name(&name).map_err(|cause| Fault::Name { name: text.into(), cause })?;
        self.nodes[parent].children += 1;
        (self.nodes[entity].parent, self.nodes[entity].name) = (parent, name.as_ref().into());
        Ok((entity, Some(Box::new(Home { parent, name: name.into() }))))
    }
}

fn unexpected(expected: &'static str, found: &str) -> Fault {
    Fault::Unexpected { expected, found: found.into() }
}
