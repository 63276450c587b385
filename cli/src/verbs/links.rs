//! The verbs for links.

use anyhow::{Context, Result, ensure};
use dive_core::{Aspect, Editor, Entity, EntityId, Link, LinkId, Target, Url, World};
use dive_std::Host;

use super::cursor::split_last;
use super::{Cursor, Reply};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LinkVerb<'a> {
    Add { name: &'a str, target: &'a str, index: Option<usize> },
    Replace { name: &'a str, target: &'a str },
    Remove { name: &'a str, target: Option<&'a str> },
    List,
    Parents,
}

impl<'a> LinkVerb<'a> {
    /// Reads what follows the path. `None` if that does not fit the verb.
    pub(super) fn new(verb: &str, operands: &'a [String]) -> Result<Option<Self>> {
        Ok(Some(match (verb, operands) {
            ("ln", [name, target]) => Self::Add { name, target, index: None },
            ("ln", [name, target, index]) => {
                let index = index.parse().ok().context("INDEX is a whole number, from 0")?;
                Self::Add { name, target, index: Some(index) }
            }
            ("relink", [name, target]) => Self::Replace { name, target },
            ("unlink", [name]) => Self::Remove { name, target: None },
            ("unlink", [name, target]) => Self::Remove { name, target: Some(target) },
            ("links", []) => Self::List,
            ("parents", []) => Self::Parents,
            _ => return Ok(None),
        }))
    }

    pub(super) fn run<'h>(
        self,
        path: &str,
        cursor: &Cursor,
        host: &'h mut Host,
    ) -> Result<Reply<'h>> {
        let entity = cursor.find(host.world(), path)?;
        let (id, missing) = (entity.id(), |name| format!("{path} has no link {name:?}"));
        match self {
            Self::Add { name, target, index } => {
                let target = cursor.target(host.world(), target)?;
                add(&mut host.edit(), id, index, name, target).context("cannot link")?;
            }
            Self::Replace { name, target } => {
                let target = cursor.target(host.world(), target)?;
                let link = entity.find_link(name).with_context(|| missing(name))?;
                let (link, name) = (link.id(), link.name().to_owned());
                host.edit().relink(id, link, &name, target).context("cannot link")?;
            }
            Self::Remove { name, target } => {
                let target = target.map(|text| cursor.target(host.world(), text)).transpose()?;
                let mut links: Vec<_> = entity.links_named(name).collect();
                links.extend(entity.find_link(name).filter(|_| links.is_empty()));
                ensure!(!links.is_empty(), missing(name));
                links.retain(|link| target.is_none_or(|target| link.target() == target));
                ensure!(!links.is_empty(), "{} to that target", missing(name));
                for link in Vec::from_iter(links.into_iter().map(Link::id)) {
                    host.edit().unlink(id, link)?;
                }
            }
            Self::List => return cursor.find(host.world(), path).map(Reply::Links),
            Self::Parents => return Ok(Reply::Lines(entity.parents().map(Entity::path).collect())),
        }
        Ok(Reply::Done)
    }
}

fn add(
    editor: &mut Editor<'_>,
    id: EntityId,
    index: Option<usize>,
    name: &str,
    target: Target<'_>,
) -> Result<()> {
    // Only the first link of such a name counts, so another after it would do nothing.
    if Aspect::named(name).is_none() {
        return Ok(editor.insert_link(id, index.unwrap_or(usize::MAX), name, target).map(drop)?);
    }
    let link = editor.set_link(id, name, target)?;
    Ok(index.map_or(Ok(()), |index| editor.move_link(id, link, index))?)
}

impl Cursor {
    /// The link that the last step of `path` means, with the entity that has it.
    pub(super) fn last_link(&self, world: &World, path: &str) -> Option<(EntityId, LinkId)> {
        let (path, step) = split_last(path);
        let source = self.find(world, path).ok()?;
        let link =
            source.find_link(step).filter(|_| !step.is_empty() && source.child(step).is_none());
        Some((source.id(), link?.id()))
    }

    /// A URL, a path, or the id of an entity that need not be in view.
    fn target<'t>(&self, world: &World, text: &'t str) -> Result<Target<'t>> {
        if text.contains("://") {
            return Ok(Url::parse(text)?.into());
        }
        let id = || text.trim_start_matches(['/', '~']).parse();
        let found = self.find(world, text).map(Entity::id);
        Ok(found.or_else(|error| id().or(Err(error)))?.into())
    }
}

#[cfg(test)]
mod tests {
    use dive_core::EntityId;
    use serde_json::{Value as Json, json};

    use crate::testing::Script;

    fn id(script: &Script, path: &str) -> EntityId {
        script.host.world().find(path).unwrap().id()
    }

    #[test]
    fn every_name_that_ls_prints_leads_somewhere() {
        let mut script = Script::new();
        script
            .run("mk /a/c; mk /x; mk /y; ln a n x; ln a n y; ln a '' x; ln a c y; ln a up / 0")
            .unwrap();
        let (x, y) = (id(&script, "/x"), id(&script, "/y"));
        let steps = [
            "c".into(),
            "up".into(),
            "n".into(),
            format!("n~{y}"),
            format!("~{x}"),
            format!("c~{y}"),
        ];
        assert_eq!(script.run("ls a").unwrap(), json!(steps).to_string());
        let reached =
            steps.map(|step| script.host.world().find(&format!("/a/{step}")).unwrap().path());
        assert_eq!(reached, ["/a/c", "/", "/x", "/y", "/x", "/y"]);
        assert_eq!(script.run("parents x; parents /").unwrap(), "[\"/\",\"/a\"]\n[\"/a\"]");
    }

