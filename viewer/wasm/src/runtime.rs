//! What the standard library would supply.

use alloc::string::ToString;
use core::panic::PanicInfo;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[link(wasm_import_module = "page")]
unsafe extern "C" {
    /// Throws an error with this text.
    safe fn panicked(text: *const u8, len: usize);
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    let text = info.to_string();
    panicked(text.as_ptr(), text.len());
    core::arch::wasm32::unreachable()
}
