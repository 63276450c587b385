//! What a script waits for, and what has happened that it has yet to be told of.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use dive_core::{DVec3, EntityId, Message, MessageId, Transform};

use crate::actor::Refusal;
use crate::values::{self, MAX_TEXT, Word};

const MOST_HANDLERS: usize = 100;
const MOST_TEXT: usize = 4 * MAX_TEXT;
const MOST_QUEUED: usize = 1 << 20;
/// An avatar that has come near is far again at this times the distance, so that one at the edge
/// does not flicker.
const MARGIN: f64 = 1.1;
/// Stands for every method or key.
const ANY: &str = "*";
/// The method of a click.
pub(crate) const SELECT: &str = "select";

/// A message that has come, from another peer or from a script of this one.
pub(crate) struct Mail {
    pub(crate) id: MessageId,
    pub(crate) said: bool,
    pub(crate) message: Message,
}

impl Mail {
    fn size(&self) -> usize {
        let params = self.message.params.iter();
        params.map(|(key, value)| key.len() + values::size(value)).sum()
    }
}

pub(crate) enum Trigger {
    Timer {
        due: Instant,
        period: Option<Duration>,
    },
    Select,
    Message(String),
    Reply(String),
    /// `seen` tells which part of a transform has changed.
    Change {
        id: EntityId,
        key: String,
        seen: Transform,
    },
    /// It fires on coming within the distance or else on going, and knows who is within.
    Distance {
        metres: f64,
        on_coming: bool,
        within: BTreeSet<EntityId>,
    },
}

struct Handler {
    trigger: Trigger,
    script: Rc<str>,
}

#[derive(Clone)]
pub(crate) enum Cause {
    Timer,
    Mail(Rc<Mail>),
    Change(EntityId, String),
    Avatar(EntityId),
}

impl Cause {
    /// What `dive_event` tells.
    pub(crate) fn details(&self) -> Vec<(&'static str, Word)> {
        match self {
            Self::Timer => Vec::new(),
            Self::Mail(mail) => {
                let Message { to, from, method, params, .. } = &mail.message;
                let params = Word::dict(params.iter().map(|(key, value)| (key, value)));
                let (from, to, method) = (Word::of(from), Word::of(to), Word::of(method));
                vec![("from", from), ("to", to), ("method", method), ("params", params)]
            }
            Self::Change(id, key) => vec![("id", Word::of(id)), ("key", Word::of(key))],
            Self::Avatar(id) => vec![("avatar", Word::of(id))],
        }
    }
}

enum Queued {
    /// Its handlers are found when its turn comes, by when the script has registered them.
    Mail(Rc<Mail>),
    For(u64, Cause),
}

impl Queued {
    fn cost(&self) -> usize {
        1_024 + if let Self::Mail(mail) = self { mail.size() } else { 0 }
    }
}

#[derive(Default)]
pub(crate) struct Handlers {
    by_token: BTreeMap<u64, Handler>,
    last_token: u64,
    queue: VecDeque<Queued>,
    queued_bytes: usize,
    /// The timers and changes in the queue, each of which is there once.
    coalesced: BTreeSet<(u64, String)>,
    /// Why something was dropped, until that is reported.
    pub(crate) loss: Option<&'static str>,
}

impl Handlers {
    pub(crate) fn add(&mut self, trigger: Trigger, script: &str) -> Result<u64, Refusal> {
        let text: usize = self.by_token.values().map(|handler| handler.script.len()).sum();
        if self.by_token.len() == MOST_HANDLERS {
            return Err(Refusal::Stop(format!(
                "it set more than {MOST_HANDLERS} timers and handlers"
            )));
        } else if text + script.len() > MOST_TEXT {
            return Err(Refusal::Stop("its timers and handlers took more than 256 KiB".into()));
        }
        self.last_token += 1;
        self.by_token.insert(self.last_token, Handler { trigger, script: script.into() });
        Ok(self.last_token)
    }

    pub(crate) fn cancel(&mut self, token: u64) -> bool {
        self.by_token.remove(&token).is_some()
    }

