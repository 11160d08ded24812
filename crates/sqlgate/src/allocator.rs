//! mimalloc, made to return very large blocks to the system at once. It otherwise keeps them for seconds, which under
//! many large requests adds a third to the peak. Shortening that delay would slow every small call.

#![expect(unsafe_code, reason = "an allocator's trait is unsafe")]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

const LARGE_BYTES: usize = 8 << 20;

pub struct Allocator;

#[inline]
fn freed(layout: Layout) {
    if layout.size() >= LARGE_BYTES {
        mimalloc::collect(true);
    }
}

// SAFETY: every call goes to `MiMalloc` as it came.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        let moved = unsafe { MiMalloc.realloc(block, layout, bytes) };
        freed(layout);
        moved
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) };
        freed(layout);
    }
}
