//! Changing the key of one of the user's worlds, and noticing that it was changed.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use dive_core::Ticket;
use dive_core::proxy::Admission;

use crate::key_changes::{Change, FILE, Subject};
use crate::{Error, UserKey, private};

/// It is held until a change has been waited out.
const LOCK: &str = "changed-keys.lock";

/// How long after a change the old key may still be in honest use. Changing a key waits this out,
/// and a replica that has taken anything under the old key since is not carried over.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// How stale a running peer's knowledge of the file may be.
pub(crate) const LOOK_EVERY: Duration = Duration::from_millis(100);

impl UserKey {
    /// Gives the world called `name`, of the user key in `directory`, a new key and a new token.
    /// Every earlier ticket is then void, and sites never again admit the subjects in `shut_out`.
    ///
    /// It returns after two seconds, by which time peers that entered by the world's name have
    /// followed, with their stores, and so have the clients of their sites.
    pub fn change_world_key(
        directory: &Path,
        name: &str,
        shut_out: &[Subject],
    ) -> Result<Ticket, Error> {
        let (world, path) = (Ticket::open(name)?.name().into(), directory.join(FILE));
        let mut user = Self::load_from(directory)?;
        let failed = || Error::file("record the change of key in", &path);
        let lock = private::file().create(true).truncate(false).open(directory.join(LOCK));
        let lock = lock.and_then(|file| file.lock().map(|()| file)).map_err(failed())?;
        user.changes = Self::load_from(directory)?.changes;
        let mut salt = [0; 16];
        getrandom::fill(&mut salt).map_err(std::io::Error::from).map_err(failed())?;
        user.changes.push(Change { salt, at: SystemTime::now(), shut_out: shut_out.into(), world });
        let text: String = user.changes.iter().map(Change::to_string).collect();
        private::replace(&path, |file| file.write_all(text.as_bytes())).map_err(failed())?;
        // The change stands even if the user key is read-only.
        let _ = Self::note_changes(directory);
        thread::sleep(GRACE);
        drop(lock);
        user.ticket(name)
    }

    /// The text of a token file that admits all this user's worlds, each by its present token.
    pub fn tokens(&self) -> String {
        let mut worlds = Vec::from_iter(self.changes.iter().map(|change| &change.world));
        worlds.sort_unstable();
        worlds.dedup();
        let only = |name: &String| Admission::only_line_for(&self.ticket(name).ok()?);
        let master = Admission::master_line(self.master_token());
        Vec::from_iter([master].into_iter().chain(worlds.into_iter().filter_map(only))).join("\n")
    }

    pub(crate) fn history(&self, name: &str) -> Result<History, Error> {
        let (mut then, mut history) = (self.clone(), History::of(self.ticket(name)?));
        then.changes.clear();
        for change in self.changes.iter().filter(|change| change.world == name) {
            history.retired.push((then.ticket(name)?, change.at));
            history.shut_out.extend(&change.shut_out);
            then.changes = vec![change.clone()];
        }
        Ok(history)
    }
}

/// All that is known of one world's keys.
pub(crate) struct History {
    pub(crate) ticket: Ticket,
    /// Each earlier one, and when it was replaced.
    retired: Vec<(Ticket, SystemTime)>,
    pub(crate) shut_out: Vec<Subject>,
}

impl History {
    pub(crate) fn of(ticket: Ticket) -> Self {
        Self { ticket, retired: Vec::new(), shut_out: Vec::new() }
    }

    /// How long ago the earlier ticket that passes `test` was replaced.
    pub(crate) fn retired_for(&self, test: impl Fn(&Ticket) -> bool) -> Option<Duration> {
        self.find_retired(test).map(|(_, age)| age)
    }

    /// The same, with that ticket.
    pub(crate) fn find_retired(
        &self,
        test: impl Fn(&Ticket) -> bool,
    ) -> Option<(&Ticket, Duration)> {
        let (ticket, at) = self.retired.iter().find(|(ticket, _)| test(ticket))?;
        Some((ticket, at.elapsed().unwrap_or_default()))
    }
}

/// Looks for changes of the key of one of this user's worlds.
pub(crate) struct KeyWatch {
    directory: PathBuf,
    look_at: Instant,
    /// The file's length when it was last read. Every change makes it longer.
    seen: u64,
}

