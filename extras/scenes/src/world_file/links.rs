//! What a world file says of an entity's links.

use dive_core::{DraftLink, DraftTarget, Url, Value, check_name};

use super::outline::Outline;
use crate::error::{Error, OrInvalid, Result, require};
use crate::reading::Reading;

pub(super) const LINKS: &str = "links";

/// Adds a list of links to a draft. Every entity of the file must have its place and its id by now.
pub(super) fn add_all(
    reading: &mut Reading,
    outline: &Outline,
    at: usize,
    links: &Value,
) -> Result<()> {
    let form = "it is a list, and each link has a target, and may have a name and an id";
    let Value::List(links) = links else { return Err(Error::invalid(form)) };
    for link in links {
        let Value::Map(link) = link else { return Err(Error::invalid(form)) };
        let (mut id, mut name, mut target) = (None, "", None);
        for (key, value) in link {
            match (&*key.to_lowercase(), value) {
                ("id", Value::Text(text)) => id = Some(text.parse().map_err(Error::invalid)?),
                ("name", Value::Text(text)) => name = text,
                ("target", Value::Text(text)) => target = Some(text),
                _ => return Err(Error::invalid(format_args!("{form}, all text")).within(key)),
            }
        }
        add(reading, outline, at, name, target.or_invalid(form)?)?.id = id;
    }
    Ok(())
}

/// Adds one link, whose target is a URL, an id, or a path within the file.
pub(super) fn add<'r>(
    reading: &'r mut Reading,
    outline: &Outline,
    at: usize,
    name: &str,
    target: &str,
) -> Result<&'r mut DraftLink> {
    if !name.is_empty() {
        check_name(name).map_err(Error::invalid)?;
    }
    require!(!target.is_empty(), "a link's target is empty");
    reading.admit((name.len() + target.len()) as u64)?;
    let target = if target.contains("://") {
        DraftTarget::Url(Url::parse(target).map_err(Error::invalid)?.to_string())
    } else if let Ok(id) = target.parse() {
        DraftTarget::Entity(id)
    } else {
        let found = outline.find(reading, at, target);
        DraftTarget::Entity(
            reading.id_of(found.or_invalid(format_args!("this file has no entity {target}"))?),
        )
    };
    let links = &mut reading.drafts[at].links;
    links.push(DraftLink { id: None, name: name.into(), target });
    Ok(links.last_mut().expect("just added"))
}
