//! Patches the GOT entries of libraries, while other threads load and unload libraries.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::page_size;
use jvmprof_symbols::loaded::Image;

pub struct ImportHook {
    pub name: &'static CStr,
    pub from: *const (),
    pub to: *const (),
}

/// Returns false if the library is still being loaded, and needs another try.
///
/// While an image is borrowed, the loader's list is locked. That keeps the image mapped and excludes other callers.
pub fn patch_imports(image: &Image, hooks: &[ImportHook]) -> bool {
    let mut complete = true;
    if image.code().is_some_and(|code| !code.contains(&(patch_imports as *const () as u64))) {
        image.imports(|name, slot| {
            if let Some(hook) = hooks.iter().find(|hook| hook.name == name) {
                complete &= patch_got_entry(image, slot, hook);
            }
        });
    }
    complete
}

fn patch_got_entry(image: &Image, address: u64, hook: &ImportHook) -> bool {
    // SAFETY: the slot is an aligned word of a library that is mapped.
    let slot = unsafe { AtomicU64::from_ptr(address as *mut u64) };
    let value = slot.load(Ordering::Relaxed);
    let is_lazy = image.code().is_some_and(|code| code.contains(&value));
    if value != hook.from as u64 && !is_lazy {
        // A small value is not yet relocated, and needs another try. Any other value is our hook or another tool's, and
        // is left alone.
        return value > u32::MAX.into();
    }
    let page = address & !(page_size() as u64 - 1);
    let is_relro = image
        .segment(libc::PT_GNU_RELRO)
        .is_some_and(|relro| relro.contains(&address) && page + page_size() as u64 <= relro.end);
    // SAFETY: the page is the library's, and only its protection changes.
    let protect = |protection| unsafe { libc::mprotect(page as *mut _, page_size(), protection) == 0 };
    match (is_relro, is_writable(address)) {
        (false, true) => slot.store(hook.to as u64, Ordering::Relaxed),
        // The loader has not made the RELRO page read-only yet, so it may still be writing there.
        (true, true) => return false,
        (true, false) if protect(libc::PROT_READ | libc::PROT_WRITE) => {
            slot.store(hook.to as u64, Ordering::Relaxed);
            protect(libc::PROT_READ);
        }
        (_, false) => {}
    }
    true
}

/// Tests for write access by having the kernel OR zero into the word. The kernel returns an error where a store would
/// fault.
fn is_writable(address: u64) -> bool {
    let operation = libc::FUTEX_OP(libc::FUTEX_OP_OR, 0, libc::FUTEX_OP_CMP_EQ, 0);
    let command = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the operation changes no bit, and nobody waits on an import slot.
    unsafe { libc::syscall(libc::SYS_futex, address, command, 0, 0usize, address, operation) >= 0 }
}
