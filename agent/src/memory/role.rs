//! Which kind of thread is allocating.

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A thread of the JVM or the application, in one of our callbacks.
    Application,
    /// A thread of ours that may hold a lock which application threads need.
    Agent,
    /// A thread of ours that only writes outputs, and so may wait for memory.
    Writer,
}

/// The allocator has no context but statics. A pthread key serves in place of a thread-local, whose first use in a
/// loaded library calls `malloc`, and aborts the process if that fails.
static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

impl Role {
    pub fn current() -> Self {
        // SAFETY: the key exists, and is never deleted.
        let value =
            KEY.get().copied().flatten().map_or(0, |key| unsafe { libc::pthread_getspecific(key) } as usize);
        [Self::Application, Self::Agent, Self::Writer][value]
    }

    /// Gives the calling thread this role while it does `work`.
    pub fn during<R>(self, work: impl FnOnce() -> R) -> R {
        let earlier = Self::current();
        self.assume();
        let result = work();
        earlier.assume();
        result
    }

    /// Gives the calling thread this role.
    pub fn assume(self) {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is valid for writing.
            (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then_some(key)
        });
        // SAFETY: the key exists, and its value is a plain number.
        key.map(|key| unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(self as usize)) });
    }
}
