//! Frames, from a peer that is alone and whose writes stand for those of others.

use alloc::vec::Vec;

use dive_core::{
    Config, DVec3, Duration, EntityId, Instant, MAX_DATAGRAM, Peer, Seed, Ticket, Tolerance,
};

use crate::mirror::{Frame, Mirror};

const FRAME: Duration = Duration::from_millis(10);

struct Bench {
    peer: Peer,
    mirror: Mirror,
    now: Instant,
}

impl Bench {
    /// With an entity that has been shown.
    fn new() -> (Self, EntityId) {
        let (config, now) = (Config::new(Ticket::open("lab").unwrap()), Instant::ZERO);
        let mut peer = Peer::new(config, Seed::from_device(b"page", 1).unwrap(), now).unwrap();
        let ball = peer.edit(now).ensure_path("/ball").unwrap();
        let mut bench = Self { peer, mirror: Mirror::new(1), now };
        for _ in 0..200 {
            while bench.peer.transmit(bench.now, &mut [0; MAX_DATAGRAM]).is_some() {}
            bench.frame();
        }
        assert!(bench.peer.world_time().is_some());
        (bench, ball)
    }

    /// The peer's timers do not run, so it never brings a motion to rest, like a dead writer.
    fn frame(&mut self) -> &Frame {
        self.now += FRAME;
        self.mirror.advance(&mut self.peer, self.now)
    }

    fn put(&mut self, id: EntityId, x: f64) {
        self.peer.edit(self.now).set_position(id, DVec3::X * x).unwrap();
    }

    /// Moves it at 1 m/s with a write every so many frames, and gives what each frame showed.
    fn glide(&mut self, id: EntityId, every: usize, frames: usize) -> Vec<f64> {
        let shown = (0..frames).map(|frame| {
            if frame % every == 0 {
                self.put(id, frame as f64 / 100.0);
            }
            self.frame().transforms.first().map_or(f64::NAN, |transform| transform[0])
        });
        shown.collect()
    }
}

#[test]
fn a_stream_at_any_rate_is_shown_without_steps_and_ends_where_it_was_written() {
    for every in [1, 5, 40] {
        let (mut bench, ball) = Bench::new();
        let shown = bench.glide(ball, every, 400);
        for pair in shown[240..].windows(2) {
            assert!((pair[1] - pair[0] - 0.01).abs() < 0.003, "every {every}: {pair:?}");
        }
        let last = (0..100).filter_map(|_| bench.frame().transforms.first().copied()).last();
        assert_eq!(last.unwrap()[0], bench.peer.world().entity(ball).unwrap().position().x);
        assert!(bench.frame().handles.is_empty());
    }
}

#[test]
fn motion_is_carried_on_and_goes_stale_when_its_writer_falls_silent() {
    let (mut bench, ball) = Bench::new();
    bench.peer.edit(bench.now).set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
    let shown = bench.glide(ball, 1, 100);
    assert!((shown[99] - 1.0).abs() < 0.02, "{}", shown[99]);
    let stale = Vec::from_iter((0..400).filter_map(|_| bench.frame().stale.first().copied()));
    let (last, before) = stale.split_last().unwrap();
    assert!(*last == 1 && before.len() > 100 && !before.contains(&1), "{stale:?}");
}

#[test]
fn a_stream_that_stops_goes_stale_only_for_a_bare_entity_that_nobody_holds() {
    for (is_shape, is_held) in [(false, false), (true, false), (false, true)] {
        let (mut bench, ball) = Bench::new();
        let mut editor = bench.peer.edit(bench.now);
        if is_shape {
            editor.add_type(ball, "a3dl:object3D.box").unwrap();
        } else if is_held {
            editor.own(ball).unwrap();
        }
        bench.glide(ball, 2, 100);
        let stale_at = (0..400).find(|_| bench.frame().stale == [1]);
        assert_eq!(stale_at.map(|frame| frame / 100), (!is_shape && !is_held).then_some(2));
        bench.put(ball, 0.0);
        assert_eq!(bench.frame().stale, [0]);
    }
}

#[test]
fn motion_that_is_newer_than_the_frame_is_followed() {
    let (mut bench, ball) = Bench::new();
    bench.peer.edit(bench.now).set_tolerance(ball, Tolerance::new(0.01, 1.0)).unwrap();
    for frame in 0..100 {
        // Each write comes at the very time of its frame.
        bench
            .peer
            .edit(bench.now + FRAME)
            .set_position(ball, DVec3::X * f64::from(frame) / 100.0)
            .unwrap();
        bench.frame();
    }
    assert!((bench.frame().transforms[0][0] - 1.0).abs() < 0.02);
}

#[test]
fn an_occluded_pose_is_stale_until_the_next() {
    let (mut bench, ball) = Bench::new();
    bench.peer.edit(bench.now).occlude(ball).unwrap();
    assert_eq!(bench.frame().stale, [1]);
    bench.put(ball, 1.0);
    assert_eq!(bench.frame().stale, [0]);
}

#[test]
fn what_the_page_itself_moves_does_not_lag() {
    let (mut bench, ball) = Bench::new();
    bench.put(ball, 3.0);
    bench.mirror.posed_here.insert(ball);
    assert_eq!(bench.frame().transforms[0][0], 3.0);
}

#[test]
fn a_handle_is_used_again_only_in_a_later_frame() {
    let (mut bench, ball) = Bench::new();
    bench.put(ball, 3.0);
    bench.frame();
    let mut editor = bench.peer.edit(bench.now);
    editor.destroy(ball).unwrap();
    editor.ensure_path("/second").unwrap();
    let changes = |frame: &Frame| Vec::from_iter(frame.changes.iter().map(|c| (c.kind, c.entity)));
    let frame = bench.frame();
    assert_eq!(
        (changes(frame), &frame.handles[..]),
        ([("removed", 1), ("added", 2)].into(), &[2][..])
    );
    bench.peer.edit(bench.now).ensure_path("/third").unwrap();
    let frame = bench.frame();
    assert_eq!((changes(frame), frame.transforms[0][0]), ([("added", 1)].into(), 0.0));
}

#[test]
fn a_scale_is_shown_for_its_own_entity_in_whatever_order_they_move() {
    let (mut bench, ball) = Bench::new();
    let mut editor = bench.peer.edit(bench.now);
    let [large, plain] = ["/large", "/plain"].map(|path| editor.ensure_path(path).unwrap());
    editor.set_scale(large, dive_core::Vec3::splat(2.0)).unwrap();
    editor.add_type(plain, "a3dl:object3D.box").unwrap();
    bench.frame();
    let orders = [[ball, large, plain], [ball, large, plain], [plain, large, ball]];
    for (round, order) in orders.into_iter().enumerate() {
        let x = |id| (3 * round + order.iter().position(|&other| other == id).unwrap()) as f64;
        order.into_iter().for_each(|id| bench.put(id, x(id)));
        let mut shown = alloc::collections::BTreeMap::new();
        for _ in 0..100 {
            let frame = bench.frame();
            shown.extend(frame.handles.iter().copied().zip(frame.transforms.iter().copied()));
        }
        for (id, scale) in [(ball, 1.0), (large, 2.0), (plain, 1.0)] {
            let transform = shown[&bench.mirror.handles.of(id).unwrap()];
            assert_eq!((transform[0], transform[7]), (x(id), scale));
        }
    }
}
