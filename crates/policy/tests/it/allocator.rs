//! An allocator that counts each thread's memory, so that tests can run side by side.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Bytes on the heap.
#[derive(Clone, Copy)]
pub struct Usage {
    live: isize,
    /// The most that was allocated at one time.
    pub peak: usize,
    /// All that was allocated, freed or not.
    pub total: usize,
}

const NOTHING: Usage = Usage { live: 0, peak: 0, total: 0 };

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(NOTHING) };
}

/// What `run` allocates on this thread.
pub fn measure<T>(run: impl FnOnce() -> T) -> (T, Usage) {
    USAGE.set(NOTHING);
    (run(), USAGE.get())
}

/// The size of the block that glibc uses for a request. Small requests cost far more than they ask.
fn block(size: usize) -> usize {
    (size + 8).next_multiple_of(16).max(32)
}

fn record(allocated: usize, freed: usize) {
    let Usage { live, peak, total } = USAGE.get();
    let live = live + allocated.cast_signed() - freed.cast_signed();
    let peak = peak.max(live.try_into().unwrap_or(0));
    USAGE.set(Usage { live, peak, total: total + allocated });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: each call goes to `System` unchanged, and `record` does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(block(layout.size()), 0);
        // SAFETY: the caller keeps the contract of `GlobalAlloc::alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record(0, block(layout.size()));
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(block(size), block(layout.size()));
        // SAFETY: `pointer` came from `System`, with this layout, and the caller vouches for `size`.
        unsafe { System.realloc(pointer, layout, size) }
    }
}
