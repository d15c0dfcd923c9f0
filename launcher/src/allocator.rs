//! Ends the launcher with one line when memory runs out. Rust's own handler would abort with a backtrace.

use std::alloc::{GlobalAlloc, Layout, System};

const MESSAGE: &str = "[jvmprof] out of memory; raise the memory limit (ulimit -v, or the container's), or read fewer \
    files or a shorter time with --from and --to\n";

pub struct ExitWhenExhausted;

fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        // SAFETY: `write` reads only the bytes of `MESSAGE`, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(libc::EXIT_FAILURE);
        }
    }
    block
}

// SAFETY: Every call goes to the system's allocator unchanged, and returns its result or does not return.
unsafe impl GlobalAlloc for ExitWhenExhausted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller keeps the same contract.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller keeps the same contract.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller keeps the same contract, and `block` came from `System`.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the same contract, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
