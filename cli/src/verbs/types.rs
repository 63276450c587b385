//! The verbs for types and their definitions.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use dive_core::{Definition, Entity, Value, World, type_lineage};
use dive_std::Host;

use super::{Cursor, Reply};
use crate::json::parse_value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TypeVerb<'a> {
    List(&'a str),
    Remove { path: &'a str, name: &'a str },
    Find(&'a str),
    Nearest { path: &'a str, known: &'a [String] },
    Describe(Option<&'a str>),
    Define(&'a str, Definition),
    Undefine(&'a str),
    Check { path: &'a str, name: Option<&'a str> },
}

impl<'a> TypeVerb<'a> {
    /// `None` if the verb is not one of these, or the operands do not fit it.
    pub(super) fn new(verb: &str, operands: &'a [String]) -> Result<Option<Self>> {
        Ok(Some(match (verb, operands) {
            ("types", []) => Self::List("."),
            ("types", [path]) => Self::List(path),
            ("untype", [path, name]) => Self::Remove { path, name },
            ("find", [name]) => Self::Find(name),
            ("nearest", [path, known @ ..]) if !known.is_empty() => Self::Nearest { path, known },
            ("describe", []) => Self::Describe(None),
            ("describe", [name]) => Self::Describe(Some(name)),
            ("define", [name, text]) => {
                let value = parse_value(text)?;
                ensure!(!matches!(value, Value::Text(_)), "the definition is not a JSON object");
                Self::Define(name, Definition::from_value(&value).context("bad definition")?)
            }
            ("undefine", [name]) => Self::Undefine(name),
            ("check", [path]) => Self::Check { path, name: None },
            ("check", [path, name]) => Self::Check { path, name: Some(name) },
            _ => return Ok(None),
        }))
    }

    pub(super) fn run(self, cursor: &Cursor, host: &mut Host) -> Result<Reply<'static>> {
        let world = host.world();
        match self {
            Self::List(path) => return Ok(lines(cursor.find(world, path)?.types())),
            Self::Remove { path, name } => {
                let id = cursor.find(world, path)?.id();
                ensure!(host.edit().remove_type(id, name)?, "{path} has no type {name:?}");
            }
            Self::Find(name) => {
                let mut paths: Vec<_> = world.find_type(name).map(Entity::path).collect();
                paths.sort_unstable();
                return Ok(Reply::Lines(paths));
            }
            Self::Nearest { path, known } => {
                let nearest =
                    cursor.find(world, path)?.nearest_type(|name| known.iter().any(|k| k == name));
                let nearest =
                    nearest.with_context(|| format!("{path} is of none of those types"))?;
                return Ok(Reply::Value(nearest.into()));
            }
            Self::Describe(None) => return Ok(lines(world.defined_types())),
            Self::Describe(Some(name)) => return describe(world, name),
            Self::Define(name, definition) => host.edit().define_type(name, &definition)?,
            Self::Undefine(name) => {
                ensure!(host.edit().undefine_type(name)?, "{name:?} has no definition")
            }
            Self::Check { path, name } => {
                let entity = cursor.find(world, path)?;
                let found = name.map_or_else(|| entity.check(), |name| entity.check_as(name));
                let found: Vec<_> = found.iter().map(ToString::to_string).collect();
                ensure!(found.is_empty(), "{path}: {}", found.join("; "));
                let asked = name.map_or_else(|| entity.types().collect(), |name| vec![name]);
                let asked: BTreeSet<_> = asked.into_iter().flat_map(type_lineage).collect();
                return Ok(lines(world.defined_types().filter(|name| asked.contains(name))));
            }
        }
        Ok(Reply::Done)
    }
}

fn lines<'a>(names: impl Iterator<Item = &'a str>) -> Reply<'static> {
    Reply::Lines(names.map(Into::into).collect())
}

fn describe(world: &World, name: &str) -> Result<Reply<'static>> {
    let mut found = Vec::new();
    for name in type_lineage(name) {
        let definition = world.definition(name);
        let definition =
            definition.with_context(|| format!("the definition of {name:?} is malformed"))?;
        found.extend(definition.map(|definition| (name.to_owned(), definition)));
    }
    ensure!(!found.is_empty(), "{name:?} has no definition; describe alone lists those that do");
    Ok(Reply::Definitions(found))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use crate::testing::Script;

    const LAMP: &str =
        r#"define my:lamp '{"properties":{"watts":{"is":"int(0..)","required":true}}}'"#;

    #[test]
    fn find_includes_subtypes_and_nearest_climbs() {
        let mut script = Script::new();
        script.run("mk /z a.b; mk /y a.b.c x; mk /w ab a_b; mk / a").unwrap();
        assert_eq!(
            script.run("find a; find a.b.c; find b").unwrap(),
            "[\"/\",\"/y\",\"/z\"]\n[\"/y\"]\n[]"
        );
        assert_eq!(script.run("nearest y a a.b q").unwrap(), r#""a.b""#);
        assert_eq!(script.run("untype y a.b.c; types y; find a.b").unwrap(), "[\"x\"]\n[\"/z\"]");
    }

    #[test]
    fn describe_gives_a_type_and_those_that_it_extends() {
        let mut script = Script::new();
        let found: Json =
            script.run("describe a3dl:object3D.cone.traffic").unwrap().parse().unwrap();
        assert_eq!(
            json!([found[0]["type"], found[1]["type"]]),
            json!(["a3dl:object3D.cone", "a3dl:object3D"])
        );
        assert_eq!(found[0]["definition"]["properties"]["height"]["is"], "number(0..)");
        assert!(
            script
                .run(&format!("{LAMP}; describe"))
                .unwrap()
                .ends_with(r#""misc:talkative","my:lamp"]"#)
        );
    }

    #[test]
    fn check_lists_what_it_checked_or_fails_with_every_fault() {
        let mut script = Script::new();
        script
            .run(&format!("{LAMP}; mk /l my:lamp.desk a3dl:light other; set l kind neon"))
            .unwrap();
        let error = script.run("check l").unwrap_err().to_string();
        assert!(
            error.contains("\"kind\" to be 'point' |")
                && error.contains("needs the property \"watts\"")
        );
        assert_eq!(script.run("set l watts 40; check l my:lamp").unwrap(), r#"["my:lamp"]"#);
        assert_eq!(script.run("unset l kind; check l").unwrap(), r#"["a3dl:light","my:lamp"]"#);
    }

    #[test]
    fn a_refusal_names_the_cause_and_changes_nothing() {
        let mut script = Script::new();
        let before = script.run("mk /a t; dump").unwrap();
        for (verb, cause) in [
            ("untype a u", "no type \"u\""),
            ("nearest a u", "none of those"),
            ("nearest a", "usage"),
            ("describe t", "no definition"),
            ("check a t", "no definition"),
            ("undefine t", "no definition"),
            ("undefine misc:avatar", "built in"),
            ("define misc:avatar {}", "built in"),
            ("define '' {}", "empty"),
            ("define t {about}", "not a JSON object"),
            (r#"define t '{"props":{}}'"#, "props: a definition has about"),
            (r#"define t '{"properties":{"k":"float"}}'"#, "properties: k: \"float\" is no shape"),
            (
                r#"define t '{"members":{"k":{"required":1}}}'"#,
                "members: k: required: it must be true",
            ),
        ] {
            let error = format!("{:#}", script.run(verb).unwrap_err());
            assert!(error.contains(cause), "{verb}: {error}");
            assert_eq!(script.run("dump").unwrap(), before, "{verb}");
        }
    }
}
