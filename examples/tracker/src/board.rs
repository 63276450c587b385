//! The board's clocks and its LED, and how it stops.

use core::ffi::CStr;
use core::panic::PanicInfo;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use cortex_m::peripheral::syst::SystClkSource;
use semihosting::sys::arm_compat::sys_write0;

core::arch::global_asm!(include_str!("memory.s"));

pub const TICKS_PER_SECOND: u32 = 25_000_000;
/// The counter first wraps this soon after a reset, so that a mistake about that shows at once.
const FIRST_WRAP: u32 = 3 * TICKS_PER_SECOND;

const TIMER_CONTROL: Register = Register(0x4000_0000);
const TIMER_VALUE: Register = Register(0x4000_0004);
const TIMER_RELOAD: Register = Register(0x4000_0008);
const LEDS: Register = Register(0x4002_8000);
const HUNDREDTHS: Register = Register(0x4002_8014);

/// The address of one of this board's registers.
#[derive(Clone, Copy)]
pub struct Register(pub usize);

impl Register {
    pub fn read(self) -> u32 {
        // SAFETY: a register is not memory that Rust knows of.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: the same, and nothing on this board writes to memory by itself.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

pub fn start() {
    TIMER_RELOAD.write(u32::MAX);
    TIMER_VALUE.write(FIRST_WRAP);
    TIMER_CONTROL.write(1);

    // SAFETY: nothing else uses the processor's own peripherals.
    let mut alarm = unsafe { cortex_m::Peripherals::steal() }.SYST;
    alarm.set_clock_source(SystClkSource::Core);
    alarm.set_reload(TICKS_PER_SECOND / 1_000 - 1);
    alarm.enable_interrupt();
    alarm.enable_counter();
}

/// A count that rises, and wraps every 172 seconds.
pub fn ticks() -> u32 {
    !TIMER_VALUE.read()
}

/// A coarse clock for smoltcp, which must not go back when the counter wraps after 497 days.
pub fn milliseconds() -> i64 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    static WRAPS: AtomicU32 = AtomicU32::new(0);
    let now = HUNDREDTHS.read();
    if now < LAST.swap(now, Relaxed) {
        WRAPS.fetch_add(1, Relaxed);
    }
    (i64::from(WRAPS.load(Relaxed)) << 32 | i64::from(now)) * 10
}

pub fn sleep_for_up_to_a_millisecond() {
    cortex_m::asm::wfi();
}

pub fn set_led(lit: bool) {
    LEDS.write(lit.into());
}

/// Tells the debugger why, and has it exit.
pub fn stop(why: &CStr) -> ! {
    sys_write0(why);
    semihosting::process::exit(1)
}

/// It has only to wake the processor.
#[cortex_m_rt::exception]
fn SysTick() {}

/// Leaving the message unread keeps its formatting out of the flash.
#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    stop(c"the firmware panicked\n")
}

/// None of the board's own interrupts is used, and the table for all of them takes a kilobyte.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.interrupts")]
static __INTERRUPTS: [usize; 1] = [0];
