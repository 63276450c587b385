//! Which of a world's scripts this peer runs, and which events go to which.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use dive_core::{Entity, EntityId, Event, Frame, Grab, Received, World};
use dive_std::Host;

use crate::actor::{Commons, Key};
use crate::commands::PEER_SHARE;
use crate::handlers::{Mail, SELECT};
use crate::interpreter::find_tcl;
use crate::pace::Pace;
use crate::script::Script;
use crate::{Error, Notice, NoticeKind, Part};

const AVATAR: &str = "misc:avatar";
/// Of each part, with those that were stopped. For shared ones it is the core's limit on duties.
const MOST_KEPT: usize = 1_024;
const LOOK_EVERY: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// How a peer runs scripts. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Tcl 8.6's shell. The default is `tclsh8.6` or `tclsh`, from the `PATH`.
    pub tclsh: Option<PathBuf>,
    /// The most scripts of each [part](Part) to run at once: 64 by default.
    pub max_scripts: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { tclsh: None, max_scripts: 64 }
    }
}

/// The scripts that one [`Host`] runs. Dropping it ends their processes, but only the host's
/// leaving hands them to other peers.
pub struct Scripts {
    most: usize,
    commons: Commons,
    running: BTreeMap<Key, Script>,
    /// The local scripts that wait for room.
    waiting: BTreeSet<EntityId>,
    avatars: BTreeSet<EntityId>,
    /// The entities whose changes some script waits for.
    watched: HashSet<EntityId>,
    /// What has happened since the last turn.
    news: News,
    look_at: Instant,
    has_begun: bool,
    /// Whether the user has been told that scripts of each part wait for room.
    told_full: [bool; 2],
}

#[derive(Default)]
struct News {
    /// The scripts that may have come, changed or gone.
    edited: Vec<Key>,
    retyped: Vec<EntityId>,
    changes: Vec<Event>,
    mail: Vec<Mail>,
}

impl Scripts {
    /// Finds Tcl, and checks that it works and can be confined.
    pub fn new(Settings { tclsh, max_scripts: most }: Settings) -> Result<Self, Error> {
        let commons = Commons {
            tclsh: find_tcl(tclsh.as_deref())?,
            launches: Pace::new(Duration::from_millis(500)),
            groups: Default::default(),
            said: Vec::new(),
            has_new_handlers: false,
            notices: Default::default(),
        };
        let (running, waiting, avatars, watched, news, has_begun, told_full) = Default::default();
        let look_at = Instant::now();
        Ok(Self {
            most,
            commons,
            running,
            waiting,
            avatars,
            watched,
            news,
            look_at,
            has_begun,
            told_full,
        })
    }

    /// Takes each of the host's events.
    pub fn on_event(&mut self, event: &Event) {
        let (id, news) = (event.id(), &mut self.news);
        match event {
            Event::Added(_) | Event::Removed(_) | Event::Hidden(_) => {
                news.edited.extend(Part::BOTH.map(|part| (id, part)));
                news.retyped.push(id);
            }
            Event::Typed(_) => news.retyped.push(id),
            Event::Property(_, key) => {
                let part = Part::BOTH.into_iter().find(|part| part.key() == &**key);
                news.edited.extend(part.map(|part| (id, part)));
            }
            _ => {}
        }
        if matches!(event, Event::Posed(_) | Event::Property(..)) && self.watched.contains(&id) {
            news.changes.push(event.clone());
        }
    }

    /// Takes each of the host's messages.
    pub fn on_message(&mut self, Received { id, said, message, .. }: Received) {
        self.news.mail.push(Mail { id, said, message });
    }

    /// Lets every script take a step, and returns how long the host may then poll. A script that
    /// needs a turn sooner wakes it. The first turn makes the host listen to what is said.
    pub fn turn(&mut self, host: &mut Host) -> Duration {
        if !std::mem::replace(&mut self.has_begun, true) {
            host.messenger().set_listening(true);
            host.world().root().subtree().for_each(|e| self.on_event(&Event::Added(e.id())));
        }
        let News { edited, retyped, changes, mail } = take(&mut self.news);
        edited.into_iter().for_each(|key| self.on_edit(host, key));
        self.choose(host);
        retyped.into_iter().for_each(|id| self.on_retyped(host.world(), id));
        changes.iter().for_each(|event| self.on_change(host.world(), event));
        mail.into_iter().for_each(|mail| self.deliver(host.world(), None, mail));

        let (revision, mut wait) = (host.world().revision(), self.look_for_avatars(host));
        for script in self.running.values_mut() {
            wait = wait.min(script.step(host, &mut self.commons));
        }
        for (speaker, mail) in take(&mut self.commons.said) {
            self.deliver(host.world(), Some(speaker), mail);
            wait = Duration::ZERO;
        }
        if take(&mut self.commons.has_new_handlers) {
            self.watched = self.running.values().flat_map(|s| s.actor.handlers.watched()).collect();
        }
        // A peer's own writes do not end its poll, and other scripts may be waiting for them.
        if host.world().revision() == revision { wait } else { Duration::ZERO }
    }

    /// The next thing to tell the user. Only the last few thousand are kept.
    pub fn next_notice(&mut self) -> Option<Notice> {
        self.commons.notices.pop_front()
    }

