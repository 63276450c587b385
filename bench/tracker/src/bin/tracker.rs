//! A whole tracker: one entity with a pose at 0.1 mm, a property that it publishes and one that it
//! follows. The ticket, the entropy, the time, the samples and the datagrams come down the line.

#![no_std]
#![no_main]

use core::hint::black_box;

use bench_tracker as rig;
use dive_core::{
    Address, Destination, Precision, Quat, Scalar, Seed, TRACKER_DATAGRAM, Tracker, Transmit, Vec3,
};

type Head = Tracker<'static, 1, 2>;
type Buffer = [u8; TRACKER_DATAGRAM];

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut TRACKER: Head = Head::new();
    static mut BUFFER: Buffer = [0; _];
    rig::start();
    join(TRACKER, BUFFER).and_then(|()| run(TRACKER, BUFFER));
    panic!()
}

#[inline(never)]
fn join(tracker: &mut Head, buffer: &mut Buffer) -> Option<()> {
    let seed = Seed::from_entropy(*rig::receive(buffer).first_chunk()?).ok()?;
    let ticket = rig::receive_text(buffer).parse();
    tracker.join(ticket.as_ref().ok()?, seed, rig::receive_word()).ok()
}

#[inline(never)]
fn run(tracker: &mut Head, buffer: &mut Buffer) -> Option<()> {
    tracker.set_precision(black_box(Precision::TRACKER));
    let head = tracker.entity(black_box("/trackers/head")).ok()?;
    let battery = tracker.property(head, black_box("battery")).ok()?;
    let led = tracker.follow(head, black_box("led")).ok()?;
    let mut charge = 0;
    loop {
        let now = rig::receive_word();
        while let datagram @ [_, ..] = rig::receive(buffer) {
            tracker.receive(now, black_box(Address::default()), datagram);
        }
        if core::mem::replace(&mut charge, rig::receive_word()) != charge {
            tracker.set(now, battery, Scalar::Int(charge.into())).ok()?;
        }
        let number = || f32::from_bits(rig::receive_word());
        let position = Vec3::new(number(), number(), number());
        let rotation = Quat::from_xyzw(number(), number(), number(), number());

        let (began, mut spent) = (rig::instructions(), None);
        tracker.set_pose_f32(now, head, position, rotation).ok()?;
        while let Some(Transmit { to, len }) = tracker.transmit(now, buffer) {
            spent.get_or_insert_with(|| rig::instructions().wrapping_sub(began));
            rig::send(buffer.get(..len)?);
            match to {
                Destination::Group(group) => rig::send(&tracker.channel(group)?.ipv4().octets()),
                Destination::Peer(address) => rig::send(&address.0),
            }
        }
        rig::send(&[]);
        rig::send_word(tracker.holds(led, Scalar::Bool(true)).into());
        rig::send_word(tracker.wait());
        rig::send_word(spent.unwrap_or(0));
        rig::send_word(rig::deepest_stack());
    }
}
