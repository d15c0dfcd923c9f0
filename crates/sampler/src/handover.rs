//! Lends a value to signal handlers, and tells its owner when the last of them has finished with it.

use core::ptr;

use crate::sync::{AtomicPtr, AtomicU32, Ordering, const_fn};

pub(crate) struct Handover<T> {
    value: AtomicPtr<T>,
    /// The number of calls of `with` that are under way.
    in_flight: AtomicU32,
}

impl<T: Sync> Handover<T> {
    const_fn! {
        pub fn new() -> Self {
            Self { value: AtomicPtr::new(ptr::null_mut()), in_flight: AtomicU32::new(0) }
        }
    }

    /// # Safety
    /// The value must not be moved or dropped until [`Self::withdraw`] has returned true.
    pub unsafe fn publish(&self, value: &T) {
        self.value.store(ptr::from_ref(value).cast_mut(), Ordering::Release);
    }

    /// Hides the value from later calls of [`Self::with`], and returns whether all earlier calls have finished.
    pub fn withdraw(&self) -> bool {
        self.value.store(ptr::null_mut(), Ordering::Relaxed);
        // Unlike a load, this is ordered with every increment: it sees the increment, or that caller sees the null.
        self.in_flight.fetch_add(0, Ordering::AcqRel) == 0
    }

    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> Option<R> {
        self.in_flight.fetch_add(1, Ordering::Acquire);
        // SAFETY: a published value stays alive until it is hidden and `in_flight` has been seen at zero.
        let result = unsafe { self.value.load(Ordering::Acquire).as_ref() }.map(work);
        self.in_flight.fetch_sub(1, Ordering::Release);
        result
    }
}
