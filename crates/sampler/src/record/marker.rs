//! The records of events that have no stack.

use core::time::Duration;

use super::bytes::PackedBytes;
use crate::clock::nanos;
use crate::ring::Ring;
use crate::threads::{ThreadKey, Tid};

pub(super) const MARKER: u8 = 2;

/// What a marker is, and what its value and its text hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkerKind {
    /// The value is the address of the block.
    Free,
    /// The value of this kind and of the next four is the duration in nanoseconds.
    Window,
    TimeToSafepoint,
    UntaggedSpan,
    /// The text is the tag.
    Span,
    /// The text describes a call of an operation, in the collector's encoding.
    Call,
    /// The text is the event's name, whose length is the value, and then its data.
    User,
}

impl MarkerKind {
    const ALL: [Self; 7] = [
        Self::Free,
        Self::Window,
        Self::TimeToSafepoint,
        Self::UntaggedSpan,
        Self::Span,
        Self::Call,
        Self::User,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkerHeader {
    pub kind: MarkerKind,
    pub time: Duration,
    pub thread: ThreadKey,
    pub value: u64,
}

impl MarkerHeader {
    /// Writes the marker, and returns whether the ring had room. `text` is in the encoding of `RecordBuilder::bytes`.
    pub(crate) fn write(&self, ring: &Ring, text: &[u64]) -> bool {
        let thread = u64::from(self.thread.tid.0) | u64::from(self.thread.serial) << 32;
        ring.push(&[
            &[u64::from(MARKER) | (self.kind as u64) << 8, nanos(self.time), thread, self.value],
            text,
        ])
    }

    pub(super) fn parse(words: &[u64]) -> Option<(Self, PackedBytes<'_>)> {
        let (&[kind, time, thread, value], mut rest) = words.split_first_chunk()?;
        let header = Self {
            kind: *MarkerKind::ALL.get((kind >> 8) as usize)?,
            time: Duration::from_nanos(time),
            thread: ThreadKey { tid: Tid(thread as u32), serial: (thread >> 32) as u32 },
            value,
        };
        Some((header, PackedBytes::take(&mut rest).unwrap_or_default()))
    }
}
