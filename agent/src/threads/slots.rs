//! The per-thread slots that signal handlers use, which all runs share.

use std::sync::{Mutex, OnceLock};

use jvmprof_sampler::Errno;
use jvmprof_sampler::threads::{ThreadSlot, ThreadTable};

use crate::sync::lock;

pub struct Slots {
    pub table: ThreadTable,
    free_list: Mutex<Vec<&'static ThreadSlot>>,
}

impl Slots {
    pub fn get() -> Result<&'static Self, Errno> {
        /// This is a static because a signal can arrive after its run has ended, and must find no freed slot.
        static SLOTS: OnceLock<Slots> = OnceLock::new();
        if let Some(slots) = SLOTS.get() {
            return Ok(slots);
        }
        let table = ThreadTable::new()?;
        Ok(SLOTS.get_or_init(|| Self { table, free_list: Mutex::default() }))
    }

    pub(super) fn take(&self) -> &'static ThreadSlot {
        lock(&self.free_list).pop().unwrap_or_else(|| Box::leak(Box::default()))
    }

    pub(super) fn release(&self, slot: &'static ThreadSlot) {
        lock(&self.free_list).push(slot);
    }
}