    #[test]
    fn links_are_replaced_and_removed_by_name_step_or_target() {
        let mut script = Script::new();
        script
            .run("mk /a; mk /x; mk /y; ln a n x; ln a n x; ln a n y; ln a m y; ln a '' y")
            .unwrap();
        let step = format!("n~{}", id(&script, "/y"));
        assert_eq!(script.run("unlink a n /x; unlink a ''; ls a").unwrap(), r#"["n","m"]"#);
        assert_eq!(
            script.run("relink a m x; parents y; parents x").unwrap(),
            "[\"/\",\"/a\"]\n[\"/\",\"/a\"]"
        );
        assert_eq!(
            script.run(&format!("unlink a {step}; ls a; parents y")).unwrap(),
            "[\"m\"]\n[\"/\"]"
        );
    }

    #[test]
    fn rm_takes_a_link_and_leaves_its_target() {
        let mut script = Script::new();
        script.run("mk /a; mk /x/y; ln a n x; ln a m x; rm a/n; rm a/m/").unwrap();
        assert_eq!(script.run("ls a; ls x").unwrap(), "[]\n[\"y\"]");
    }

    #[test]
    fn rm_takes_a_link_to_a_child_of_the_same_name_and_leaves_the_child() {
        let mut script = Script::new();
        let listed: Json = script.run("mk /a/c; ln a c a/c; ls a").unwrap().parse().unwrap();
        let step = listed[1].as_str().unwrap();
        assert_eq!(script.run(&format!("rm a/{step}; ls a")).unwrap(), r#"["c"]"#);
    }

    #[test]
    fn a_value_has_a_path_and_a_pose_follows_the_latest_link() {
        let mut script = Script::new();
        script
            .run("mk /ball; mk /t; mk /u; set t position [1,2,3]; set u position [4,5,6]")
            .unwrap();
        let by_id = format!("get /{}/position", id(&script, "/ball"));
        script.run("set ball k 1; ln / toy ball; ln ball position t").unwrap();
        for verb in ["get ball/position", "get toy/position", "get ball position", &by_id] {
            assert_eq!(script.run(verb).unwrap(), "[1.0,2.0,3.0]");
        }
        assert_eq!(script.run("get toy/k").unwrap(), "1");
        let found: Json = script.run("ln ball position u; where ball").unwrap().parse().unwrap();
        assert_eq!(found["position"], json!([4.0, 5.0, 6.0]));
        let dumped: Json = script.run("dump").unwrap().lines().next().unwrap().parse().unwrap();
        assert_eq!(dumped["position"], json!([0.0, 0.0, 0.0]));
        assert_eq!(dumped["links"].as_array().unwrap().len(), 1);
        assert_eq!(dumped["links"][0]["target"], id(&script, "/u").to_string());
    }

    #[test]
    fn links_says_which_cannot_be_followed() {
        let mut script = Script::new();
        let unseen = "4000000000000001000000ff";
        script
            .run(&format!("mk /a; mk /x; ln a up /; ln a dead x; rm x; ln a away {unseen}"))
            .unwrap();
        let links: Json = script.run("ln a far vop://h:1/w/b; links a").unwrap().parse().unwrap();
        let states =
            links.as_array().unwrap().iter().map(|link| json!([link["state"], link["path"]]));
        let expected =
            json!([["live", "/"], ["destroyed", null], ["unseen", null], ["remote", null]]);
        assert_eq!(Json::from_iter(states), expected);
        assert_eq!(links[3]["target"], "vop://h:1/w/b");
    }

    #[test]
    fn a_refusal_names_the_cause_and_changes_nothing() {
        let mut script = Script::new();
        let before =
            script.run("mk /a; mk /b; mk /x; ln a dead x; rm x; ln a far vop://h/w; dump").unwrap();
        for (verb, cause) in [
            ("ln a n /nowhere", "no such entity: /nowhere"),
            ("ln a n ''", "the path is empty"),
            ("ln a n/m b", "cannot hold '/'"),
            ("ln a n b -1", "whole number"),
            ("ln a n http://h/w", "vop://HOST"),
            ("ln a n vop://me:secret@h/w", "no user"),
            ("ln a n", "usage: ln PATH NAME TARGET"),
            ("relink a n b", "no link \"n\""),
            ("unlink a n", "no link \"n\""),
            ("unlink a far b", "to that target"),
            ("ls a/dead", "was destroyed"),
            ("mk a/dead/x", "no such entity"),
            ("get a/far/ball/position", "another site, vop://h/w,"),
            ("get a/k", "no key"),
            ("mv a/far a/near", "it is a link"),
            ("mv b a/dead", "already exists"),
            ("avatar a/dead", "already exists"),
        ] {
            let error = format!("{:#}", script.run(verb).unwrap_err());
            assert!(error.contains(cause) && !error.contains("secret"), "{verb}: {error}");
            assert_eq!(script.run("dump").unwrap(), before, "{verb}");
        }
    }
}
