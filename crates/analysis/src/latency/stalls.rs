//! Decides how much of each stall belongs to a call. A stall is known only within a window, which other calls may share.

use std::ops::Range;

use jvmprof_model::StallKind;

use super::figures::CauseKind;
use super::intervals::{intersect, length};
use super::part::{Basis, Part};
use crate::profile::{LoggedCall, LoggedStall};

/// A rise of the cgroup's throttled time.
struct Throttle {
    /// The time between the two polls, in which the throttling has ended.
    ended: Range<u64>,
    /// The time that the call has been charged with, and the rest of the rise.
    charged: u64,
    rest: u64,
}

pub(super) struct StallShares<'a> {
    call: &'a LoggedCall,
    /// How much of the call's time is still free for stalls.
    room: u64,
    /// These are sorted by time.
    throttles: Vec<Throttle>,
    pub parts: Vec<Part>,
}

/// Moves up to `nanos` out of `from`, and returns how much that was.
fn take(from: &mut u64, nanos: u64) -> u64 {
    let taken = nanos.min(*from);
    *from -= taken;
    taken
}

impl<'a> StallShares<'a> {
    pub fn new(call: &'a LoggedCall, room: u64) -> Self {
        Self { call, room, throttles: Vec::new(), parts: Vec::new() }
    }

    /// The call's share of `nanos` that are spread evenly over `window`.
    fn even_share(&self, window: &Range<u64>, nanos: u64) -> u64 {
        (nanos as f64 * length(&intersect(window, &self.call.time)) as f64 / length(window).max(1) as f64)
            as u64
    }

    /// A call that is long enough to hold a stall gets all of it.
    fn share(&self, window: &Range<u64>, nanos: u64) -> u64 {
        if length(&intersect(window, &self.call.time)) >= nanos {
            nanos
        } else {
            self.even_share(window, nanos)
        }
    }

    fn push(&mut self, kind: CauseKind, basis: Basis, window: &Range<u64>, nanos: u64) -> u64 {
        let (nanos, within) = (take(&mut self.room, nanos), intersect(window, &self.call.time));
        let middle = within.start.midpoint(within.end);
        let time =
            intersect(&(middle.saturating_sub(nanos / 2)..middle.saturating_add(nanos / 2)), &self.call.time);
        let thread = (kind == CauseKind::RunQueue).then_some(self.call.thread);
        self.parts.push(Part::without_stack(kind, basis, thread, time, nanos));
        nanos
    }

    /// The stalls of the process must come before those of the thread. `paused` is the time of the GC pauses in the
    /// stall's window.
    pub fn add(&mut self, stall: &LoggedStall, paused: u64, sleeps_through: impl Fn(&Range<u64>) -> bool) {
        let LoggedStall { window, length: whole, .. } = stall;
        let latest = |nanos: u64| window.end.saturating_sub(nanos)..window.end;
        match stall.kind {
            StallKind::Safepoint if sleeps_through(&latest(*whole)) => {}
            StallKind::Safepoint => {
                let nanos = self.share(window, whole.saturating_sub(paused));
                self.push(CauseKind::Safepoint, Basis::Stall, window, nanos);
            }
            StallKind::Throttling => {
                // The rise is a sum over processors, so only the part that has held up the polling thread is certain.
                let ended = latest(length(window).saturating_sub(*whole));
                let certain = length(&ended).min(*whole);
                let nanos = if sleeps_through(&latest(certain)) { 0 } else { self.share(&ended, certain) };
                let charged = self.push(CauseKind::Throttling, Basis::Stall, &ended, nanos);
                let place = self.throttles.partition_point(|other| other.ended.end <= ended.end);
                self.throttles
                    .insert(place, Throttle { ended, charged, rest: whole.saturating_sub(charged) });
            }
            StallKind::RunQueue => self.add_run_queue(window, *whole),
        }
    }

    fn add_run_queue(&mut self, window: &Range<u64>, whole: u64) {
        // Most kernels count a throttled thread as waiting on the run queue, which also gives the thread's own time.
        let (mut nanos, mut throttled) = (self.share(window, whole), 0);
        let first = self.throttles.partition_point(|throttle| throttle.ended.end < window.start);
        for throttle in self.throttles[first..].iter_mut().take_while(|it| it.ended.start <= window.end) {
            nanos -= take(&mut throttle.charged, nanos);
            let more = take(&mut throttle.rest, nanos);
            (nanos, throttled) = (nanos - more, throttled + more);
        }
        self.push(CauseKind::Throttling, Basis::Stall, window, throttled);
        // Between two polls, a thread may have waited briefly in many calls. Unless it has mostly waited, this call is
        // sure of no more than an even share.
        let sure = if whole < length(window) / 2 { nanos.min(self.even_share(window, whole)) } else { nanos };
        self.push(CauseKind::RunQueue, Basis::Stall, window, sure);
        self.push(CauseKind::RunQueue, Basis::Remainder, window, nanos - sure);
    }
}

#[cfg(test)]
mod tests {
    use jvmprof_model::CallKind;

    use super::*;

    /// Each stall is its kind, the times of two polls, and the counter's rise between them.
    fn charged(time: Range<u64>, stalls: &[(StallKind, Range<u64>, u64)]) -> Vec<(CauseKind, u64)> {
        let (context, trace_id) = Default::default();
        let call = LoggedCall {
            operation: 0,
            thread: 0,
            kind: CallKind::Span,
            time,
            weight: 1.0,
            context,
            trace_id,
        };
        let mut shares = StallShares::new(&call, length(&call.time));
        for (kind, polls, length) in stalls.iter().cloned() {
            shares.add(
                &LoggedStall { kind, window: polls.start - length..polls.end, length, thread: 0 },
                0,
                |_| false,
            );
        }
        let sum = |kind| (kind, shares.parts.iter().filter(|it| it.kind == kind).map(|it| it.nanos).sum());
        [CauseKind::Throttling, CauseKind::RunQueue].map(sum).into()
    }

    #[test]
    fn the_delay_of_a_thread_is_throttling_even_if_the_polling_thread_ran_on() {
        let stalls = [(StallKind::Throttling, 990..1010, 120), (StallKind::RunQueue, 990..1010, 60)];
        assert_eq!(charged(930..1010, &stalls), [(CauseKind::Throttling, 60), (CauseKind::RunQueue, 0)]);
    }

    #[test]
    fn a_delay_long_after_the_throttling_stays_the_run_queues() {
        let stalls = [(StallKind::Throttling, 500..560, 120), (StallKind::RunQueue, 990..1010, 60)];
        assert_eq!(charged(400..1010, &stalls), [(CauseKind::Throttling, 60), (CauseKind::RunQueue, 60)]);
    }
}