    /// The entities whose changes it waits for.
    pub(crate) fn watched(&self) -> impl Iterator<Item = EntityId> {
        self.by_token.values().filter_map(|handler| match handler.trigger {
            Trigger::Change { id, .. } => Some(id),
            _ => None,
        })
    }

    pub(crate) fn minds_avatars(&self) -> bool {
        self.by_token.values().any(|handler| matches!(handler.trigger, Trigger::Distance { .. }))
    }

    pub(crate) fn on_mail(&mut self, mail: &Rc<Mail>) {
        match mail.size() {
            ..=MAX_TEXT => _ = self.push(Queued::Mail(mail.clone())),
            _ => self.loss = Some("a message of more than 64 KiB was dropped"),
        }
    }

    /// `property` is `None` for a change of its transform, which is `now`.
    pub(crate) fn on_change(&mut self, entity: EntityId, property: Option<&str>, now: Transform) {
        let mut fired = Vec::new();
        for (&token, handler) in &mut self.by_token {
            if let Trigger::Change { id, key: wanted, seen } = &mut handler.trigger
                && *id == entity
            {
                let before = std::mem::replace(seen, now);
                let keys = [
                    property,
                    (before.pose.position != now.pose.position).then_some("position"),
                    (before.pose.rotation != now.pose.rotation).then_some("rotation"),
                    (before.scale != now.scale).then_some("scale"),
                ];
                let keys = keys.into_iter().flatten().filter(|key| matches(wanted, key));
                fired.extend(keys.map(|key| (token, key)));
            }
        }
        for (token, key) in fired {
            self.push_once(token, key, Cause::Change(entity, key.into()));
        }
    }

    /// Takes where the script's entity is, and where every avatar is.
    pub(crate) fn on_avatars(
        &mut self,
        (me, here): (EntityId, DVec3),
        avatars: &[(EntityId, DVec3)],
    ) {
        let mut fired = Vec::new();
        for (&token, handler) in &mut self.by_token {
            if let Trigger::Distance { metres, on_coming, within } = &mut handler.trigger {
                let reach = |id| *metres * if within.contains(id) { MARGIN } else { 1.0 };
                let near =
                    avatars.iter().filter(|(id, at)| *id != me && at.distance(here) <= reach(id));
                let now = near.map(|&(id, _)| id).collect();
                let before = std::mem::replace(within, now);
                let crossed =
                    if *on_coming { within.difference(&before) } else { before.difference(within) };
                fired.extend(crossed.map(|&id| Queued::For(token, Cause::Avatar(id))));
            }
        }
        fired.into_iter().for_each(|queued| _ = self.push(queued));
    }

    /// The next handler to run, for the script of the entity `me`.
    pub(crate) fn next(&mut self, me: EntityId, now: Instant) -> Option<(Rc<str>, Cause)> {
        self.queue_timers(now);
        loop {
            let queued = self.queue.pop_front()?;
            self.queued_bytes -= queued.cost();
            match queued {
                Queued::Mail(mail) => self.put_takers_first(me, &mail),
                Queued::For(token, cause) => {
                    let key = if let Cause::Change(_, key) = &cause { key } else { "" };
                    self.coalesced.remove(&(token, key.into()));
                    let Some(handler) = self.by_token.get(&token) else { continue };
                    let script = handler.script.clone();
                    if let Trigger::Timer { period: None, .. } = handler.trigger {
                        self.cancel(token);
                    }
                    return Some((script, cause));
                }
            }
        }
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.timers().map(|(due, _)| due).min()
    }

    fn timers(&self) -> impl Iterator<Item = (Instant, u64)> {
        self.by_token.iter().filter_map(|(&token, handler)| match handler.trigger {
            Trigger::Timer { due, .. } => Some((due, token)),
            _ => None,
        })
    }

    fn queue_timers(&mut self, now: Instant) {
        let ripe: BTreeSet<_> = self.timers().filter(|&(due, _)| due <= now).collect();
        for (_, token) in ripe {
            if self.push_once(token, "", Cause::Timer)
                && let Some(Handler {
                    trigger: Trigger::Timer { due, period: Some(period) }, ..
                }) = self.by_token.get_mut(&token)
            {
                // It keeps its beat, and ticks that were missed are skipped.
                let late = (now - *due).as_nanos() % period.as_nanos();
                *due = now + *period - Duration::from_nanos(late as u64);
            }
        }
    }

