//! Address space that is reserved from the kernel ahead of need, and made writable piece by piece.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::ptr::null_mut;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use jvmprof_sampler::arch::page_size;

/// A multiple of every page size.
pub const GRANULE: usize = 64 << 10;
/// When a reservation is used up, the next one has at least this size.
const MIN_GROWTH: usize = 4 << 20;
/// Under `ulimit -v`, the agent leaves the application this much address space for its threads and its `malloc`.
pub const HEADROOM: usize = 32 << 20;

/// The process's limit on address space, if it has one.
pub fn limit() -> Option<usize> {
    getrlimit(Resource::RLIMIT_AS)
        .ok()
        .filter(|&(soft, _)| soft != RLIM_INFINITY)
        .map(|(soft, _)| soft as usize)
}

/// The process's address space in bytes. The allocator calls this, so it must not allocate.
fn process_size() -> Option<usize> {
    let mut buffer = [0; 32];
    let len = File::open("/proc/self/statm").and_then(|mut file| file.read(&mut buffer)).ok()?;
    let pages: usize = str::from_utf8(&buffer[..len]).ok()?.split(' ').next()?.parse().ok()?;
    Some(pages * page_size())
}

/// Whether the application would still have its [`HEADROOM`] after a mapping of `len` bytes.
pub fn leaves_headroom(len: usize) -> bool {
    limit().is_none_or(|limit| process_size().is_none_or(|size| limit.saturating_sub(size + HEADROOM) > len))
}

/// Maps a private range that takes no memory until it is touched.
pub fn map(len: usize, protection: i32) -> Option<Range<usize>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: without an address, the mapping replaces nothing.
    let start = Some(unsafe { libc::mmap(null_mut(), len, protection, flags, -1, 0) })
        .filter(|&start| start != libc::MAP_FAILED)?;
    // SAFETY: the range is ours. A huge page would make 2 MiB resident at the first touch.
    unsafe { libc::madvise(start, len, libc::MADV_NOHUGEPAGE) };
    Some(start as usize..start as usize + len)
}

/// Returns the whole pages in a block to the kernel.
///
/// # Safety
/// The block must be ours, and its contents must no longer matter.
pub unsafe fn discard(block: *mut u8, len: usize) {
    let page = page_size();
    let (start, end) = ((block as usize).next_multiple_of(page), (block as usize + len) / page * page);
    // SAFETY: promised by the caller.
    unsafe { libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_DONTNEED) };
}

pub struct AddressSpace {
    /// The part of the latest reservation that has not been handed out.
    unused: RefCell<Range<usize>>,
    /// Whether a further reservation may follow when the current one is used up.
    pub may_grow: bool,
}

impl AddressSpace {
    pub const fn new(may_grow: bool) -> Self {
        Self { unused: RefCell::new(0..0), may_grow }
    }

    /// Replaces the current reservation, unless it still has `len` bytes. Returns the range that is now unused.
    pub fn reserve(&self, len: usize, protection: i32) -> Option<Range<usize>> {
        let mut unused = self.unused.borrow_mut();
        if unused.len() < len {
            // The emergency reserve, which does not grow, is small enough to come out of the headroom.
            (!self.may_grow || leaves_headroom(len)).then_some(())?;
            let rest = std::mem::replace(&mut *unused, map(len.next_multiple_of(GRANULE), protection)?);
            // SAFETY: the rest of the earlier reservation is ours, and was never handed out.
            unsafe { libc::munmap(rest.start as *mut _, rest.len()) };
        }
        Some(unused.clone())
    }

    fn take(&self, len: usize) -> Option<*mut u8> {
        if self.unused.borrow().len() < len {
            self.may_grow.then(|| self.reserve(len.max(MIN_GROWTH), libc::PROT_NONE))??;
        }
        let mut unused = self.unused.borrow_mut();
        let start = unused.start as *mut u8;
        // SAFETY: the range is reserved, and nothing uses it yet.
        (unsafe { libc::mprotect(start.cast(), len, libc::PROT_READ | libc::PROT_WRITE) } == 0).then(|| {
            unused.start += len;
            start
        })
    }
}

/// Implements the parts of `dlmalloc::Allocator` for a source that cannot resize a region.
macro_rules! fixed_regions {
    () => {
        fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
            std::ptr::null_mut()
        }

        fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
            false
        }

        fn allocates_zeros(&self) -> bool {
            false
        }

        fn page_size(&self) -> usize {
            $crate::memory::address_space::GRANULE
        }
    };
}
pub(super) use fixed_regions;

// SAFETY: each region is writable, is handed out once, and is never unmapped.
unsafe impl dlmalloc::Allocator for AddressSpace {
    fn alloc(&self, len: usize) -> (*mut u8, usize, u32) {
        let len = len.next_multiple_of(GRANULE);
        (self.take(len).unwrap_or(null_mut()), len, 0)
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fixed_regions!();
}
