//! The names of the JVM's stubs, which are generated code that belongs to no Java method.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Stubs lie inside larger blobs, which have names too. A lookup passes at most this many stubs to find the enclosing
/// blob.
const MAX_STUBS_PER_BLOB: usize = 4096;

/// A start and an end, ordered so that going backwards from an address finds the innermost stub first.
type Extent = (u64, Reverse<u64>);

#[derive(Default)]
pub struct Stubs(Mutex<BTreeMap<Extent, Box<str>>>);

impl Stubs {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Extent, Box<str>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, name: &str, code: Range<u64>) {
        self.lock().insert((code.start, Reverse(code.end)), name.into());
    }

    pub fn name_at(&self, address: u64) -> Option<String> {
        let stubs = self.lock();
        let mut before = stubs.range(..=(address, Reverse(0))).rev().take(MAX_STUBS_PER_BLOB);
        before.find(|((_, Reverse(end)), _)| address < *end).map(|(_, name)| name.to_string())
    }

    pub fn start_of(&self, names: &[&str]) -> Option<u64> {
        self.lock().iter().find(|(_, name)| names.contains(&&***name)).map(|(&(start, _), _)| start)
    }

    pub fn clear(&self) {
        self.lock().clear();
    }
}
