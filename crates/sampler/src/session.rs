//! The state that signal handlers share during one profiling run: settings, rings and counts of dropped samples.

use core::ptr;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use core::time::Duration;

use crate::clock::{self, nanos};
use crate::fault;
use crate::handover::Handover;
use crate::hotspot::method::MAX_DEFINITION_WORDS;
use crate::jvm::Jvm;
use crate::pages::Pages;
use crate::payload::SampleKind;
use crate::record::PackedFrame;
use crate::ring::Ring;
use crate::scope::{Gate, RootFrames, Scheduling};
use crate::syscall::{Errno, syscall};
use crate::threads::{ThreadTable, Tid};
use crate::trigger::{ArmError, ERROR_KINDS, ErrorLog, Trigger, quota};
use crate::try_lock::{TryLock, TryLockGuard};
use crate::unwind::debug_frames::DebugFrames;
use crate::walk::{self, WalkContext, Walker};

const MAX_SHARDS: usize = 32;
const MIN_RING_WORDS: usize = 32 * 1024;
const _: () = assert!(MAX_DEFINITION_WORDS < MIN_RING_WORDS * 3 / 4);
/// Rings are sized to outlast a collector stall of this length, such as loading the kernel's symbols.
const MAX_COLLECTOR_STALL: Duration = Duration::from_millis(400);
/// The size of a sample of 60 frames.
const TYPICAL_SAMPLE_WORDS: u64 = 128;
/// Longer class names are truncated to this many bytes.
pub(crate) const MAX_CLASS_NAME_BYTES: usize = 8192;
/// The maximum number of kernel frames in a sample. By default the kernel records at most 127.
pub(crate) const MAX_KERNEL_FRAMES: usize = 128;

/// The inputs that determine the number and size of a session's rings.
#[derive(Clone, Copy, Debug)]
pub struct RingSizing {
    pub processors: usize,
    /// The time between two samples on one processor.
    pub interval: Duration,
    /// Rings grow for short intervals until they take this many bytes in total.
    pub memory: usize,
    /// How many agent threads walk the stacks of other threads. At most two are supported.
    pub remote_walkers: usize,
}

impl RingSizing {
    /// A handler that is preempted keeps its shard, so there are more shards than processors.
    fn shards(&self) -> usize {
        (2 + 2 * self.processors).min(MAX_SHARDS)
    }

    fn ring_words(&self, depth: usize) -> usize {
        let in_a_stall = nanos(MAX_COLLECTOR_STALL) / nanos(self.interval).max(1) * TYPICAL_SAMPLE_WORDS;
        let wanted = in_a_stall as usize * self.processors.div_ceil(self.shards());
        let affordable = 1 << (self.memory / size_of::<u64>() / self.shards()).max(1).ilog2();
        // A ring always has room for several stacks of the maximum depth.
        wanted.min(affordable).max(depth * size_of::<PackedFrame>()).max(MIN_RING_WORDS)
    }
}

/// The buffers that a handler uses while it takes a sample. They are too large for a small thread stack.
pub(crate) struct Scratch {
    pub kernel: Pages<PackedFrame>,
    pub class: Pages<u64>,
    pub root: RootFrames,
    pub walk: Walker,
}

pub(crate) struct Shard {
    pub ring: Ring,
    /// Only the holder of this lock may write to the ring.
    pub scratch: TryLock<Scratch>,
    /// The number of stack walks and their total duration in nanoseconds.
    walks: [AtomicU64; 2],
}

impl Shard {
    fn new(walk: &walk::WalkSettings, words: usize) -> Result<Self, Errno> {
        let (kernel, class) = (Pages::new(MAX_KERNEL_FRAMES)?, Pages::new(1 + MAX_CLASS_NAME_BYTES / 8)?);
        let scratch =
            TryLock::new(Scratch { kernel, class, root: Default::default(), walk: Walker::new(walk)? });
        Ok(Self { ring: Ring::new(words)?, scratch, walks: Default::default() })
    }

    /// Adds a walk to the statistics. Only the holder of the shard's lock may call this.
    pub fn count_walk(&self, time: Duration) {
        for (sum, amount) in self.walks.iter().zip([1, nanos(time)]) {
            sum.store(sum.load(Ordering::Relaxed) + amount, Ordering::Relaxed);
        }
    }
}

