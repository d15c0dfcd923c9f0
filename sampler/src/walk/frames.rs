//! The list that a walk fills.

use super::Settings;
use crate::record::{Gap, Packed, RawFrame};

pub(crate) struct Frames<'a> {
    buffer: &'a mut [Packed],
    len: usize,
}

impl<'a> Frames<'a> {
    pub fn new(buffer: &'a mut [Packed]) -> Self {
        Self { buffer, len: 0 }
    }

    /// Returns `None` once the list is full, which is what bounds every walk.
    #[inline]
    pub fn push(&mut self, frame: RawFrame) -> Option<()> {
        *self.buffer.get_mut(self.len)? = frame.pack();
        self.len += 1;
        Some(())
    }

    /// Lets `fill` write into the free space; it returns how many frames it wrote.
    pub fn fill(&mut self, fill: impl FnOnce(&mut [Packed]) -> usize) {
        let free = self.buffer.get_mut(self.len..).unwrap_or_default();
        self.len += fill(free).min(free.len());
    }

    /// The frames, cut and marked if there are too many.
    pub fn finish(mut self, settings: &Settings) -> &'a [Packed] {
        if self.len > settings.depth {
            self.len = settings.kept_depth;
            self.push(RawFrame::Gap(Gap::Truncated));
        }
        self.buffer.get(..self.len).unwrap_or_default()
    }
}
