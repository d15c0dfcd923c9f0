//! A lock that can be tried but never waited for, so that signal handlers can use it.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use crate::sync::{AtomicBool, Ordering, UnsafeCell, const_fn};

pub struct TryLock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `held` gives the value to one thread at a time.
unsafe impl<T: Send> Sync for TryLock<T> {}

/// Exclusive access to a [`TryLock`]'s value. Sharing the guard shares the value, so that needs `T: Sync`:
///
/// ```compile_fail,E0277
/// fn share<T: Sync>() {}
/// share::<jvmprof_sampler::try_lock::TryLockGuard<core::cell::Cell<u8>>>();
/// ```
pub struct TryLockGuard<'a, T>(&'a TryLock<T>, PhantomData<&'a mut T>);

impl<T> TryLock<T> {
    const_fn! {
        pub fn new(value: T) -> Self {
            Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
        }
    }

    pub fn try_lock(&self) -> Option<TryLockGuard<'_, T>> {
        (!self.held.swap(true, Ordering::Acquire)).then(|| TryLockGuard(self, PhantomData))
    }
}

impl<T> Deref for TryLockGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard is the only one.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for TryLockGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard is the only one.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for TryLockGuard<'_, T> {
    fn drop(&mut self) {
        self.0.held.store(false, Ordering::Release);
    }
}
