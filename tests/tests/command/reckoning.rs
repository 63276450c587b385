//! `dive play --tolerance`. `DIVE_DATA` names the folder that holds `motion/`.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use dive_core::{
    Address, Channel, Config, Destination, Frame, GroupId, MAX_DATAGRAM, Peer, Pose, Seed, Ticket,
};
use dive_recordings::Recording;

use super::*;

/// A peer that takes one datagram at a time, so that no update hides behind the next.
struct Reader {
    peer: Peer,
    socket: UdpSocket,
    group: SocketAddr,
    /// The only other peer.
    player: Option<SocketAddr>,
    start: Instant,
}

impl Reader {
    fn new(ticket: Ticket) -> Self {
        let group = ticket.channel(GroupId::WORLD).ipv4();
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, Channel::PORT)).unwrap();
        socket.join_multicast_v4(&group, &Ipv4Addr::UNSPECIFIED).unwrap();
        socket.set_multicast_loop_v4(false).unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(2))).unwrap();
        let seed = Seed::from_device(b"reader", 1).unwrap();
        let peer = Peer::new(Config::new(ticket), seed, dive_core::Instant::ZERO).unwrap();
        let group = (group, Channel::PORT).into();
        Self { peer, socket, group, player: None, start: Instant::now() }
    }

    fn now(&self) -> dive_core::Instant {
        dive_core::Instant::ZERO + self.start.elapsed().into()
    }

    fn step(&mut self) {
        assert!(self.start.elapsed() < 2 * PATIENCE, "playing never ended");
        let mut buffer = [0; MAX_DATAGRAM];
        while let Some(sent) = self.peer.transmit(self.now(), &mut buffer) {
            let to = match sent.to {
                Destination::Group(_) => self.group,
                Destination::Peer(_) => self.player.unwrap(),
            };
            self.socket.send_to(&buffer[..sent.len], to).unwrap();
        }
        if let Ok((len, from)) = self.socket.recv_from(&mut buffer) {
            self.player = Some(from);
            self.peer.receive(self.now(), Address([1; 24]), &mut buffer[..len]);
        }
    }
}

#[test]
fn a_camera_takes_an_eighth_of_the_datagrams_and_stays_within_the_tolerance() {
    let data =
        std::env::var_os("DIVE_DATA").expect("set DIVE_DATA to the folder that holds motion/");
    let file =
        Path::new(&data).join("motion/freiburg1_xyz-groundtruth.txt").canonicalize().unwrap();
    let recording = Recording::open(&file).unwrap();
    let samples = Vec::from_iter(recording.frames().map(|frame| {
        let sample = frame.samples().next().unwrap();
        (frame.time, Pose::new(sample.position.unwrap(), sample.rotation.unwrap()))
    }));
    let user = User::new(0);
    let ticket = user.run("invite lobby")[0].parse().unwrap();
    let mut play = user.command(&user.desk, "play lobby --at /camera --tolerance 0.01,1");

    let mut seen = vec![Pose::IDENTITY; samples.len()];
    let (peer, play) = user.server.run(|| {
        let mut reader = Reader::new(ticket);
        while !reader.peer.status().is_settled() {
            reader.step();
        }
        let mut play = Running::new(play.arg(&file));
        let (mut first, mut latest) = (None, None);
        while play.child.try_wait().unwrap().is_none() {
            reader.step();
            let Some(camera) = reader.peer.world().find("/camera") else { continue };
            let Some(written) = camera.pose_time().filter(|&t| latest.replace(t) != Some(t)) else {
                continue;
            };
            // Each update speaks for the samples from its time on, until the next one does.
            let origin = *first.get_or_insert(written);
            for ((time, _), seen) in samples.iter().zip(&mut seen) {
                let time = origin + (*time).into();
                if time >= written {
                    *seen = camera.locate(time, Frame::Parent).unwrap().transform.pose;
                }
            }
        }
        (reader.peer, play)
    });
    play.end().output();

    let (mut metres, mut degrees) = (0.0_f64, 0.0_f64);
    for (&(_, sample), &seen) in samples.iter().zip(&seen) {
        let [turn, seen_turn] = [sample, seen].map(|pose| pose.rotation.as_dquat().normalize());
        metres = metres.max(sample.position.distance(seen.position));
        degrees = degrees.max(turn.angle_between(seen_turn).to_degrees());
    }
    // Every datagram counts here, even those of joining and leaving.
    let factor = samples.len() as f64 / peer.counters().received.datagrams as f64;
    println!("{factor:.2} samples a datagram; out by at most {metres:.5} m and {degrees:.4}°");
    assert!(factor >= 8.0 && metres <= 0.01 && degrees <= 1.0);
    assert_eq!(peer.world().find("/camera").unwrap().pose(), samples.last().unwrap().1);
}

#[test]
fn a_tolerance_predicts_on_the_way_and_ends_on_the_last_pose() {
    let user = User::new(0);
    let mut shell = user.start("shell lobby --json");
    let rows: String = (0..=400).map(|n| format!("{},{n},0,0\n", n * 10)).collect();
    user.save("walk.csv", &format!("time_ms,x,y,z\n{rows}"));
    for speed in ["2", "max"] {
        ask(&mut shell, &format!("mk /{speed}"));
        let play = format!("play lobby walk.csv --at /{speed} --speed {speed} --tolerance 5,1");
        let (play, start) = (user.start(&play), Instant::now());
        while speed == "2" && ask(&mut shell, "where /2")["predicted"] == false {
            assert!(start.elapsed() < PATIENCE, "no pose was predicted");
            thread::sleep(Duration::from_millis(20));
        }
        play.end().output();
        assert_eq!(
            ask(&mut shell, &format!("where /{speed}"))["position"],
            json!([400.0, 0.0, 0.0])
        );
    }
    user.run("occlude lobby /max");
    assert_eq!(ask(&mut shell, "where /max")["valid"], false);
}
