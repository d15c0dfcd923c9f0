//! The primitives of the lock-free structures. `tests/loom` compiles those structures against another version of this
//! module, and so checks their memory orderings.

pub(crate) use core::cell::UnsafeCell;
pub(crate) use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering, fence};

/// A word that threads use in turns, with other atomics ordering the turns. The models treat a race on it as an error.
pub(crate) type OrderedWord = AtomicU64;

/// Defines a `const fn`. In the models the function is not `const`, because loom creates its atomics at run time.
macro_rules! const_fn {
    ($visibility:vis fn $($rest:tt)*) => { $visibility const fn $($rest)* };
}
pub(crate) use const_fn;