impl KeyWatch {
    pub(crate) fn new() -> Result<Self, Error> {
        Ok(Self { directory: UserKey::directory()?, look_at: Instant::now(), seen: 0 })
    }

    /// The world's keys, if `current` is no longer the last of them, and since when. A file that is
    /// lost or replaced by an older one takes nobody back.
    pub(crate) fn look(&mut self, current: &Ticket) -> Option<(History, Duration)> {
        let now = Instant::now();
        if now < self.look_at {
            return None;
        }
        self.look_at = now + LOOK_EVERY;
        let len = fs::metadata(self.directory.join(FILE)).ok()?.len();
        let is_under_way = (len != self.seen).then(|| self.is_locked())?;
        let mut user = UserKey::load_from(&self.directory).ok()?;
        self.seen = len;
        // Its time is from before it was written, which on a busy disk can outlast the grace.
        if let Some(change) = user.changes.last_mut().filter(|_| is_under_way) {
            change.at = SystemTime::now();
        }
        let history = user.history(current.name()).ok()?;
        history.retired_for(|ticket| ticket.key() == current.key()).map(|age| (history, age))
    }

    /// A number that changes with the key of any of the user's worlds.
    #[cfg(feature = "sites")]
    pub(crate) fn revision(&self) -> u64 {
        self.seen
    }

    fn is_locked(&self) -> bool {
        let lock = File::open(self.directory.join(LOCK));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_touches_one_world_and_a_damaged_record_brings_no_old_key_back() {
        let home = tempfile::tempdir().unwrap();
        let load = || UserKey::load_from(home.path());
        let [old, other] = ["big room", "attic"].map(|name| load().unwrap().ticket(name).unwrap());
        let mut watch =
            KeyWatch { directory: home.path().into(), look_at: Instant::now(), seen: 0 };
        let change = |n| UserKey::change_world_key(home.path(), "big room", &[Subject([n; 16])]);
        thread::scope(|scope| (1..=2).for_each(|n| _ = scope.spawn(move || change(n).unwrap())));

        let (history, age) = watch.look(&old).unwrap();
        assert!(age >= GRACE);
        assert_eq!(history.ticket, load().unwrap().ticket("big room").unwrap());
        assert_eq!((history.retired.len(), history.shut_out.len()), (2, 2));
        for (retired, _) in &history.retired {
            assert!(retired.key() != history.ticket.key());
            assert_eq!(retired.full_name(), history.ticket.full_name());
            assert!(retired.token() != history.ticket.token());
        }
        assert!(history.retired_for(|ticket| *ticket == old).unwrap() >= GRACE);
        assert_eq!(load().unwrap().ticket("attic").unwrap(), other);

        let text = fs::read_to_string(home.path().join(FILE)).unwrap();
        fs::write(home.path().join(FILE), format!("\u{feff}{}", text.replace('\n', "\r\n")))
            .unwrap();
        assert_eq!(load().unwrap().ticket("big room").unwrap(), history.ticket);
        for damaged in ["", &text[..text.len() - 3], &text[1..]] {
            fs::write(home.path().join(FILE), damaged).unwrap();
            assert!(matches!(load(), Err(Error::CorruptKeyChanges(_))));
        }
        fs::remove_file(home.path().join(FILE)).unwrap();
        assert!(matches!(load(), Err(Error::CorruptKeyChanges(_))));
        fs::write(home.path().join(FILE), text.split_inclusive('\n').next().unwrap()).unwrap();
        watch.look_at = Instant::now();
        assert!(watch.look(&history.ticket).is_none());
    }

    #[test]
    fn a_change_that_was_slow_to_write_counts_from_when_it_is_seen() {
        let home = tempfile::tempdir().unwrap();
        let old = UserKey::load_from(home.path()).unwrap().ticket("lobby").unwrap();
        fs::write(home.path().join(FILE), format!("{} 0 - lobby\n", "01".repeat(16))).unwrap();
        let age = || {
            let mut watch =
                KeyWatch { directory: home.path().into(), look_at: Instant::now(), seen: 0 };
            watch.look(&old).unwrap().1
        };
        let (lock, day) =
            (File::create(home.path().join(LOCK)).unwrap(), Duration::from_secs(86_400));
        assert!(age() > day);
        lock.lock().unwrap();
        assert!(age() < day);
    }
}
