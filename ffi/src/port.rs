//! Bare metal
//!
//! Where there is no operating system, you define these functions and the linker finds them. The
//! library calls them only from within your calls to it. One that was built without the `peer`
//! feature has no heap, and needs only `dive_port_abort`. With a C library they are one line each:
//!
//!   void dive_port_abort(void) { abort(); }
//!   void *dive_port_malloc(size_t size) { return malloc(size); }
//!   void dive_port_free(void *block) { free(block); }

use core::panic::PanicInfo;

unsafe extern "C" {
    /// Stops or resets the device, since the library has a bug or the heap is used up. If it
    /// returns, the library spins for ever.
    pub fn dive_port_abort();

    /// Gives `size` bytes, which is never zero, at any alignment. NULL leads to `dive_port_abort`.
    pub fn dive_port_malloc(size: usize) -> *mut core::ffi::c_void;

    /// Takes back what `dive_port_malloc` gave. It is never given NULL.
    pub fn dive_port_free(block: *mut core::ffi::c_void);
}

#[panic_handler]
fn stop(_: &PanicInfo<'_>) -> ! {
    // SAFETY: the header asks nothing of its caller.
    unsafe { dive_port_abort() };
    loop {
        core::hint::spin_loop();
    }
}

#[cfg(feature = "peer")]
mod heap {
    use core::alloc::{GlobalAlloc, Layout};
    use core::ptr;

    use super::{dive_port_free, dive_port_malloc};

    /// Many firmware heaps have no aligned `malloc`, and rotations need 16 bytes. So each block
    /// starts with padding, whose last byte says how long it is.
    struct CallersHeap;

    #[global_allocator]
    static HEAP: CallersHeap = CallersHeap;

    // SAFETY: the padding is 1 to `align` bytes, and the block has that much room to spare.
    unsafe impl GlobalAlloc for CallersHeap {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let Ok(align) = u8::try_from(layout.align()) else { return ptr::null_mut() };
            let block = dive_port_malloc(layout.size() + layout.align()).cast::<u8>();
            if block.is_null() {
                return block;
            }
            let padding = align - block.addr() as u8 % align;
            let start = block.add(padding.into());
            start.sub(1).write(padding);
            start
        }

        unsafe fn dealloc(&self, start: *mut u8, _: Layout) {
            dive_port_free(start.sub(start.sub(1).read().into()).cast());
        }
    }
}
