//! The hooks on the `malloc` family, on `new` and `delete`, and on anonymous mappings.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jvmprof_sampler::record::HookedFunction::*;
use jvmprof_symbols::loaded;

use super::sampling::{before_free, before_unmapping, middle_page, on_allocation};
use crate::hooks::ImportHook;
use crate::hooks::engine_hooks::{HookSet, definition};
use crate::native_blocks::BLOCKS;

/// A hook, and the address of the function that it calls.
struct Hook {
    name: &'static CStr,
    original: &'static AtomicU64,
    hook: *const (),
}

/// Defines a list of hooks. In each body, `$call` is the original function. `new` may throw through a hook.
macro_rules! hooks {
    ($list:ident: $([$($name:literal $module:ident),+] $parameters:tt -> $result:ty = |$call:ident| $body:expr;)+) => {
        $($(hooks!(@one $module $parameters -> $result = |$call| $body);)+)+
        const $list: &[Hook] = &[$($(Hook { name: $name, original: &$module::ORIGINAL, hook: $module::hook as *const () },)+)+];
    };
    (@one $module:ident ($($parameter:ident: $type:ty),+) -> $result:ty = |$call:ident| $body:expr) => {
        mod $module {
            use super::*;

            pub static ORIGINAL: AtomicU64 = AtomicU64::new(0);

            pub unsafe extern "C-unwind" fn hook($($parameter: $type),+) -> $result {
                type Original = unsafe extern "C-unwind" fn($($type),+) -> $result;
                // SAFETY: the hook is installed only after `ORIGINAL` has been set, and passes its arguments on.
                let $call = || unsafe { std::mem::transmute::<u64, Original>(ORIGINAL.load(Relaxed))($($parameter),+) };
                $body
            }
        }
    };
}

/// Returns the result of an allocating call, which is sampled on the way.
macro_rules! sampled {
    ($function:ident, $address:expr, $size:expr) => {{
        let address = $address;
        on_allocation($function, address, $size);
        address
    }};
}

/// As `sampled`, for a call that replaces the block at `$old`, unless it fails.
macro_rules! resized {
    ($old:ident, $address:expr, $size:expr) => {{
        let (reference, size): (_, u64) = (before_free($old), $size);
        let address = sampled!(Realloc, $address, size);
        reference.filter(|_| address == 0 && size != 0).map(|reference| BLOCKS.put_back(reference));
        address
    }};
}

hooks! { OF_C:
    [c"malloc" malloc] (size: u64) -> u64 = |call| sampled!(Malloc, call(), size);
    [c"calloc" calloc] (count: u64, size: u64) -> u64 = |call| sampled!(Calloc, call(), count.wrapping_mul(size));
    [c"realloc" realloc] (old: u64, size: u64) -> u64 = |call| resized!(old, call(), size);
    [c"free" free] (address: u64) -> () = |call| (before_free(address), call()).1;
    [c"aligned_alloc" aligned_alloc, c"memalign" memalign] (alignment: u64, size: u64) -> u64 =
        |call| sampled!(AlignedAlloc, call(), size);
    [c"valloc" valloc, c"pvalloc" pvalloc] (size: u64) -> u64 = |call| sampled!(AlignedAlloc, call(), size);
    [c"posix_memalign" posix_memalign] (result: *mut u64, alignment: u64, size: u64) -> c_int = |call| {
        let error = call();
        if error == 0 {
            // SAFETY: the call has stored the address there.
            on_allocation(PosixMemalign, unsafe { *result }, size);
        }
        error
    };
    [c"free_sized" free_sized, c"free_aligned_sized" free_aligned_sized] (address: u64, a: u64, b: u64) -> () =
        |call| (before_free(address), call()).1;
    [c"mmap" mmap, c"mmap64" mmap64] (hint: u64, len: u64, protection: c_int, flags: c_int, fd: c_int, offset: i64) -> u64 = |call| {
        let start = call();
        // A mapping that cannot be accessed only reserves addresses, and a fixed one lies in such a reservation. That is
        // how the JVM manages its heap and its code cache.
        if start != u64::MAX && protection != libc::PROT_NONE && flags & (libc::MAP_ANONYMOUS | libc::MAP_FIXED) == libc::MAP_ANONYMOUS {
            on_allocation(Mmap, middle_page(start, len), len);
        }
        start
    };
    [c"munmap" munmap] (start: u64, len: u64) -> c_int = |call| (before_unmapping(start, len), call()).1;
    [c"mremap" mremap] (old: u64, old_len: u64, len: u64, flags: c_int, target: u64) -> u64 = |call| {
        // Only the table says whether the mapping is anonymous.
        let (was_tracked, start) = (before_unmapping(old, old_len), call());
        let (kept, kept_len) = if start == u64::MAX { (old, old_len) } else { (start, len) };
        if was_tracked {
            on_allocation(Mmap, middle_page(kept, kept_len), kept_len);
        }
        start
    };
}

