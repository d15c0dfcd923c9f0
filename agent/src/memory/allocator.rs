//! The heaps behind the global allocator.
//!
//! Large blocks come straight from the page heap. Small ones come from one of several shards, so that threads seldom
//! share a lock. A shard takes aligned segments from the page heap, and each segment begins with its shard's index.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::time::Duration;

use dlmalloc::Dlmalloc;

use super::address_space::{self, AddressSpace, fixed_regions};
use super::role::Role;
use crate::sync::lock;

const MIN_LARGE_BLOCK: usize = 128 << 10;
const SEGMENT_ALIGNMENT: usize = 1 << 20;
/// The rest is left for the page heap's own headers, so that segments can follow one another.
const SEGMENT_LEN: usize = SEGMENT_ALIGNMENT - 64;
const SEGMENT_HEADER: usize = 64;
/// The roles `Agent` and `Writer` have a shard each, and application threads spread over the others.
const SHARDS: usize = 2 + 16;
const EMERGENCY_RESERVE: usize = 4 << 20;
const RETRY_PERIOD: Duration = Duration::from_millis(50);

type PageHeap = Mutex<Dlmalloc<AddressSpace>>;

/// The source of one shard's segments.
struct Segments {
    shard: usize,
    /// Set before each use, since a constant cannot point into the allocator that holds it.
    pages: AtomicPtr<PageHeap>,
}

impl Segments {
    fn pages(&self) -> &PageHeap {
        // SAFETY: the pointer leads to a field of the allocator that holds this shard, and is borrowed by the caller.
        unsafe { &*self.pages.load(Ordering::Relaxed) }
    }
}

// SAFETY: each region is a block of the page heap, which stays ours until `free`.
unsafe impl dlmalloc::Allocator for Segments {
    fn alloc(&self, len: usize) -> (*mut u8, usize, u32) {
        debug_assert!(len <= SEGMENT_LEN - SEGMENT_HEADER);
        // SAFETY: a segment is aligned, and has room for its header.
        unsafe {
            let segment = lock(self.pages()).malloc(SEGMENT_LEN, SEGMENT_ALIGNMENT);
            if segment.is_null() {
                return (null_mut(), 0, 0);
            }
            segment.cast::<usize>().write(self.shard);
            (segment.add(SEGMENT_HEADER), SEGMENT_LEN - SEGMENT_HEADER, 0)
        }
    }

    fn free(&self, region: *mut u8, _: usize) -> bool {
        // SAFETY: the region came from `alloc`, and the shard no longer uses it.
        unsafe { free_large(self.pages(), region.sub(SEGMENT_HEADER), SEGMENT_LEN) };
        true
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fixed_regions!();
}

/// # Safety
/// The block must have come from `pages` with this length, and must no longer be used.
unsafe fn free_large(pages: &PageHeap, block: *mut u8, len: usize) {
    // SAFETY: promised by the caller.
    unsafe {
        address_space::discard(block, len);
        lock(pages).c_free(block);
    }
}

#[repr(align(128))]
struct Shard(Mutex<Dlmalloc<Segments>>);

pub struct Allocator {
    pages: PageHeap,
    shards: [Shard; SHARDS],
    emergency: PageHeap,
    /// The emergency reserve's address, or 0, and how many of its bytes are in use.
    emergency_start: AtomicUsize,
    emergency_used: AtomicUsize,
    has_run_out: AtomicBool,
}

fn is_large(layout: Layout) -> bool {
    layout.size().max(layout.align()) >= MIN_LARGE_BLOCK
}

impl Allocator {
    pub const fn new() -> Self {
        const fn shard() -> Shard {
            Shard(Mutex::new(Dlmalloc::new_with_allocator(Segments {
                shard: 0,
                pages: AtomicPtr::new(null_mut()),
            })))
        }
        Self {
            pages: Mutex::new(Dlmalloc::new_with_allocator(AddressSpace::new(true))),
            shards: [const { shard() }; SHARDS],
            emergency: Mutex::new(Dlmalloc::new_with_allocator(AddressSpace::new(false))),
            emergency_start: AtomicUsize::new(0),
            emergency_used: AtomicUsize::new(0),
            has_run_out: AtomicBool::new(false),
        }
    }

    /// Maps the emergency reserve, and says whether it is there. Without it the agent must not start.
    pub fn prepare(&self) -> bool {
        let emergency = lock(&self.emergency);
        if self.emergency_start.load(Ordering::Acquire) == 0 {
            // It is writable from the start, because a shortage may keep `mprotect` from making it so.
            let reserved =
                emergency.allocator().reserve(EMERGENCY_RESERVE, libc::PROT_READ | libc::PROT_WRITE);
            self.emergency_start.store(reserved.map_or(0, |reserved| reserved.start), Ordering::Release);
        }
        self.emergency_start.load(Ordering::Acquire) != 0
    }

    /// Tries to have `len` bytes of address space in hand, beyond what is in use.
    pub fn reserve(&self, len: usize) {
        lock(&self.pages).allocator().reserve(len, libc::PROT_NONE);
    }

    /// Whether an allocation has found no memory since the last call.
    pub fn take_shortage(&self) -> bool {
        self.has_run_out.swap(false, Ordering::Relaxed)
    }

    /// Returns the segments that our own threads no longer use to the kernel.
    pub fn trim(&self) {
        // SAFETY: trimming only releases memory that is free.
        (0..2).for_each(|shard| _ = unsafe { self.lock_shard(shard).trim(0) });
    }

    fn lock_shard(&self, index: usize) -> std::sync::MutexGuard<'_, Dlmalloc<Segments>> {
        let mut shard = lock(&self.shards[index].0);
        *shard.allocator_mut() =
            Segments { shard: index, pages: AtomicPtr::new((&raw const self.pages).cast_mut()) };
        shard
    }