    fn put_takers_first(&mut self, me: EntityId, mail: &Rc<Mail>) {
        let Message { to, method, answers, .. } = &mail.message;
        for (&token, handler) in self.by_token.iter().rev() {
            let takes = match (&handler.trigger, answers) {
                (Trigger::Select, None) => method == SELECT,
                (Trigger::Message(wanted), None) | (Trigger::Reply(wanted), Some(_)) => {
                    *to == me && matches(wanted, method)
                }
                _ => false,
            };
            if takes {
                let queued = Queued::For(token, Cause::Mail(mail.clone()));
                self.queued_bytes += queued.cost();
                self.queue.push_front(queued);
            }
        }
    }

    /// Returns whether it is in the queue now.
    fn push_once(&mut self, token: u64, key: &str, cause: Cause) -> bool {
        let entry = (token, key.to_owned());
        self.coalesced.contains(&entry)
            || self.push(Queued::For(token, cause)) && self.coalesced.insert(entry)
    }

    /// Timers are few, and must not be crowded out.
    fn push(&mut self, queued: Queued) -> bool {
        let is_timer = matches!(queued, Queued::For(_, Cause::Timer));
        if !is_timer && self.queued_bytes + queued.cost() > MOST_QUEUED {
            self.loss = Some("events come faster than it handles them, and some were dropped");
            return false;
        }
        self.queued_bytes += queued.cost();
        self.queue.push_back(queued);
        true
    }
}

fn matches(wanted: &str, name: &str) -> bool {
    wanted == ANY || wanted == name
}

#[cfg(test)]
mod tests {
    use super::*;

    const ME: EntityId = EntityId::ROOT;

    fn drain(handlers: &mut Handlers, now: Instant) -> Vec<String> {
        std::iter::from_fn(|| handlers.next(ME, now)).map(|(text, _)| text.to_string()).collect()
    }

    #[test]
    fn a_timer_keeps_its_beat_and_skips_what_it_missed() {
        let (mut handlers, start) = (Handlers::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        let period = Some(Duration::from_millis(100));
        handlers.add(Trigger::Timer { due: at(100), period }, "tick").unwrap();
        handlers.add(Trigger::Timer { due: at(50), period: None }, "once").unwrap();
        assert!(drain(&mut handlers, at(49)).is_empty());
        assert_eq!(drain(&mut handlers, at(730)), ["once", "tick"]);
        assert_eq!(handlers.next_timer(), Some(at(800)));
    }

    #[test]
    fn an_avatar_at_the_edge_comes_and_goes_once() {
        let mut handlers = Handlers::default();
        for (on_coming, script) in [(true, "near"), (false, "far")] {
            let within = BTreeSet::new();
            handlers.add(Trigger::Distance { metres: 2.0, on_coming, within }, script).unwrap();
        }
        for x in [3.0, 1.9, 2.1, 1.9, 2.3, 2.1, 1.0] {
            handlers.on_avatars((ME, DVec3::ZERO), &[(EntityId::new(1, 1), DVec3::X * x)]);
        }
        handlers.on_avatars((ME, DVec3::ZERO), &[]);
        assert_eq!(drain(&mut handlers, Instant::now()), ["near", "far", "near", "far"]);
    }

    #[test]
    fn a_flood_of_messages_is_bounded_and_reported() {
        let mut handlers = Handlers::default();
        handlers.add(Trigger::Message(ANY.into()), "take").unwrap();
        let id = MessageId { sender: dive_core::Incarnation(1), nonce: 1 };
        let mail = Rc::new(Mail { id, said: true, message: Message::new(ME, "poke") });
        (0..5_000).for_each(|_| handlers.on_mail(&mail));
        assert!(handlers.loss.is_some());
        assert_eq!(drain(&mut handlers, Instant::now()).len(), 1_024);
    }
}
