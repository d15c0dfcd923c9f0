//! Divides a profile's time into slots, whose length doubles whenever there are too many.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use jvmprof_model::count_before;

use super::amount::Amount;

/// More slots than this would not be visible, because a screen has fewer columns of pixels.
const MAX_SLOTS: i64 = 2048;
const MIN_SLOT_NANOS: i128 = 1_000_000;

/// Amounts, keyed by the slot and the index of a trace.
pub(crate) type Cells = HashMap<(i32, u32), Amount>;

#[derive(Clone, Default)]
pub struct Timeline {
    /// When slot 0 begins, on the sample clock.
    pub start: Option<Duration>,
    doublings: u32,
    /// The range of the slots that are in use, which always includes slot 0.
    slots: Range<i64>,
    /// The garbage collector's pauses, in nanoseconds.
    pub(super) pauses: Cells,
}

fn merge_pairs(cells: &mut Cells) {
    for ((slot, trace), amount) in std::mem::take(cells) {
        *cells.entry((slot >> 1, trace)).or_default() += amount;
    }
}

impl Timeline {
    pub fn slot_length(&self) -> Duration {
        Duration::from_millis(1 << self.doublings)
    }

    /// When the first slot begins, on the sample clock.
    pub(crate) fn origin(&self) -> Duration {
        let before = self.slot_length().saturating_mul(self.slots.start.unsigned_abs() as u32);
        self.start.unwrap_or_default().saturating_sub(before)
    }

    pub(crate) fn slots(&self) -> Range<i64> {
        self.slots.clone()
    }

    /// The nanoseconds of GC pauses in each slot, from the first slot on.
    pub fn pauses_by_slot(&self) -> Vec<u64> {
        let paused = |slot| self.pauses.get(&(slot as i32, 0)).map_or(0, |amount| amount.weight);
        self.slots().map(paused).collect()
    }

    fn offset(&self, time: Duration) -> i128 {
        time.as_nanos() as i128 - self.start.unwrap_or_default().as_nanos() as i128
    }

    fn slots_of(&self, time: Duration, span: Duration) -> Range<i64> {
        let slot = |time| (self.offset(time).div_euclid(MIN_SLOT_NANOS) >> self.doublings) as i64;
        slot(time)..slot(time.saturating_add(span)) + 1
    }

    pub(super) fn slot_of(&self, time: Duration) -> i32 {
        self.slots_of(time, Duration::ZERO).start as i32
    }

    pub(super) fn coarsen<'a>(&mut self, all: impl Iterator<Item = &'a mut Cells>) {
        all.for_each(merge_pairs);
        merge_pairs(&mut self.pauses);
        (self.doublings, self.slots) = (self.doublings + 1, self.slots.start >> 1..(self.slots.end + 1) >> 1);
    }

    /// Extends the slots to cover this period. Returns false if that takes too many, so that they must be coarsened
    /// first.
    pub(super) fn try_to_cover(&mut self, time: Duration, span: Duration) -> bool {
        let needed = self.slots_of(time, span);
        let slots = self.slots.start.min(needed.start)..self.slots.end.max(needed.end);
        let fits = slots.end - slots.start <= MAX_SLOTS;
        self.slots = if fits { slots } else { self.slots() };
        fits
    }

    /// Divides `count` samples, spread evenly over a period that the slots cover, among those slots.
    pub(super) fn spread(
        &self,
        time: Duration,
        span: Duration,
        count: u64,
    ) -> impl Iterator<Item = (i32, u64)> + use<> {
        let (length, offset, span_nanos) =
            (MIN_SLOT_NANOS << self.doublings, self.offset(time), span.as_nanos() as u64);
        let before = move |slot: i64| count_before(i128::from(slot) * length - offset, span_nanos, count);
        self.slots_of(time, span)
            .map(move |slot| (slot as i32, before(slot + 1) - before(slot)))
            .filter(|&(_, share)| share > 0)
    }
}
