//! Times the waits for pthread mutexes and read-write locks.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use jvmprof_model::{Metric, SampleKind};
use jvmprof_options::Options;
use jvmprof_sampler::arch::Registers;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::payload::Payload;
use jvmprof_sampler::record::HookedFunction;

use crate::bernoulli::bernoulli_trial;
use crate::context::{Engine, RunContext};
use crate::hooks::engine_hooks::{HookSet, definition};
use crate::hooks::{ImportHook, sample};
use crate::process::preserving_errno;

type LockFunction = unsafe extern "C" fn(*mut c_void) -> c_int;

const OFF: u64 = u64::MAX;
/// Each locking function, the one that tries the same without waiting, and its hook.
const FUNCTIONS: [(&CStr, &CStr, HookedFunction, LockFunction); 3] = [
    (c"pthread_mutex_lock", c"pthread_mutex_trylock", HookedFunction::MutexLock, hook::<0>),
    (c"pthread_rwlock_rdlock", c"pthread_rwlock_tryrdlock", HookedFunction::ReadLock, hook::<1>),
    (c"pthread_rwlock_wrlock", c"pthread_rwlock_trywrlock", HookedFunction::WriteLock, hook::<2>),
];

// These are statics because the hooks get no argument of ours, and may be called after their run has ended.
static THRESHOLD: AtomicU64 = AtomicU64::new(OFF);
/// The addresses of the two functions in each row of [`FUNCTIONS`].
static ORIGINALS: [[AtomicU64; 2]; 3] = [const { [const { AtomicU64::new(0) }; 2] }; 3];

struct NativeLocks {
    threshold: Duration,
    hooks: HookSet,
}

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let Some(threshold) = options.events.native_lock else { return Ok(None) };
    let hooks = FUNCTIONS.iter().zip(&ORIGINALS).filter_map(|(&(name, try_name, _, hook), originals)| {
        let found = [definition(name)?, definition(try_name)?];
        originals.iter().zip(found).for_each(|(original, address)| original.store(address, Relaxed));
        Some(ImportHook { name, from: found[0], to: hook as *const () as u64 })
    });
    Ok(Some(Arc::new(NativeLocks {
        threshold,
        hooks: HookSet { hooks: hooks.collect(), exempt: Vec::new() },
    })))
}

impl Engine for NativeLocks {
    fn describe(&self) -> Option<String> {
        Some(format!("native locks (threshold {:?})", self.threshold))
    }

    fn metrics(&self) -> Vec<Metric> {
        vec![Metric::of(SampleKind::NativeLock, nanos(self.threshold))]
    }

    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        THRESHOLD.store(nanos(self.threshold), Relaxed);
        self.hooks.install();
        Ok(())
    }

    fn stop(&self, _: &RunContext) {
        THRESHOLD.store(OFF, Relaxed);
        self.hooks.remove();
    }
}

unsafe extern "C" fn hook<const ROW: usize>(lock: *mut c_void) -> c_int {
    // SAFETY: the hook is installed only after both addresses have been set, and passes its argument on.
    let call = |index: usize| unsafe {
        std::mem::transmute::<u64, LockFunction>(ORIGINALS[ROW][index].load(Relaxed))(lock)
    };
    // Any other result is also what the waiting function would have returned.
    let tried = call(1);
    if tried != libc::EBUSY {
        return tried;
    }
    let (start, result) = (clock::now(), call(0));
    record(FUNCTIONS[ROW].2, &Registers::here(), lock as u64, start);
    result
}

/// A wait below the threshold is sampled by chance, and then counts for the whole threshold.
#[inline(never)]
fn record(function: HookedFunction, at: &Registers, address: u64, start: Duration) {
    preserving_errno(|| {
        let (end, threshold) = (clock::now(), THRESHOLD.load(Relaxed));
        let duration = end.saturating_sub(start);
        if threshold != OFF && bernoulli_trial(nanos(duration), threshold, nanos(end)) && sample::is_wanted()
        {
            let payload = Payload::NativeLock { address, duration };
            sample::record(function, at, payload, start, nanos(duration).max(threshold));
        }
    });
}
