//! Two boards feed a C program on another host, with a tenth of the datagrams lost each way.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use dive_tests::lab::{Machine, Tap};

use super::*;

const PATHS: [&str; 2] = ["/trackers/left", "/trackers/right"];
const SECOND: Duration = Duration::from_secs(1);
const RESETS: usize = 20;
/// When the firmware's counter wraps, in seconds after a reset.
const WRAP: f64 = 3.0;

struct Rig {
    boards: [Board; 2],
    taps: [Tap; 2],
    follower: Follower,
    host: Machine,
}

impl Rig {
    fn check_wrap(&mut self) {
        for path in PATHS {
            self.follower.await_pose(path, |x| x > WRAP + 2.0);
            for pair in self.follower.poses(path).windows(2) {
                assert!(pair[0].x <= pair[1].x && pair[1].at - pair[0].at < SECOND, "{pair:?}");
            }
        }
    }

    /// Returns how long it took until both boards' new poses came.
    fn reset(&mut self) -> Duration {
        // After this, any pose from under a second since a reset is from the next one.
        PATHS.iter().for_each(|path| _ = self.follower.await_pose(path, |x| x > 1.0));
        let began = Instant::now();
        self.boards.iter().for_each(Board::reset);
        self.time_to_flow(began, |x| x < 1.0)
    }

    fn swap_addresses(&mut self) -> Duration {
        let [left, right] = self.boards.each_ref().map(|board| board.settings.path("address"));
        let [one, other] = [&left, &right].map(|file| fs::read(file).unwrap());
        fs::write(left, other).and_then(|()| fs::write(right, one)).unwrap();
        self.reset()
    }

    /// The follower is the only peer, so the world ends with it and the next founds another.
    fn restart_follower(self) -> (Self, Duration) {
        assert_eq!(self.follower.entities(), PATHS.len());
        drop(self.follower);
        let mut rig = Self { follower: Follower::start(&self.host), ..self };
        let time = rig.time_to_flow(Instant::now(), |_| true);
        (rig, time)
    }

    fn time_to_flow(&mut self, began: Instant, is_new: impl Fn(f64) -> bool) -> Duration {
        let [left, right] = PATHS.map(|path| self.follower.await_pose(path, &is_new).at);
        left.max(right) - began
    }

    /// A datagram's key follows from its sender, and its nonce from its number.
    fn check_nonces(&self, boots: usize) {
        let sent = [0, 1].map(|index| self.boards[index].sent(&self.taps[index])).concat();
        assert!(sent.iter().all(|header| header.key_id != 0), "a datagram was not sealed");
        let nonces: HashSet<_> = sent.iter().map(|sent| (sent.sender, sent.sequence)).collect();
        let senders: HashSet<_> = sent.iter().map(|header| header.sender).collect();
        println!("{} datagrams from {} senders", sent.len(), senders.len());
        assert_eq!((nonces.len(), senders.len()), (sent.len(), 2 * boots));
    }
}

/// Of 1,000 samples a second, 900 survive the loss. An emulator that is kept from running skips
/// some, so a busy machine gets further tries.
fn check_rate(host: &Machine) {
    let rate = |_| {
        let mut follower = Follower::start(host);
        for path in PATHS {
            let first = follower.await_pose(path, |_| true);
            follower.await_pose(path, |x| x > first.x + 3.0);
        }
        follower.rate()
    };
    let mut rates = (0..10).map(rate).inspect(|rate| println!("{rate:.0} poses a second"));
    assert!(rates.any(|rate| (870.0..930.0).contains(&rate)));
}

#[track_caller]
fn check_times(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let (median, longest) = (times[times.len() / 2], times[times.len() - 1]);
    println!("poses after {what}: median {median:.0?}, longest {longest:.0?}");
    assert!(longest < SECOND, "{times:?}");
}

#[test]
fn poses_outlast_resets_restarts_swapped_addresses_and_the_wrap() {
    let _turn = my_turn();
    let (image, lab) = (Image::firmware(), Lab::with_loss(10));
    let (host, taps) = (lab.machine(), [lab.tap(), lab.tap()]);
    let follower = Follower::start(&host);
    let boards = [0, 1].map(|index| Board::on_ethernet(&image, &taps[index], PATHS[index]));
    let mut rig = Rig { boards, taps, follower, host };

    rig.check_wrap();
    check_times("a reset", (0..RESETS).map(|_| rig.reset()).collect());
    let swaps = vec![rig.swap_addresses(), rig.swap_addresses(), rig.swap_addresses()];
    let boots = 1 + RESETS + swaps.len();
    check_times("a swap of addresses", swaps);
    let mut restarts = vec![Duration::ZERO; 3];
    for time in &mut restarts {
        (rig, *time) = rig.restart_follower();
    }
    check_times("a restart of the peer", restarts);

    check_world(&lab, &[(PATHS[0], &rig.boards[0]), (PATHS[1], &rig.boards[1])]);
    rig.check_nonces(boots);
    drop(rig.follower);
    check_rate(&rig.host);
}
