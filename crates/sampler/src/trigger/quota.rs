//! Keeps counters and timers within the kernel limits that they share with the application, which has priority.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use core::time::Duration;

use super::error::Denial;
use crate::clock::{self, nanos};
use crate::procfs;
use crate::syscall::{input, output, soft_limit, syscall};
use crate::tid::Tid;

/// A counter is opened only if at least half of this many of the highest descriptor numbers are free.
const WATCHED_DESCRIPTORS: usize = 32;

/// Checks that borrowing a descriptor for a moment cannot make the application's own `open` fail.
///
/// The kernel hands out the lowest free number, so the highest ones are the last to go. `ppoll` tells which of them are
/// closed without opening anything.
pub(super) fn check_descriptors() -> Result<(), Denial> {
    let limit = soft_limit(libc::RLIMIT_NOFILE).min(i32::MAX as u64) as i32;
    let mut highest: [libc::pollfd; WATCHED_DESCRIPTORS] =
        core::array::from_fn(|index| libc::pollfd { fd: limit - 1 - index as i32, events: 0, revents: 0 });
    let no_wait = clock::timespec(0);
    // SAFETY: the array has that many entries. The kernel writes nothing back to a timeout of zero.
    _ = unsafe {
        syscall(libc::SYS_ppoll, [output(&mut highest), WATCHED_DESCRIPTORS as u64, input(&no_wait)])
    };
    let free = highest.iter().filter(|entry| entry.revents == libc::POLLNVAL).count();
    if free >= WATCHED_DESCRIPTORS / 2 { Ok(()) } else { Err(Denial::Descriptors) }
}

static TIMERS: AtomicU64 = AtomicU64::new(0);

/// The entry in the signal queue that the kernel reserves for a timer for as long as the timer exists.
pub(super) struct TimerReservation(());

impl TimerReservation {
    /// Timers get at most half of `RLIMIT_SIGPENDING`.
    pub fn take() -> Result<Self, Denial> {
        let (earlier, reservation) = (TIMERS.fetch_add(1, Relaxed), Self(()));
        if earlier < soft_limit(libc::RLIMIT_SIGPENDING) / 2 {
            Ok(reservation)
        } else {
            Err(Denial::SignalQueue)
        }
    }
}

impl Drop for TimerReservation {
    fn drop(&mut self) {
        TIMERS.fetch_sub(1, Relaxed);
    }
}

/// How many real-time signals one counter may queue for a thread that blocks them.
pub(super) fn queued_signals_per_counter() -> u32 {
    (soft_limit(libc::RLIMIT_SIGPENDING) / 64).clamp(1, u32::MAX.into()) as u32
}

/// Mappings are counted only from this many counters on. Fewer take no more mappings than a few libraries do.
const MIN_WATCHED_COUNTERS: u32 = 64;
/// Counting takes about a microsecond for each mapping. The pause before the next count is this many times as long as
/// the count took.
const RECOUNT_PAUSE_FACTOR: u32 = 1000;
const MIN_RECOUNT_PAUSE: Duration = Duration::from_secs(1);

static COUNTERS: AtomicU32 = AtomicU32::new(0);
/// How many counters there was room for when the mappings were last counted.
static MAX_COUNTERS: AtomicU32 = AtomicU32::new(u32::MAX);
/// The mappings are counted again when there are this many counters, or at this time since boot, in nanoseconds.
static RECOUNT_AT_COUNTERS: AtomicU32 = AtomicU32::new(MIN_WATCHED_COUNTERS);
static RECOUNT_AT_TIME: AtomicU64 = AtomicU64::new(0);

/// Accounts for the mapping that one counter holds.
pub(super) struct MappingReservation(());

impl MappingReservation {
    pub fn take() -> Self {
        COUNTERS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for MappingReservation {
    fn drop(&mut self) {
        COUNTERS.fetch_sub(1, Relaxed);
    }
}

/// The number of counters that leaves an eighth of `limit` free, if `counters` of the `used` mappings are counters.
fn room_for_counters(limit: u64, used: u64, counters: u32) -> u32 {
    (limit - limit / 8 + u64::from(counters)).saturating_sub(used).min(u32::MAX.into()) as u32
}

fn count_mappings() -> Option<()> {
    check_descriptors().ok()?;
    let own_cpu = || clock::thread_cpu(Tid::current()).unwrap_or_default();
    let (start, counters) = (own_cpu(), COUNTERS.load(Relaxed));
    RECOUNT_AT_COUNTERS.store(counters + MIN_WATCHED_COUNTERS.max(counters / 4), Relaxed);
    let limit = procfs::number_after(c"/proc/sys/vm/max_map_count", b"").ok().flatten();
    let used = limit.and_then(|_| procfs::count_lines(c"/proc/self/maps").ok());
    let pause = (own_cpu().saturating_sub(start) * RECOUNT_PAUSE_FACTOR).max(MIN_RECOUNT_PAUSE);
    RECOUNT_AT_TIME.store(nanos(clock::now() + pause), Relaxed);
    MAX_COUNTERS.store(room_for_counters(limit?, used?, counters), Relaxed);
    Some(())
}

/// Checks that one more counter leaves the application room under `vm.max_map_count`. Not for signal handlers.
pub(super) fn check_mappings() -> Result<(), Denial> {
    if COUNTERS.load(Relaxed) >= RECOUNT_AT_COUNTERS.load(Relaxed) {
        count_mappings();
    }
    if COUNTERS.load(Relaxed) < MAX_COUNTERS.load(Relaxed) { Ok(()) } else { Err(Denial::Mappings) }
}

/// Counts the mappings again if that is due, so that an application that grows is noticed.
pub(crate) fn poll_mappings() {
    let counters = COUNTERS.load(Relaxed);
    if counters < MIN_WATCHED_COUNTERS && counters < MAX_COUNTERS.load(Relaxed) {
        RECOUNT_AT_COUNTERS.store(MIN_WATCHED_COUNTERS, Relaxed);
    } else if nanos(clock::now()) >= RECOUNT_AT_TIME.load(Relaxed) {
        count_mappings();
    }
}

pub(crate) fn has_too_many_counters() -> bool {
    COUNTERS.load(Relaxed) > MAX_COUNTERS.load(Relaxed)
}

/// Discards the mapping count of an earlier session.
pub(crate) fn reset_mappings() {
    MAX_COUNTERS.store(u32::MAX, Relaxed);
    RECOUNT_AT_COUNTERS.store(MIN_WATCHED_COUNTERS, Relaxed);
    RECOUNT_AT_TIME.store(0, Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_get_only_what_leaves_an_eighth_of_the_mappings_free() {
        assert_eq!(room_for_counters(8000, 3000, 1000), 5000);
        assert_eq!(room_for_counters(8000, 7400, 1000), 600);
        assert_eq!(room_for_counters(8000, 7900, 100), 0);
        assert_eq!(room_for_counters(1 << 40, 300, 0), u32::MAX);
    }
}