    fn on_edit(&mut self, host: &mut Host, key @ (id, part): Key) {
        let property = host.world().entity(id).and_then(|entity| entity.property(part.key()));
        let Some(property) = property else {
            self.end(host, key);
            match part {
                Part::Shared => host.edit().resign(id),
                Part::Local => self.waiting.remove(&id),
            };
            return;
        };
        if part == Part::Shared
            && let Err(error) = host.edit().volunteer(id)
        {
            self.commons.tell(host.world(), key, NoticeKind::Trouble, &error.to_string());
        }
        let is_full = self.count(part) >= self.most;
        match self.running.get_mut(&key) {
            Some(script) if !(script.is_stopped() && is_full) => {
                return script.edit(host, &mut self.commons, property);
            }
            // It has given up its place, and has to wait for another.
            Some(_) => self.end(host, key),
            None => {}
        }
        self.waiting.extend((part == Part::Local).then_some(id));
    }

    /// Ends the scripts whose duty has gone elsewhere, and starts those that there is room for.
    fn choose(&mut self, host: &mut Host) {
        let is_lost = |&(id, part): &Key| match host.world().entity(id) {
            Some(entity) => part == Part::Shared && entity.duty() != Grab::Mine,
            None => true,
        };
        let lost: Vec<_> = self.running.keys().copied().filter(is_lost).collect();
        lost.into_iter().for_each(|key| self.end(host, key));

        let won = host.world().duties().map(|entity| (entity.id(), Part::Shared));
        let won: Vec<_> = won.filter(|key| !self.running.contains_key(key)).collect();
        for key in won {
            if self.count(Part::Shared) < self.most {
                self.start(host.world(), key);
            } else {
                // Another peer may have room.
                host.edit().resign(key.0);
                let _ = host.edit().volunteer(key.0);
            }
        }
        while self.count(Part::Local) < self.most
            && self.running.keys().filter(|key| key.1 == Part::Local).count() < MOST_KEPT
            && let Some(id) = self.waiting.pop_first()
        {
            self.start(host.world(), (id, Part::Local));
        }
        // The duty of a stopped script is kept, or the next peer would only run it to the same end.
        let stopped =
            self.running.iter().filter(|(key, s)| key.1 == Part::Shared && s.is_stopped());
        host.edit().set_duty_limit(self.most.saturating_add(stopped.count()));
    }

    fn start(&mut self, world: &World, key @ (id, part): Key) {
        let Some(property) = world.entity(id).and_then(|entity| entity.property(part.key())) else {
            return;
        };
        self.running.insert(key, Script::new(key, property));
        if self.count(part) == self.most
            && !std::mem::replace(&mut self.told_full[part as usize], true)
        {
            let text = format!("this peer now runs its most, {}, so any others wait", self.most);
            self.commons.tell(world, key, NoticeKind::Trouble, &text);
        }
    }

    fn end(&mut self, host: &mut Host, key: Key) {
        if let Some(mut script) = self.running.remove(&key) {
            script.end(host, &mut self.commons);
        }
    }

    /// How many scripts of a part have a process, or are about to.
    fn count(&self, part: Part) -> usize {
        self.running.iter().filter(|(key, script)| key.1 == part && !script.is_stopped()).count()
    }

    fn on_retyped(&mut self, world: &World, id: EntityId) {
        match world.entity(id).is_some_and(|entity| entity.is_a(AVATAR)) {
            true => self.avatars.insert(id),
            false => self.avatars.remove(&id),
        };
    }

    fn on_change(&mut self, world: &World, event: &Event) {
        let Some(entity) = world.entity(event.id()) else { return };
        let key = if let Event::Property(_, key) = event { Some(&**key) } else { None };
        let transform = entity.linked_transform();
        for script in self.running.values_mut() {
            script.actor.handlers.on_change(entity.id(), key, transform);
        }
    }

    /// A click on a part of something is a click on the whole. But what is sent comes to one peer,
    /// which may not run the whole's script.
    fn deliver(&mut self, world: &World, speaker: Option<Key>, mail: Mail) {
        let reach = if mail.said && mail.message.method == SELECT { usize::MAX } else { 1 };
        let lineage = world.entity(mail.message.to).into_iter().flat_map(Entity::lineage);
        let (parts, mail) =
            (if mail.said { &Part::BOTH[..] } else { &[Part::Shared] }, Rc::new(mail));
        for key in lineage.take(reach).flat_map(|e| parts.iter().map(move |&part| (e.id(), part))) {
            if let Some(script) = self.running.get_mut(&key)
                && !script.is_stopped()
                && speaker != Some(key)
            {
                script.actor.handlers.on_mail(&mail);
            }
        }
    }

    /// Returns how soon to look again.
    fn look_for_avatars(&mut self, host: &mut Host) -> Duration {
        // A `near` and a `far` that are registered together have to see the same avatars.
        let actors = self.running.values_mut().map(|s| &mut s.actor).filter(|a| a.has_begun);
        let (mut minding, now) =
            (actors.filter(|a| a.handlers.minds_avatars()).peekable(), Instant::now());
        let Some(time) = host.world_time().filter(|_| minding.peek().is_some()) else {
            return LONGEST_WAIT;
        };
        if self.look_at <= now {
            self.look_at = now + LOOK_EVERY;
            let place = |id| {
                Some((
                    id,
                    host.world().entity(id)?.locate(time, Frame::World)?.transform.pose.position,
                ))
            };
            let avatars: Vec<_> = self.avatars.iter().copied().filter_map(place).collect();
            for actor in minding.filter(|actor| actor.pace.wait(now) < LOOK_EVERY) {
                let (Some((_, here)), began) = (place(actor.key.0), Instant::now()) else {
                    continue;
                };
                actor.handlers.on_avatars((actor.key.0, here), &avatars);
                actor.pace.spend(now, began.elapsed() * PEER_SHARE);
            }
        }
        self.look_at - now
    }
}
