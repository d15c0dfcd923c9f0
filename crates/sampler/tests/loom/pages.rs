//! Stands in for the sampler's mappings. loom's atomics are not valid as zeroed memory, and each one costs time.

use std::ops::{Deref, DerefMut};

use crate::Errno;

/// Longer slices are cut short, so the models use only the start of each table.
const MAX_LEN: usize = 8;

pub struct Pages<T>(Vec<T>);

impl<T: Default> Pages<T> {
    pub fn new(len: usize) -> Result<Self, Errno> {
        Ok(Self((0..len.min(MAX_LEN)).map(|_| T::default()).collect()))
    }
}

/// The thread table discards only pages that are all zeroes, so nothing changes.
pub unsafe fn discard<T>(_: &[T]) {}

impl<T> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}
