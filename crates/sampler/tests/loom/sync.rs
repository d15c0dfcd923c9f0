//! loom's versions of the primitives in the sampler's module `sync`.

pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering, fence};

pub struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    /// Counts as a write, which must happen after every earlier access.
    pub fn get(&self) -> *mut T {
        self.0.with_mut(|pointer| pointer)
    }
}

/// Plain memory, on which loom reports a race. With an atomic it would miss a store that overtakes an earlier load.
#[derive(Default)]
pub struct OrderedWord(loom::cell::Cell<u64>);

// SAFETY: loom runs one thread at a time.
unsafe impl Sync for OrderedWord {}

impl OrderedWord {
    pub fn load(&self, _: Ordering) -> u64 {
        self.0.get()
    }

    pub fn store(&self, value: u64, _: Ordering) {
        self.0.set(value);
    }
}

macro_rules! const_fn {
    ($function:item) => {
        $function
    };
}
pub(crate) use const_fn;
