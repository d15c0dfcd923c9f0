//! Decides which allocations are samples, and records those and their frees.
//!
//! An allocation of at least the interval is always a sample. A smaller one is a sample with the probability
//! `size / interval`, and then counts for a whole interval. Totals are thus unbiased for every size and every pattern.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use jvmprof_sampler::arch::{Registers, page_size};
use jvmprof_sampler::payload::{NativeBlock, Payload, SampleKind};
use jvmprof_sampler::record::{HookedFunction, MarkerKind};
use jvmprof_sampler::{clock, sync_sample};

use crate::current_run;
use crate::hooks::sample;
use crate::native_blocks::BLOCKS;
use crate::process::preserving_errno;

#[repr(align(64))]
struct RandomState(AtomicU64);

// These are statics because the hooks get no argument of ours, and taking the current run on each call would cost too much.
/// 0 while sampling is off, and otherwise at least 1.
static INTERVAL: AtomicU64 = AtomicU64::new(0);
static TRACKS_FREES: AtomicBool = AtomicBool::new(false);
/// Whether all frees are recorded, because all allocations are.
static RECORDS_ALL_FREES: AtomicBool = AtomicBool::new(false);
/// A thread picks one of these by the address of its stack. Threads that share one may overwrite each other's update,
/// which leaves the numbers as random as they were.
static RANDOM: [RandomState; 64] = [const { RandomState(AtomicU64::new(0)) }; 64];

pub fn enable(interval: u64, tracks_frees: bool) {
    RANDOM.iter().for_each(|state| state.0.store(fastrand::u64(..), Relaxed));
    TRACKS_FREES.store(tracks_frees, Relaxed);
    RECORDS_ALL_FREES.store(tracks_frees && interval <= 1, Relaxed);
    INTERVAL.store(interval.max(1), Relaxed);
}

pub fn disable() {
    INTERVAL.store(0, Relaxed);
    RECORDS_ALL_FREES.store(false, Relaxed);
}

#[inline(always)]
fn is_drawn(size: u64) -> bool {
    let interval = INTERVAL.load(Relaxed);
    let stack = std::ptr::from_ref(&interval) as u64 >> 16;
    let state =
        &RANDOM[(stack.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RANDOM.len().ilog2())) as usize].0;
    let mut random = fastrand::Rng::with_seed(state.load(Relaxed));
    let drawn = (u128::from(random.u64(..)) * u128::from(interval)) >> u64::BITS;
    state.store(random.get_seed(), Relaxed);
    (drawn as u64) < size && interval != 0
}

/// Samples an allocation that has succeeded if `address` is not 0. This must be inlined into the hook, whose frame the
/// stack walk starts from.
#[inline(always)]
pub fn on_allocation(function: HookedFunction, address: u64, size: u64) {
    if is_drawn(size) && address != 0 {
        record(function, &Registers::here(), NativeBlock { address, size });
    }
}

#[cold]
#[inline(never)]
fn record(function: HookedFunction, at: &Registers, block: NativeBlock) {
    preserving_errno(|| {
        if !sample::is_wanted() {
            return;
        }
        let Some(reference) = (if TRACKS_FREES.load(Relaxed) { BLOCKS.add(block.address) } else { Some(0) })
        else {
            return sync_sample::count_dropped(SampleKind::NativeMemory);
        };
        let (payload, weight) =
            (Payload::NativeAllocation { block, reference }, block.size.max(INTERVAL.load(Relaxed)));
        if !sample::record(function, at, payload, clock::now(), weight) {
            BLOCKS.take(block.address);
        }
    });
}

/// Call this before the block is freed, since another thread may then get its address. Returns the block's reference if
/// it was tracked.
#[inline(always)]
pub fn before_free(address: u64) -> Option<u64> {
    (address != 0 && (BLOCKS.may_have(address) || RECORDS_ALL_FREES.load(Relaxed)))
        .then(|| untrack(address))?
}

#[inline(never)]
fn untrack(address: u64) -> Option<u64> {
    let reference = BLOCKS.take(address);
    if reference.is_some() || RECORDS_ALL_FREES.load(Relaxed) && sample::is_wanted() {
        record_free(address);
    }
    reference
}

fn record_free(address: u64) {
    if current_run::exists() {
        preserving_errno(|| sync_sample::mark(MarkerKind::Free, clock::now(), address, &[]));
    }
}

/// A mapping is known by its middle page. It thus still counts after its ends have been unmapped to align it, and no longer
/// after one call has unmapped it along with its neighbours.
pub fn middle_page(start: u64, len: u64) -> u64 {
    (start + len / 2) & !(page_size() as u64 - 1)
}

/// Call this before the range is unmapped. Returns whether it held a tracked mapping.
pub fn before_unmapping(start: u64, len: u64) -> bool {
    let (page, mut was_tracked) = (page_size() as u64, false);
    if TRACKS_FREES.load(Relaxed) && start.is_multiple_of(page) {
        BLOCKS.take_pages(start..start.saturating_add(len), page, |address| {
            was_tracked = true;
            record_free(address);
        });
    }
    was_tracked
}
