//! Per-thread sampling state, looked up by thread id. A thread-local would call `malloc` on its first use.

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering};

use crate::Errno;
use crate::arch::PAGE;
use crate::pages::Pages;
pub use crate::tid::{ThreadKey, Tid};
use crate::trigger::Trigger;
use crate::try_lock::TryLock;

/// One thread's state. Slots are reused but never freed, so a late signal cannot find a dangling one.
pub struct ThreadSlot {
    pub serial: AtomicU32,
    /// The address of the thread's `JavaThread`, or 0.
    pub java_thread: AtomicU64,
    /// The thread's `Thread.getId()`, or 0.
    pub java_id: AtomicU64,
    /// How many wall-clock samples the thread has been asked to take.
    pub wall_due: AtomicU32,
    /// Whether a real-time signal for those samples is pending.
    pub(crate) is_signalled: AtomicBool,
    pub(crate) trigger: TryLock<Trigger>,
    /// The next slot in the list of all slots, and whether this one is in that list.
    next: AtomicPtr<ThreadSlot>,
    is_listed: AtomicBool,
}

/// The head of the list of all slots that have ever been in a table.
static SLOTS: AtomicPtr<ThreadSlot> = AtomicPtr::new(ptr::null_mut());

impl Default for ThreadSlot {
    fn default() -> Self {
        Self {
            serial: AtomicU32::new(0),
            java_thread: AtomicU64::new(0),
            java_id: AtomicU64::new(0),
            wall_due: AtomicU32::new(0),
            is_signalled: AtomicBool::new(false),
            trigger: TryLock::new(Trigger::IDLE),
            next: AtomicPtr::new(ptr::null_mut()),
            is_listed: AtomicBool::new(false),
        }
    }
}

impl ThreadSlot {
    /// Every slot that has ever been in a table. The trigger of an unused slot is idle.
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        // SAFETY: only `add_to_list` stores anything but null, and it stores `&'static Slot`s.
        let follow = |link: &AtomicPtr<Self>| unsafe { link.load(Ordering::Acquire).as_ref() };
        core::iter::successors(follow(&SLOTS), move |slot| follow(&slot.next))
    }

    fn add_to_list(&'static self) {
        if !self.is_listed.swap(true, Ordering::Relaxed) {
            _ = SLOTS.fetch_update(Ordering::AcqRel, Ordering::Acquire, |head| {
                self.next.store(head, Ordering::Release);
                Some(ptr::from_ref(self).cast_mut())
            });
        }
    }

    /// Changes the trigger from outside a handler. Returns `None` while the thread's handler holds the trigger's lock.
    pub fn try_with<R>(&self, change: impl FnOnce(&mut Trigger) -> R) -> Option<R> {
        self.trigger.try_lock().map(|mut trigger| change(&mut trigger))
    }
}

/// A slot pointer for every possible thread id. Only pages that hold a live thread are resident.
pub struct ThreadTable(Pages<AtomicPtr<ThreadSlot>>);

impl ThreadTable {
    pub fn new() -> Result<Self, Errno> {
        Pages::new(Tid::LIMIT as usize).map(Self)
    }

    pub fn get(&self, tid: Tid) -> Option<&'static ThreadSlot> {
        // SAFETY: only `insert` stores anything but null, and it stores a `&'static Slot`.
        unsafe { self.0.get(tid.0 as usize)?.load(Ordering::Acquire).as_ref() }
    }

    pub fn key(&self, tid: Tid) -> ThreadKey {
        ThreadKey { tid, serial: self.get(tid).map_or(0, |slot| slot.serial.load(Ordering::Relaxed)) }
    }

    /// The thread's `Thread.getId()`, or 0 if it is not a Java thread.
    pub fn java_id(&self, tid: Tid) -> u64 {
        self.get(tid).map_or(0, |slot| slot.java_id.load(Ordering::Relaxed))
    }

    /// Calls of this method and of `remove` must not overlap.
    pub fn insert(&self, tid: Tid, slot: &'static ThreadSlot) {
        slot.add_to_list();
        slot.is_signalled.store(false, Ordering::Relaxed);
        if let Some(entry) = self.0.get(tid.0 as usize) {
            entry.store(ptr::from_ref(slot).cast_mut(), Ordering::Release);
        }
    }

    pub fn remove(&self, tid: Tid) {
        const PER_PAGE: usize = PAGE / size_of::<usize>();
        let index = tid.0 as usize;
        let Some(page) = self.0.as_chunks::<PER_PAGE>().0.get(index / PER_PAGE) else { return };
        page[index % PER_PAGE].store(ptr::null_mut(), Ordering::Release);
        if page.iter().all(|entry| entry.load(Ordering::Relaxed).is_null()) {
            // SAFETY: the page is ours and all zeroes, which is how it reads afterwards too.
            unsafe { libc::madvise(page.as_ptr().cast_mut().cast(), PAGE, libc::MADV_DONTNEED) };
        }
    }
}
