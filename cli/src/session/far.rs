//! Verbs whose path leads to another site.

use anyhow::{Context, Result, bail, ensure};
use dive_core::Url;
use dive_std::site_name;

use super::Session;
use crate::verbs::{Cursor, Syntax, Verb};
use crate::{identity, signals};

/// The verbs that can be done at the far end of a link: each has one path, and needs no peer to stay.
const FAR_VERBS: [&str; 19] = [
    "mk", "set", "get", "unset", "rm", "ls", "links", "parents", "types", "untype", "nearest",
    "check", "occlude", "where", "holder", "guardian", "send", "say", "ask",
];

/// If a verb's path leads to another site: a visit there, and the operands to use in that world.
pub(super) fn visit(
    session: &mut Session,
    (syntax, operands): (&Syntax, &[String]),
    cursor: &Cursor,
) -> Result<Option<(Session, Vec<String>)>> {
    let Some(whole) = operands.first().filter(|_| FAR_VERBS.contains(&syntax.name)) else {
        return Ok(None);
    };
    // Removing a link must not destroy what it leads to.
    let (path, last) = match (syntax.name, whole.trim_end_matches('/').rsplit_once('/')) {
        ("rm", Some((path, last))) => (path, last),
        ("rm", None) => return Ok(None),
        _ => (&**whole, ""),
    };
    let visited = session.host.visit_while(cursor.id(), path, || !signals::should_stop());
    let (host, there) = match visited {
        Ok(None) => return Ok(None),
        Ok(Some(far)) => far,
        Err(_) if signals::should_stop() => bail!("interrupted"),
        Err(error) => return Err(error).with_context(|| format!("cannot follow {whole}")),
    };
    // A link may lead back to the same site, and to another of its entities.
    let is_direct = |url: Url<'_>| url.path().trim_matches('/') == there.trim_matches('/');
    let is_direct = Url::parse(path).is_ok_and(is_direct);
    let mut operands = operands.to_vec();
    operands[0] =
        if last.is_empty() { there } else { format!("{}/{last}", there.trim_end_matches('/')) };
    let frame = matches!(Verb::new(syntax, &operands)?, Verb::Where { frame, .. } if frame != "/");
    ensure!(!frame, "{whole} is at another site, so it has no pose in a frame of this world");
    // Any member can write a link, and a signature holds in every world of the same name.
    let ticket = host.peer().ticket();
    let is_chosen = is_direct
        && Url::parse(path).is_ok_and(|url| url.world() == ticket.name())
        && site_name(path).is_ok_and(|site| ticket.site() == Some(&site));
    let mut far = Session::new(host);
    (far.assurance, far.is_anonymous) = (session.assurance, !is_chosen);
    if is_chosen {
        identity::assume_any(&mut far.host);
    }
    Ok(Some((far, operands)))
}
