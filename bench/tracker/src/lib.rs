//! The rig on QEMU's mps2-an386: a serial line to the program that measures, a count of
//! instructions, and a gauge of the stack.

#![no_std]

use core::panic::PanicInfo;

// The same as in the example.
core::arch::global_asm!(include_str!("../../../examples/tracker/src/memory.s"));

const UART_DATA: *mut u32 = 0x4000_4000 as _;
const UART_STATE: *mut u32 = 0x4000_4004 as _;
const UART_CONTROL: *mut u32 = 0x4000_4008 as _;
const UART_DIVIDER: *mut u32 = 0x4000_4010 as _;
const TIMER_CONTROL: *mut u32 = 0x4000_0000 as _;
const TIMER_VALUE: *mut u32 = 0x4000_0004 as _;
const TIMER_RELOAD: *mut u32 = 0x4000_0008 as _;
const RESET_CONTROL: *mut u32 = 0xe000_ed0c_usize as _;

const SEND_FULL: u32 = 1;
const RECEIVE_FULL: u32 = 2;

/// At one instruction a nanosecond, which is `-icount shift=0`, and 25 MHz.
const INSTRUCTIONS_A_TICK: u32 = 40;
/// What cortex-m-rt fills the stack with before `main`.
const PAINT: u32 = 0xcccc_cccc;

unsafe extern "C" {
    static _stack_end: u32;
    static _stack_start: u32;
}

/// Sends a word when it is ready to receive.
pub fn start() {
    write(UART_DIVIDER, 16);
    write(UART_CONTROL, 0b11);
    write(TIMER_RELOAD, u32::MAX);
    write(TIMER_CONTROL, 1);
    // QEMU looks for input only once there has been a read.
    read(UART_DATA);
    send_word(0);
}

#[inline(never)]
pub fn receive_word() -> u32 {
    (0..4).fold(0, |word, _| word << 8 | u32::from(receive_byte()))
}

/// Reads a length, and that many bytes.
#[inline(never)]
pub fn receive(buffer: &mut [u8]) -> &mut [u8] {
    let len = buffer.len().min(receive_word() as usize);
    buffer[..len].fill_with(receive_byte);
    &mut buffer[..len]
}

/// Text that firmware would have as a constant, and that the compiler must not see here.
#[inline(never)]
pub fn receive_text(buffer: &mut [u8]) -> &str {
    let bytes = receive(buffer);
    bytes.iter_mut().for_each(|byte| *byte &= 0x7f);
    // SAFETY: it is all ASCII.
    unsafe { str::from_utf8_unchecked(bytes) }
}

#[inline(never)]
pub fn send_word(word: u32) {
    word.to_be_bytes().into_iter().for_each(send_byte);
}

#[inline(never)]
pub fn send(bytes: &[u8]) {
    send_word(bytes.len() as u32);
    bytes.iter().copied().for_each(send_byte);
}

/// A count that rises and wraps.
#[inline(never)]
pub fn instructions() -> u32 {
    (!read(TIMER_VALUE)).wrapping_mul(INSTRUCTIONS_A_TICK)
}

/// The most bytes of stack that were ever in use.
#[inline(never)]
pub fn deepest_stack() -> u32 {
    let mut word = &raw const _stack_end;
    while read(word) == PAINT {
        word = word.wrapping_add(1);
    }
    ((&raw const _stack_start).addr() - word.addr()) as u32
}

fn receive_byte() -> u8 {
    while read(UART_STATE) & RECEIVE_FULL == 0 {}
    read(UART_DATA) as u8
}

fn send_byte(byte: u8) {
    while read(UART_STATE) & SEND_FULL != 0 {}
    write(UART_DATA, byte.into());
}

fn read(address: *const u32) -> u32 {
    // SAFETY: every caller names a register of this board, or a word of its stack.
    unsafe { address.read_volatile() }
}

fn write(register: *mut u32, value: u32) {
    // SAFETY: every caller names a register of this board.
    unsafe { register.write_volatile(value) }
}

/// Asks for a reset, at which QEMU has been told to exit.
#[panic_handler]
fn stop(_: &PanicInfo<'_>) -> ! {
    loop {
        write(RESET_CONTROL, 0x05fa_0004);
    }
}