pub struct Session {
    pub(crate) walk: walk::WalkSettings,
    pub threads: &'static ThreadTable,
    pub debug_frames: DebugFrames,
    pub(crate) definition_epoch: AtomicU64,
    /// The shards have their own mapping, because a session is created on a stack that may be as small as `-Xss`
    /// allows.
    shards: Pages<Option<Shard>>,
    pub(crate) remote_walkers: [Option<Shard>; 2],
    /// The weight of a wall-clock sample, in nanoseconds.
    pub wall_interval: u64,
    pub gate: Gate,
    pub scheduling: Scheduling,
    /// The period of the process-wide timer, or 0 if threads have their own triggers.
    process_period: u64,
    /// The CPU time of the process that this timer's samples have accounted for so far.
    process_sampled: AtomicU64,
    dropped: [AtomicU64; SampleKind::ALL.len()],
    pub(crate) dropped_markers: AtomicU64,
    errors: ErrorLog,
    /// The futex on which the collector sleeps. It is 1 once a wakeup has been requested.
    wakeup: AtomicU32,
}

static ACTIVE: Handover<Session> = Handover::new();

impl Session {
    /// `process_timer` is the period of the process-wide timer, if the session samples with `itimer`.
    pub fn new(
        threads: &'static ThreadTable,
        walk: walk::WalkSettings,
        load: RingSizing,
        process_timer: Option<Duration>,
    ) -> Result<Self, Errno> {
        let mut session = Self {
            walk,
            threads,
            debug_frames: DebugFrames::default(),
            definition_epoch: AtomicU64::new(0),
            shards: Pages::of_none(load.shards())?,
            process_period: process_timer.map_or(0, nanos),
            process_sampled: AtomicU64::new(nanos(clock::process_cpu())),
            dropped: Default::default(),
            errors: ErrorLog::default(),
            remote_walkers: [const { None }; 2],
            wall_interval: 0,
            gate: Gate::default(),
            scheduling: Scheduling::default(),
            dropped_markers: AtomicU64::new(0),
            wakeup: AtomicU32::new(0),
        };
        let words = load.ring_words(walk.depth);
        for shard in session.shards.iter_mut() {
            *shard = Some(Shard::new(&walk, words)?);
        }
        for shard in session.remote_walkers.iter_mut().take(load.remote_walkers) {
            *shard = Some(Shard::new(&walk, words)?);
        }
        Ok(session)
    }

    /// Publishes this session to signal handlers.
    ///
    /// # Safety
    /// The session must not be moved or dropped until [`Session::deactivate`] has returned true.
    pub unsafe fn activate(&self) {
        quota::reset_mappings();
        fault::poll();
        // SAFETY: the caller makes the same promise.
        unsafe { ACTIVE.publish(self) };
    }

    /// Hides the session from new signal handlers, and returns whether all running handlers have finished.
    pub fn deactivate() -> bool {
        ACTIVE.withdraw()
    }

    pub(crate) fn with_active<R>(work: impl FnOnce(&Self) -> R) -> Option<R> {
        ACTIVE.with(work)
    }

    /// Locks the thread's preferred shard, or else any other shard that is free.
    pub(crate) fn claim(&self, tid: Tid) -> Option<(&Shard, TryLockGuard<'_, Scratch>)> {
        (0..self.shards.len()).find_map(|step| {
            let shard = self.shards.get((tid.0 as usize + step).checked_rem(self.shards.len())?)?.as_ref()?;
            Some((shard, shard.scratch.try_lock()?))
        })
    }

