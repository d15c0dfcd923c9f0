//! Pointing libraries' imports at other functions, while other threads load and unload libraries.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::PAGE;
use jvmprof_symbols::loaded::Image;

pub struct Redirection {
    pub name: &'static CStr,
    pub from: *const (),
    pub to: *const (),
}

/// Returns false if the library is still being loaded, and needs another try.
///
/// While an image is borrowed the loader's list is locked, which keeps it mapped and other callers out.
pub fn redirect(image: &Image, redirections: &[Redirection]) -> bool {
    let mut complete = true;
    if image.code().is_some_and(|code| !code.contains(&(redirect as *const () as u64))) {
        image.imports(|name, slot| {
            if let Some(redirection) = redirections.iter().find(|redirection| redirection.name == name) {
                complete &= redirect_slot(image, slot, redirection);
            }
        });
    }
    complete
}

fn redirect_slot(image: &Image, address: u64, redirection: &Redirection) -> bool {
    // SAFETY: the slot is an aligned word of a library that is mapped.
    let slot = unsafe { AtomicU64::from_ptr(address as *mut u64) };
    let value = slot.load(Ordering::Relaxed);
    let is_lazy = image.code().is_some_and(|code| code.contains(&value));
    if value != redirection.from as u64 && !is_lazy {
        // Either it is not yet relocated, or it leads to us or to somebody else's hook, and stays so.
        return value > u32::MAX.into();
    }
    let page = address & !(PAGE as u64 - 1);
    let is_sealed = image
        .segment(libc::PT_GNU_RELRO)
        .is_some_and(|relro| relro.contains(&address) && page + PAGE as u64 <= relro.end);
    // SAFETY: the page is the library's, and only its protection changes.
    let protect = |protection| unsafe { libc::mprotect(page as *mut _, PAGE, protection) == 0 };
    match (is_sealed, is_writable(address)) {
        (false, true) => slot.store(redirection.to as u64, Ordering::Relaxed),
        // The loader has not sealed the page yet, so it may still be writing there.
        (true, true) => return false,
        (true, false) if protect(libc::PROT_READ | libc::PROT_WRITE) => {
            slot.store(redirection.to as u64, Ordering::Relaxed);
            protect(libc::PROT_READ);
        }
        (_, false) => {}
    }
    true
}

/// Has the kernel OR zero into the word: it answers with an error where we would have had a fault.
fn is_writable(address: u64) -> bool {
    let operation = libc::FUTEX_OP(libc::FUTEX_OP_OR, 0, libc::FUTEX_OP_CMP_EQ, 0);
    let command = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the operation changes no bit, and nobody waits on an import slot.
    unsafe { libc::syscall(libc::SYS_futex, address, command, 0, 0usize, address, operation) >= 0 }
}
