//! An allocator that wipes what it frees, once a command has said that it handles passwords, and that
//! remembers having failed.
//!
//! A password passes through a decoder, a line buffer and a JSON parser, none of which wipe their
//! own buffers. This covers all of them.
#![allow(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};

static IS_WIPING: AtomicBool = AtomicBool::new(false);

pub fn wipe_freed_memory() {
    IS_WIPING.store(true, Ordering::SeqCst);
}

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Whether the system has refused a block. Some callers get by with less, so that is not yet the end.
pub fn has_failed() -> bool {
    HAS_FAILED.load(Ordering::SeqCst)
}

fn noted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        HAS_FAILED.store(true, Ordering::SeqCst);
    }
    block
}

struct Wiping;

#[global_allocator]
static ALLOCATOR: Wiping = Wiping;

// SAFETY: every block comes from the system's allocator and returns to it with the same layout.
unsafe impl GlobalAlloc for Wiping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is still ours, and has the layout's size.
        unsafe {
            if IS_WIPING.load(Ordering::Relaxed) {
                block.write_bytes(0, layout.size());
            }
            // Hidden, or the compiler would drop writes to a block that is about to be freed.
            System.dealloc(std::hint::black_box(block), layout);
        }
    }

    // The default `realloc` allocates, copies and frees, and so leaves no stray copy.
}
