//! A store's pages, damaged. Whatever loads must be one tree, and must save and load again.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use arbitrary::Arbitrary;
use dive_core::{
    DVec3, Duration, Entity, EntityId, Error, Instant, MAX_DATAGRAM, Peer, RestoreError, Restorer,
    Url, Value,
};

use crate::loner::{assert_finite, config, key, seed};
use crate::sample::Splice;
use crate::script::until_the_end;

type Pages = BTreeMap<Vec<u8>, Vec<u8>>;

const BUDGET: usize = 1 << 20;

/// What happens to a small store.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    #[arbitrary(with = until_the_end)]
    harms: Vec<(u8, Harm)>,
}

#[derive(Arbitrary, Debug)]
enum Harm {
    Page(Splice),
    Key(Splice),
    /// It is also under this other key.
    Copy(Splice),
}

impl Damage {
    /// Panics if a peer that has accepted the pages breaks a promise.
    pub fn run(&self) {
        static SOUND: LazyLock<Pages> = LazyLock::new(|| sample().expect("plain edits"));
        let mut pages = Vec::from_iter(SOUND.clone());
        for &(which, ref harm) in self.harms.iter().take(16) {
            let which = usize::from(which) % pages.len();
            match *harm {
                Harm::Page(splice) => splice.apply(&mut pages[which].1),
                Harm::Key(splice) => splice.apply(&mut pages[which].0),
                Harm::Copy(splice) => {
                    pages.push(pages[which].clone());
                    splice.apply(&mut pages[which].0);
                }
            }
        }
        let mut pages = Pages::from_iter(pages);
        let Ok(mut peer) = load(&pages, 2) else { return assert!(!self.harms.is_empty()) };
        let (world, damaged) = (peer.world(), pages.clone());
        assert!(peer.memory() <= BUDGET);
        assert_eq!(world.root().subtree().take(1 << 16).count(), world.entities().count() + 1);
        assert_finite(world, peer.world_time().unwrap_or_default());
        let now = settle(&mut peer, Instant::ZERO, &mut pages);
        let ids = Vec::from_iter(peer.world().entities().map(Entity::id).take(32));
        ids.iter().for_each(|&id| _ = peer.edit(now).set_property(id, "later", &true.into()));
        settle(&mut peer, now, &mut pages);
        let again = match load(&pages, 3) {
            // A false signature goes unchecked for as long as a copy in another page beats it.
            Err((key, RestoreError::Forged)) if damaged.get(key) == pages.get(key) => {
                return assert!(!self.harms.is_empty());
            }
            outcome => outcome.expect("what a peer has saved loads"),
        };
        // Finding damage is the store's job. Records in the wrong page may be lost with that page.
        for id in ids.into_iter().filter(|_| self.harms.is_empty()) {
            let later = |peer: &Peer| peer.world().entity(id)?.property("later");
            assert_eq!(later(&again), later(&peer), "a write to {id} was not saved");
        }
    }
}

/// Fails with the key of the page that was refused.
fn load(pages: &Pages, boot: u64) -> Result<Peer, (&Vec<u8>, RestoreError)> {
    let mut config = config();
    (config.memory_budget, config.all_groups) = (BUDGET, true);
    config.patience = Duration::from_millis(100);
    let restorer = Restorer::new(config, seed(boot)).expect("the settings are in range");
    let restorer = pages.iter().try_fold(restorer, |restorer, (key, page)| {
        restorer.restore(key, page).map_err(|error| (key, error))
    })?;
    Ok(restorer.start(Instant::ZERO, Duration::ZERO))
}

/// Runs a peer until it has joined and saved, and returns the time then.
fn settle(peer: &mut Peer, mut now: Instant, pages: &mut Pages) -> Instant {
    for _ in 0..6 {
        now += Duration::from_millis(500);
        let sent = std::iter::from_fn(|| peer.transmit(now, &mut [0; MAX_DATAGRAM]));
        assert!(sent.take(20_000).count() < 20_000, "the peer never stops transmitting");
        while let Some(batch) = peer.next_batch(now) {
            pages.extend(batch.pages);
            pages.retain(|_, page| !page.is_empty());
            peer.batch_written();
        }
    }
    now
}

/// A little of everything that is stored.
fn sample() -> Result<Pages, Error> {
    let mut pages = Pages::new();
    let mut peer = load(&pages, 1).expect("no pages");
    peer.set_identity(key());
    let now = settle(&mut peer, Instant::ZERO, &mut pages);
    let mut editor = peer.edit(now);
    let (room, dead) = (editor.ensure_path("/room")?, editor.ensure_path("/dead")?);
    editor.set_group(room, "room", None)?;
    let (lamp, guarded) =
        (editor.ensure(room, "lamp")?, editor.create_guarded(EntityId::ROOT, "g")?);
    editor.add_type(lamp, "my:lamp")?;
    editor.set_position(lamp, DVec3::ONE)?;
    editor.set_scale(room, [2.0; 3].into())?;
    editor.set_property(lamp, "k", &Value::List(vec![1.5.into(), "text".into()]))?;
    editor.set_property(guarded, "k", &Value::reference(lamp))?;
    editor.set_link(lamp, "up", room)?;
    editor.set_link(room, "far", Url::parse("vop://a/b").expect("a URL"))?;
    editor.destroy(dead)?;
    settle(&mut peer, now, &mut pages);
    assert!(pages.len() >= 3, "the clock and two groups");
    Ok(pages)
}
