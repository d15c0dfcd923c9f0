//! Which threads wall-clock sampling covers under the option `filter`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use jvmprof_sampler::threads::{ThreadSlot, Tid};

use crate::sync::lock;

/// An application that never removes its threads loses the oldest beyond this many.
const MAX_ADDED: usize = 1 << 16;

/// The `Thread.getId()` of each thread that the application has added. This is a static because it may do so between runs.
static ADDED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

pub fn set(java_id: u64, is_added: bool) {
    let mut added = lock(&ADDED);
    if is_added {
        added.insert(java_id)
    } else {
        added.remove(&java_id)
    };
    if added.len() > MAX_ADDED {
        added.pop_first();
    }
}

pub(super) fn covers(ids: &[RangeInclusive<u32>], tid: Tid, slot: &ThreadSlot) -> bool {
    ids.iter().any(|range| range.contains(&tid.0))
        || lock(&ADDED).contains(&slot.java_id.load(Ordering::Relaxed))
}
