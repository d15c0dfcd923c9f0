//! Which samples a session takes, and the root frames that say how their thread was scheduled.

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use crate::record::{PackedFrame, RawFrame};
use crate::syscall::{output, syscall};
use crate::tid::Tid;

/// The most processors that Linux can be built for.
const MAX_PROCESSORS: usize = 8192;

/// While the gate is closed, no sample is taken, and none counts as dropped.
#[derive(Default)]
pub struct Gate {
    is_closed: AtomicBool,
    /// If not null, the gate is open only while this word has `expected`.
    watched: AtomicPtr<AtomicU64>,
    expected: AtomicU64,
}

impl Gate {
    pub fn set_open(&self, is_open: bool) {
        self.is_closed.store(!is_open, Ordering::Release);
    }

    /// Opens the gate until `word` changes from `value`.
    pub fn open_while(&self, word: &'static AtomicU64, value: u64) {
        self.expected.store(value, Ordering::Relaxed);
        self.watched.store(ptr::from_ref(word).cast_mut(), Ordering::Relaxed);
        self.set_open(true);
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        // SAFETY: only `open_while` stores anything but null, and it stores a `&'static AtomicU64`.
        let watched = || unsafe { self.watched.load(Ordering::Relaxed).as_ref() };
        !self.is_closed.load(Ordering::Acquire)
            && watched()
                .is_none_or(|word| word.load(Ordering::Relaxed) == self.expected.load(Ordering::Relaxed))
    }
}

/// The options that concern the kernel's scheduler.
#[derive(Clone, Copy, Default)]
pub struct Scheduling {
    pub records_policy: bool,
    /// This option and the next apply only to execution samples.
    pub records_cpu: bool,
    pub target_cpu: Option<u32>,
}

pub(crate) type RootFrames = [PackedFrame; 2];

fn current_cpu() -> u32 {
    let mut cpu = 0u32;
    // SAFETY: `cpu` is valid for writing, and the other results are not wanted.
    _ = unsafe { syscall(libc::SYS_getcpu, [output(&mut cpu), 0, 0]) };
    cpu
}

impl Scheduling {
    /// Whether the calling thread's execution samples are wanted, on the processor that it now runs on.
    #[inline]
    pub(crate) fn is_on_target(&self) -> bool {
        self.target_cpu.is_none_or(|cpu| cpu == current_cpu())
    }

    /// Whether the affinity of `tid` allows the target processor. A thread whose affinity is unknown may run anywhere.
    pub(crate) fn may_run_on_target(&self, tid: Tid) -> bool {
        self.target_cpu.is_none_or(|cpu| {
            let mut mask = [0u64; MAX_PROCESSORS / 64];
            let arguments = [tid.0.into(), size_of_val(&mask) as u64, output(&mut mask)];
            // SAFETY: `mask` is valid for writing that many bytes.
            let is_known = unsafe { syscall(libc::SYS_sched_getaffinity, arguments) }.is_ok();
            !is_known || mask.get(cpu as usize / 64).is_some_and(|word| word >> (cpu % 64) & 1 == 1)
        })
    }

    /// The frames that go below the stack of `tid`. Only the thread itself takes execution samples.
    #[inline(never)]
    pub(crate) fn root_frames<'a>(
        &self,
        tid: Tid,
        is_execution: bool,
        buffer: &'a mut RootFrames,
    ) -> &'a [PackedFrame] {
        let mut len = 0;
        let mut push = |frame: RawFrame| {
            if let Some(free) = buffer.get_mut(len) {
                (*free, len) = (frame.pack(), len + 1);
            }
        };
        if self.records_policy {
            // SAFETY: the call takes a plain number.
            let policy = unsafe { syscall(libc::SYS_sched_getscheduler, [tid.0.into()]) }.unwrap_or(0);
            push(RawFrame::Policy(policy as i32 & !libc::SCHED_RESET_ON_FORK));
        }
        if self.records_cpu && is_execution {
            push(RawFrame::Cpu(current_cpu()));
        }
        buffer.get(..len).unwrap_or_default()
    }
}
