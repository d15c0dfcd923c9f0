//! The time of each thread's latest sample, for applications that keep a span only if it holds one.

use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use core::time::Duration;

use crate::Errno;
use crate::clock::nanos;
use crate::pages::Pages;
use crate::tid::Tid;

/// A word for every possible thread id. Only the pages of threads that have asked for theirs are resident.
pub struct LastSampleTimes {
    times: Pages<AtomicU64>,
    /// One bit for each thread that has asked.
    wanted: Pages<AtomicU64>,
}

static TABLE: AtomicPtr<LastSampleTimes> = AtomicPtr::new(ptr::null_mut());

impl LastSampleTimes {
    pub fn new() -> Result<Self, Errno> {
        Ok(Self { times: Pages::new(Tid::LIMIT as usize)?, wanted: Pages::new(Tid::LIMIT as usize / 64)? })
    }

    pub fn publish(&'static self) {
        TABLE.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
    }

    /// The word that from now on holds the time of the calling thread's latest sample, in nanoseconds since boot.
    pub fn of_current_thread(&self) -> Option<&AtomicU64> {
        let index = Tid::current().0 as usize;
        self.wanted.get(index / 64)?.fetch_or(1 << (index % 64), Ordering::Relaxed);
        self.times.get(index)
    }
}

#[inline]
pub fn note(tid: Tid, time: Duration) -> Option<()> {
    // SAFETY: only `publish` stores anything but null, and it stores a `&'static LastSampleTimes`.
    let (table, index) = (unsafe { TABLE.load(Ordering::Acquire).as_ref() }?, tid.0 as usize);
    let is_wanted = table.wanted.get(index / 64)?.load(Ordering::Relaxed) >> (index % 64) & 1 != 0;
    table.times.get(index).filter(|_| is_wanted).map(|word| word.store(nanos(time), Ordering::Relaxed))
}