    pub(crate) fn walk_context<'a>(&'a self, shard: &'a Shard, java_id: u64) -> WalkContext<'a> {
        let definition_epoch = self.definition_epoch.load(Ordering::Relaxed);
        WalkContext {
            settings: &self.walk,
            ring: &shard.ring,
            debug_frames: &self.debug_frames,
            definition_epoch,
            java_id,
        }
    }

    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        self.shards.iter().chain(&self.remote_walkers).flatten().map(|shard| &shard.ring)
    }

    /// How many stacks have been walked, and how long that took.
    pub fn walks(&self) -> (u64, Duration) {
        let sum = |index: usize| {
            self.shards.iter().flatten().map(move |shard| shard.walks[index].load(Ordering::Relaxed))
        };
        (sum(0).sum(), Duration::from_nanos(sum(1).sum()))
    }

    /// Starts a new epoch, in which handlers define each method again before they refer to it.
    pub fn start_definition_epoch(&self) {
        self.definition_epoch.fetch_add(1, Ordering::Relaxed);
    }

    /// The count and weight of the samples that are due on the process-wide timer, or `None` if it is not in use. Its
    /// signals coalesce without an overrun count, so the count comes from the process's CPU clock.
    pub(crate) fn take_process_due(&self) -> Option<(u32, u64)> {
        let period = core::num::NonZeroU64::new(self.process_period)?;
        let now = nanos(clock::process_cpu());
        let sampled = self.process_sampled.load(Ordering::Relaxed);
        let owed = now.saturating_sub(sampled) / period;
        let next = sampled + owed * period.get();
        let won = self.process_sampled.compare_exchange(sampled, next, Ordering::Relaxed, Ordering::Relaxed);
        Some((if won.is_ok() { owed as u32 } else { 0 }, period.get()))
    }

    pub fn count_dropped(&self, source: SampleKind, samples: u32) {
        self.dropped.get(source as usize).map(|dropped| dropped.fetch_add(samples.into(), Ordering::Relaxed));
    }

    /// Counts execution samples that were due in `tid` and never reached its handler. The processor of such a sample is
    /// unknown, so it counts as dropped if the thread may run on the target processor.
    pub fn count_undelivered(&self, tid: Tid, samples: u32) {
        if samples > 0 && self.scheduling.may_run_on_target(tid) {
            self.count_dropped(SampleKind::Execution, samples);
        }
    }

    /// The samples dropped since the last call.
    pub fn take_dropped(&self, source: SampleKind) -> u64 {
        self.dropped[source as usize].swap(0, Ordering::Relaxed)
    }

    /// How many markers have found no room in a ring so far.
    pub fn dropped_markers(&self) -> u64 {
        self.dropped_markers.load(Ordering::Relaxed)
    }

    /// Records the error in `outcome`, if any, for [`Self::poll_errors`] to report.
    pub fn record_error(&self, outcome: Result<(), ArmError>) {
        outcome.unwrap_or_else(|error| self.errors.add(error));
    }

    /// Adapts to what the application has done to the process since the last call, and returns the latest error of each
    /// kind. This must be called several times a second, and not from a signal handler.
    pub fn poll_errors(&self) -> [Option<ArmError>; ERROR_KINDS] {
        fault::poll();
        quota::poll_mappings();
        for slot in self.threads.slots().take_while(|_| quota::has_too_many_counters()) {
            let release = |trigger: &mut Trigger| Some((trigger.tid(), trigger.release_mapping()?));
            if let Some((tid, (undelivered, outcome))) = slot.try_with(release).flatten() {
                self.count_undelivered(tid, undelivered);
                self.record_error(outcome);
            }
        }
        if Jvm::lacks_thread_key() {
            self.errors.add(ArmError::UnknownLibc);
        }
        self.errors.all()
    }

    /// Wakes the collector. It does not block.
    pub fn wake_collector(&self) {
        if self.wakeup.swap(1, Ordering::AcqRel) == 0 {
            self.futex(libc::FUTEX_WAKE, 1, ptr::null());
        }
    }

    /// Sleeps until [`Self::wake_collector`] is called or `timeout` has passed, and returns whether it was called. Only
    /// the collector may call this.
    pub fn wait_for_wakeup(&self, timeout: Duration) -> bool {
        self.futex(libc::FUTEX_WAIT, 0, &clock::timespec(nanos(timeout)));
        self.wakeup.swap(0, Ordering::AcqRel) != 0
    }

    fn futex(&self, operation: i32, value: u32, timeout: *const libc::timespec) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: `wakeup` is an aligned 32-bit word, and `timeout` is null or valid.
        _ = unsafe {
            syscall(
                libc::SYS_futex,
                [self.wakeup.as_ptr() as u64, operation as u64, value.into(), timeout as u64],
            )
        };
    }
}
