//! The start-up code and the rig with no tracker. Their flash is left out of the tracker's.

#![no_std]
#![no_main]

use bench_tracker as rig;

#[cortex_m_rt::entry]
fn main() -> ! {
    rig::start();
    loop {
        rig::send(rig::receive(&mut [0; 4]));
        rig::send_word(rig::instructions());
        rig::send_word(rig::deepest_stack());
    }
}
