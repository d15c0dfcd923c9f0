//! Names of the code that the JVM generates from no Java method.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use crate::sync::lock;

/// Stubs lie inside larger blobs, which have names too. No blob holds nearly this many.
const MAX_IN_A_BLOB: usize = 4096;

/// A start and an end, ordered so that going backwards from an address finds the innermost stub first.
type Extent = (u64, Reverse<u64>);

static STUBS: Mutex<BTreeMap<Extent, Box<str>>> = Mutex::new(BTreeMap::new());

pub fn add(name: &str, code: Range<u64>) {
    lock(&STUBS).insert((code.start, Reverse(code.end)), name.into());
}

pub fn name_at(address: u64) -> Option<String> {
    let stubs = lock(&STUBS);
    let mut before = stubs.range(..=(address, Reverse(0))).rev().take(MAX_IN_A_BLOB);
    before.find(|((_, Reverse(end)), _)| address < *end).map(|(_, name)| name.to_string())
}

pub fn start_of(names: &[&str]) -> Option<u64> {
    lock(&STUBS).iter().find(|(_, name)| names.contains(&&***name)).map(|(&(start, _), _)| start)
}

pub fn clear() {
    lock(&STUBS).clear();
}
