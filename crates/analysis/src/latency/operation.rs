//! Chooses each operation's slow and typical calls, and assembles its figures.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use jvmprof_model::{Bucket, Histogram};
use jvmprof_options::ViewOptions;

use super::breakdown::Breakdown;
use super::evidence::Evidence;
use super::figures::*;
use super::intervals::length;
use super::totals::{Calls, Group, Totals};
use super::{call_detail, causes};
use crate::application::Application;
use crate::profile::{LoggedCall, Operation, Profile};
use crate::sites::Sites;

/// The number of slowest calls that are listed, unless `--top` asks for another.
const SLOWEST: usize = 10;
/// The report has the timelines of this many of the slowest calls, and of one call in each bar.
const SLOWEST_IN_REPORT: usize = 30;
/// A cause that takes a third of the extra time needs about this many samples of that time to stand out from noise.
const ENOUGH_SAMPLES: u64 = 30;

struct Explainer<'a> {
    sites: Sites<'a>,
    breakdown: Breakdown<'a>,
    latency: Option<Duration>,
    max_rows: usize,
}

/// The duration from which the slowest 1% begin. The recorded `calls`, longest first, say where in its bucket that is.
fn start_of_slowest(durations: &Histogram, calls: &[&LoggedCall]) -> u64 {
    let wanted = durations.count().div_ceil(100);
    let bucket = durations.bucket_at((durations.count() - wanted).saturating_add(1));
    let mut count = 0.0;
    let mut completes = |call: &&&LoggedCall| {
        count += call.weight;
        count >= wanted as f64
    };
    calls.iter().find(&mut completes).map_or(0, |call| length(&call.time)).clamp(bucket.start(), bucket.end())
}