    fn try_alloc(&self, layout: Layout, role: Role) -> *mut u8 {
        let shard = match role {
            Role::Agent => 0,
            Role::Writer => 1,
            Role::Application => {
                // SAFETY: the call has no arguments.
                let thread = unsafe { libc::pthread_self() };
                2 + (thread.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize
            }
        };
        // SAFETY: a layout's alignment is a power of two.
        unsafe {
            if is_large(layout) {
                lock(&self.pages).malloc(layout.size(), layout.align())
            } else {
                self.lock_shard(shard).malloc(layout.size(), layout.align())
            }
        }
    }

    /// Our own threads leave half of the reserve to the application's.
    fn try_emergency(&self, layout: Layout, role: Role) -> *mut u8 {
        let allowance = match role {
            Role::Application => EMERGENCY_RESERVE,
            Role::Agent => EMERGENCY_RESERVE / 2,
            Role::Writer => 0,
        };
        let mut emergency = lock(&self.emergency);
        if self.emergency_used.load(Ordering::Relaxed).saturating_add(layout.size()) > allowance {
            return null_mut();
        }
        // SAFETY: a layout's alignment is a power of two.
        let block = unsafe { emergency.malloc(layout.size(), layout.align()) };
        self.emergency_used.fetch_add(if block.is_null() { 0 } else { layout.size() }, Ordering::Relaxed);
        block
    }
}

// SAFETY: `dealloc` returns each block to the heap that it came from, which the block's address and layout tell.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let role = Role::current();
        loop {
            let mut block = self.try_alloc(layout, role);
            if block.is_null() {
                self.has_run_out.store(true, Ordering::Relaxed);
                block = self.try_emergency(layout, role);
            }
            if !block.is_null() {
                return block;
            }
            std::thread::sleep(RETRY_PERIOD);
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let emergency_start = self.emergency_start.load(Ordering::Acquire);
        // SAFETY: the caller returns a block of ours. A small one outside the reserve lies in a segment.
        unsafe {
            if emergency_start != 0 && (block as usize).wrapping_sub(emergency_start) < EMERGENCY_RESERVE {
                self.emergency_used.fetch_sub(layout.size(), Ordering::Relaxed);
                lock(&self.emergency).c_free(block);
            } else if is_large(layout) {
                free_large(&self.pages, block, layout.size());
            } else {
                let segment = block.map_addr(|address| address & !(SEGMENT_ALIGNMENT - 1));
                self.lock_shard(segment.cast::<usize>().read()).c_free(block);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Allocates a block and fills it with a byte that depends on its address and size.
    fn filled(allocator: &Allocator, layout: Layout) -> (usize, Layout) {
        // SAFETY: no layout here is empty, and the block has that size.
        unsafe {
            let block = allocator.alloc(layout);
            assert!((block as usize).is_multiple_of(layout.align()));
            block.write_bytes(((block as usize >> 4) + layout.size()) as u8, layout.size());
            (block as usize, layout)
        }
    }

    fn check_and_free(allocator: &Allocator, (block, layout): (usize, Layout)) {
        // SAFETY: the block came from `filled`, and is freed once.
        unsafe {
            let bytes = std::slice::from_raw_parts(block as *const u8, layout.size());
            assert!(bytes.iter().step_by(61).all(|&byte| byte == ((block >> 4) + layout.size()) as u8));
            allocator.dealloc(block as *mut u8, layout);
        }
    }

    #[test]
    fn blocks_of_any_layout_keep_their_contents_when_other_threads_free_them() {
        let (allocator, pool) = (Allocator::new(), Mutex::new(Vec::new()));
        std::thread::scope(|scope| {
            for (seed, role) in (1..).zip([Role::Application, Role::Application, Role::Agent, Role::Writer]) {
                let (allocator, pool, mut random) = (&allocator, &pool, fastrand::Rng::with_seed(seed));
                scope.spawn(move || {
                    role.assume();
                    for step in 0..3000 {
                        let size = 1 << random.u32(..21);
                        let layout = Layout::from_size_align(random.usize(1..=size), 1 << random.u32(..18));
                        let block = filled(allocator, layout.unwrap());
                        let mut blocks = lock(pool);
                        blocks.push(block);
                        let other = (blocks.len() > 200).then(|| blocks.swap_remove(random.usize(..200)));
                        drop(blocks);
                        other.into_iter().for_each(|block| check_and_free(allocator, block));
                        (step % 500 == 0).then(|| allocator.trim());
                    }
                });
            }
        });
        lock(&pool).drain(..).for_each(|block| check_and_free(&allocator, block));
        assert!(!allocator.take_shortage());
    }

    #[test]
    fn without_memory_the_application_gets_the_reserve_and_a_writer_waits() {
        let (allocator, layout) = (Allocator::new(), Layout::new::<[u8; 1000]>());
        assert!(allocator.prepare());
        lock(&allocator.pages).allocator_mut().may_grow = false;
        check_and_free(&allocator, filled(&allocator, layout));
        assert!(allocator.take_shortage());
        std::thread::scope(|scope| {
            let (sender, allocated) = mpsc::channel();
            let allocator = &allocator;
            scope.spawn(move || {
                Role::Writer.assume();
                sender.send(filled(allocator, layout))
            });
            while !allocator.take_shortage() {
                std::thread::yield_now();
            }
            assert!(allocated.recv_timeout(3 * RETRY_PERIOD).is_err());
            allocator.reserve(4 * SEGMENT_ALIGNMENT);
            check_and_free(allocator, allocated.recv().unwrap());
        });
    }
}