// The C and C++ libraries implement these with the functions above. A replacement for `malloc` has its own.
hooks! { OF_OTHER_ALLOCATORS:
    [c"reallocarray" reallocarray] (old: u64, count: u64, size: u64) -> u64 =
        |call| resized!(old, call(), count.saturating_mul(size));
    [
        c"_Znwm" new, c"_ZnwmRKSt9nothrow_t" new_nothrow,
        c"_ZnwmSt11align_val_t" new_aligned, c"_ZnwmSt11align_val_tRKSt9nothrow_t" new_aligned_nothrow,
        c"_Znam" new_array, c"_ZnamRKSt9nothrow_t" new_array_nothrow,
        c"_ZnamSt11align_val_t" new_array_aligned, c"_ZnamSt11align_val_tRKSt9nothrow_t" new_array_aligned_nothrow
    ] (size: u64, a: u64, b: u64) -> u64 = |call| sampled!(New, call(), size);
    [
        c"_ZdlPv" delete, c"_ZdlPvm" delete_sized, c"_ZdlPvRKSt9nothrow_t" delete_nothrow,
        c"_ZdlPvSt11align_val_t" delete_aligned, c"_ZdlPvmSt11align_val_t" delete_sized_aligned,
        c"_ZdlPvSt11align_val_tRKSt9nothrow_t" delete_aligned_nothrow,
        c"_ZdaPv" delete_array, c"_ZdaPvm" delete_array_sized, c"_ZdaPvRKSt9nothrow_t" delete_array_nothrow,
        c"_ZdaPvSt11align_val_t" delete_array_aligned, c"_ZdaPvmSt11align_val_t" delete_array_sized_aligned,
        c"_ZdaPvSt11align_val_tRKSt9nothrow_t" delete_array_aligned_nothrow,
        c"sdallocx" sdallocx, c"dallocx" dallocx
    ] (address: u64, a: u64, b: u64) -> () = |call| (before_free(address), call()).1;
}

/// Looks up the functions to hook. Returns `None` if the process has no `malloc`.
pub fn find() -> Option<HookSet> {
    let malloc = definition(c"malloc")?;
    let allocator = loaded::identities().into_iter().find(|library| library.code.contains(&malloc))?.code;
    let is_replaced = !allocator.contains(&definition(c"gnu_get_libc_version").unwrap_or(malloc));
    let resolve = |&Hook { name, original, hook }: &Hook| {
        let from = definition(name)?;
        original.store(from, Relaxed);
        Some(ImportHook { name, from, to: hook as u64 })
    };
    let of_allocator = OF_OTHER_ALLOCATORS.iter().filter(|_| is_replaced).filter_map(resolve);
    let hooks =
        OF_C.iter().filter_map(resolve).chain(of_allocator.filter(|hook| allocator.contains(&hook.from)));
    // The mappings from which a replacement hands out its blocks would count those blocks twice.
    Some(HookSet { hooks: hooks.collect(), exempt: is_replaced.then_some(malloc).into_iter().collect() })
}
