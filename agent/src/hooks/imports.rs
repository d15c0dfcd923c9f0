//! Patches the GOT entries of libraries, while other threads load and unload libraries.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use jvmprof_sampler::arch::page_size;
use jvmprof_symbols::loaded::{Image, Import};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImportHook {
    pub name: &'static CStr,
    /// The addresses of the function and of its hook.
    pub from: u64,
    pub to: u64,
}

/// What a library's pointer to a hooked function holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Binding {
    /// The function, or the stub that would bind it at the first call.
    Original,
    Hooked,
    /// The loader has not relocated the pointer yet.
    Pending,
    /// Another function of the same name, or another tool's hook.
    Other,
}

/// While an image is borrowed, the loader's list is locked. That keeps the image mapped and excludes other callers.
fn for_each_slot(image: &Image, hooks: &[ImportHook], mut visit: impl FnMut(&ImportHook, &Import, Binding)) {
    let Some(code) = image.code().filter(|code| !code.contains(&(patch_imports as *const () as u64))) else {
        return;
    };
    image.imports(|import| {
        let Some(hook) = hooks.iter().find(|hook| hook.name == import.name && import.slot.is_multiple_of(8))
        else {
            return;
        };
        // SAFETY: the slot is an aligned word of a library that is mapped.
        let value = unsafe { AtomicU64::from_ptr(import.slot as *mut u64) }.load(Ordering::Relaxed);
        // A library that defines the function itself may be bound to its own.
        let is_unbound =
            import.is_lazy && code.contains(&value) && (!import.is_defined_here || code.contains(&hook.from));
        let binding = match value {
            _ if value == hook.from || is_unbound => Binding::Original,
            _ if value == hook.to => Binding::Hooked,
            _ if import.is_lazy && value <= u32::MAX.into() => Binding::Pending,
            0 => Binding::Pending,
            _ => Binding::Other,
        };
        visit(hook, &import, binding);
    });
}

/// Returns false if the library is still being loaded, and needs another try.
pub fn patch_imports(image: &Image, hooks: &[ImportHook]) -> bool {
    let mut complete = true;
    for_each_slot(image, hooks, |hook, import, binding| match binding {
        Binding::Original => complete &= write_slot(image, import.slot, hook.to),
        Binding::Pending => complete = false,
        Binding::Hooked | Binding::Other => {}
    });
    complete
}

pub fn restore_imports(image: &Image, hooks: &[ImportHook]) {
    for_each_slot(image, hooks, |hook, import, binding| {
        if binding == Binding::Hooked {
            write_slot(image, import.slot, hook.from);
        }
    });
}

/// Whether the library calls another function in place of one of these.
pub fn binds_elsewhere(image: &Image, hooks: &[ImportHook]) -> bool {
    let mut is_found = false;
    for_each_slot(image, hooks, |_, import, binding| is_found |= import.is_lazy && binding == Binding::Other);
    is_found
}

/// Returns false if the library is still being loaded.
fn write_slot(image: &Image, address: u64, value: u64) -> bool {
    // SAFETY: the slot is an aligned word of a library that is mapped.
    let slot = unsafe { AtomicU64::from_ptr(address as *mut u64) };
    let page = address & !(page_size() as u64 - 1);
    let is_relro = image
        .segment(libc::PT_GNU_RELRO)
        .is_some_and(|relro| relro.contains(&address) && page + page_size() as u64 <= relro.end);
    // SAFETY: the page is the library's, and only its protection changes.
    let protect = |protection| unsafe { libc::mprotect(page as *mut _, page_size(), protection) == 0 };
    match (is_relro, is_writable(address)) {
        (false, true) => slot.store(value, Ordering::Relaxed),
        // The loader has not made the RELRO page read-only yet, so it may still be writing there.
        (true, true) => return false,
        (true, false) if protect(libc::PROT_READ | libc::PROT_WRITE) => {
            slot.store(value, Ordering::Relaxed);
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