impl Explainer<'_> {
    fn detail(&self, call: &LoggedCall) -> CallDetail {
        call_detail::describe(&self.sites, &self.breakdown, call)
    }

    fn caveats(
        &self,
        operation: &Operation,
        totals: &Totals,
        causes: &[Cause],
        extra_ns: u64,
    ) -> Vec<Caveat> {
        let (evidence, log) = (&self.breakdown.evidence, &self.sites.profile.operations);
        let [has_slow, has_typical] =
            [Group::Slow, Group::Typical].map(|group| totals.of_group(group).count > 0.0);
        let lacks_verdict =
            causes.iter().any(|it| it.kind == CauseKind::Unexplained && it.extra_ns > extra_ns / 4);
        let interval = evidence.longest_interval();
        let samples =
            interval.map(|interval| extra_ns / interval).filter(|&samples| samples < 3 * ENOUGH_SAMPLES);
        let better_interval_ns = extra_ns / (3 * ENOUGH_SAMPLES);
        let has_lock = causes.iter().any(|cause| cause.kind == CauseKind::Lock);
        let caveats = [
            (!operation.is_counted()).then_some(Caveat::OnlyRecordedCalls),
            (!has_slow && extra_ns > 0).then_some(Caveat::NoSlowCallRecorded),
            (has_slow && !has_typical).then_some(Caveat::NoTypicalCallRecorded),
            log.calls
                .front()
                .filter(|first| first.time.start < log.complete_from)
                .map(|_| Caveat::OlderCallsLeftOut),
            (lacks_verdict && evidence.wall_interval.is_none()).then_some(Caveat::NoWallClock),
            samples
                .filter(|_| lacks_verdict && has_slow)
                .map(|samples| Caveat::FewSamples { samples, better_interval_ns }),
            (has_lock && !evidence.has_waits).then_some(Caveat::NoLockSamples),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// `calls` are the operation's recorded calls, longest first.
    fn explain(&self, name: &str, operation: &Operation, calls: &[&LoggedCall]) -> OperationLatency {
        let durations = operation.durations();
        let slow_from_ns =
            self.latency.map_or_else(|| start_of_slowest(&durations, calls), |it| it.as_nanos() as u64);
        let typical_until_ns = Bucket::of(durations.percentile(90)).end().min(slow_from_ns);
        let mut totals = Totals::default();
        for call in calls.iter().filter(|call| call.time.start >= self.sites.profile.operations.complete_from)
        {
            let group = match length(&call.time) {
                nanos if nanos >= slow_from_ns => Group::Slow,
                nanos if nanos < typical_until_ns => Group::Typical,
                _ => Group::Between,
            };
            totals.add(group, call, &self.breakdown.of(call));
        }
        totals.fit();

        // The histogram knows the calls that were not recorded, but only to within a bucket.
        let mut with_unrecorded = |group, is_in_group: &dyn Fn(Bucket) -> bool| -> Calls {
            let mut counted = durations.clone();
            counted.counts.retain(|&bucket, _| is_in_group(bucket));
            [totals.scale_up(group, &counted), totals.of_group(group)].into_iter().sum()
        };
        let slow = with_unrecorded(Group::Slow, &|bucket| bucket.start() >= slow_from_ns);
        let typical = with_unrecorded(Group::Typical, &|bucket| bucket.end() <= typical_until_ns);
        let extra_ns = (slow.nanos - slow.count * typical.nanos / typical.count.max(1.0)) as u64;
        let causes = causes::rank(&self.sites, &totals, extra_ns);
        OperationLatency {
            percentiles: Percentiles::of(name, &durations),
            slow_from_ns,
            slow_calls: (slow.count.round() as u64).min(durations.count_from(Bucket::of(slow_from_ns))),
            extra_ns,
            caveats: self.caveats(operation, &totals, &causes, extra_ns),
            causes,
            slowest: calls.iter().take(self.max_rows).map(|call| self.detail(call)).collect(),
            distribution: Distribution { durations, typical_until_ns, ..self.distribution(&totals, calls) },
        }
    }

    fn distribution(&self, totals: &Totals, calls: &[&LoggedCall]) -> Distribution {
        let mut bars = BTreeMap::<Bucket, (f64, f64)>::new();
        for (&(_, bar), calls) in &totals.calls {
            let (count, unexplained) = bars.entry(bar).or_default();
            (*count, *unexplained) = (*count + calls.count, *unexplained + calls.nanos);
        }
        let mut stacks = Vec::new();
        for (key, sum) in &totals.parts {
            bars.entry(key.bar).or_default().1 -= sum.nanos;
            let (nanos, samples) = (sum.nanos as u64, sum.samples);
            stacks.push(StackTime { bar: key.bar, kind: key.kind, leaf: key.leaf, nanos, samples });
        }
        let rest = |(&bar, &(_, nanos)): (_, &(_, f64))| StackTime {
            bar,
            kind: CauseKind::Unexplained,
            leaf: None,
            nanos: nanos as u64,
            samples: 0,
        };
        stacks.extend(bars.iter().map(rest));
        stacks.retain(|stack| stack.nanos > 0);
        stacks.sort_by_key(|stack| (stack.bar, stack.kind, stack.leaf, stack.nanos));
        let bar = |index: usize| bar_of(length(&calls[index].time));
        let examples =
            (0..calls.len()).filter(|&index| index < SLOWEST_IN_REPORT || bar(index) != bar(index - 1));
        Distribution {
            interval: self.breakdown.evidence.longest_interval().unwrap_or(0),
            represented: bars.iter().map(|(&bar, &(count, _))| (bar, count)).collect(),
            stacks,
            examples: examples.map(|index| self.detail(calls[index])).collect(),
            ..Distribution::default()
        }
    }
}

impl Latency {
    /// Calls of at least `latency` are slow. Without it, the slowest 1% of each operation are.
    pub fn of(profile: &Profile, options: &ViewOptions, latency: Option<Duration>) -> Self {
        let (application, log) = (Application::of(profile, options), &profile.operations);
        if log.operations.is_empty() {
            return Self { application, operations: Vec::new() };
        }
        let explainer = Explainer {
            sites: Sites::new(profile, &application),
            breakdown: Breakdown::new(Evidence::of(profile)),
            latency,
            max_rows: options.top.map_or(SLOWEST, usize::from),
        };
        let mut calls = vec![Vec::new(); log.operations.len()];
        log.calls.iter().for_each(|call| calls[call.operation as usize].push(call));
        let explain = |((name, operation), mut calls): ((&str, _), Vec<&LoggedCall>)| {
            calls.sort_by_key(|call| Reverse(length(&call.time)));
            explainer.explain(name, operation, &calls)
        };
        let mut operations: Vec<_> =
            log.operations.iter().map(|(name, it)| (&**name, it)).zip(calls).map(explain).collect();
        operations.sort_by_key(|operation| Reverse(operation.extra_ns));
        Self { application, operations }
    }
}

/// The percentiles of the operations that take the most time in all.
pub(crate) fn percentiles(profile: &Profile, max_rows: usize) -> Vec<Percentiles> {
    let mut all: Vec<_> =
        profile.operations.operations.iter().map(|(name, it)| (name, it.durations())).collect();
    all.sort_by_cached_key(|(_, durations)| Reverse(durations.total()));
    all.iter().take(max_rows).map(|(name, durations)| Percentiles::of(name, durations)).collect()
}
