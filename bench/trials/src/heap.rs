//! A counting allocator.
//!
//! It stays on during timings, so it must not slow a library that allocates often: the counters
//! are not atomic, and growing in place still works. Contenders have one thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static FREED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// How many blocks this thread has allocated or resized.
pub(crate) fn allocations() -> u64 {
    ALLOCATIONS.get()
}

/// The bytes that `value` occupies, found by dropping it. Unlike a running total, this is right
/// even when one side allocates a message and the other frees it.
pub(crate) fn weigh<T>(value: T) -> usize {
    let before = FREED_BYTES.get();
    drop(value);
    size_of::<T>() + FREED_BYTES.get() - before
}

/// The allocator of every [`contender`](crate::contender).
pub struct Counting;

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` unchanged, and the counters neither allocate nor unwind.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: our caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as above.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        FREED_BYTES.set(FREED_BYTES.get() + layout.size());
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn counts_blocks_and_spare_capacity() {
        let before = allocations();
        let mut bytes = black_box(Vec::<u8>::with_capacity(10));
        bytes.reserve_exact(1000);
        assert_eq!(allocations() - before, 2);
        assert_eq!(weigh(black_box(bytes)), 1000 + size_of::<Vec<u8>>());
    }
}
