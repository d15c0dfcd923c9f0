//! One run in the report's JIT tab. `report/src/jit/data.ts` describes it.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jvmprof_analysis::jit::{Criterion, Findings, Parts, Step};
use jvmprof_analysis::{Profile, View};
use jvmprof_model::jit::Text;
use serde::Serialize;

use crate::jit::phrases::{self, PARTS, RankedRow};

/// Points in time are in microseconds and durations in nanoseconds. Strings are indices into `texts`, and -1 stands for
/// an unknown value.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run {
    file: String,
    notes: Vec<String>,
    texts: Vec<Text>,
    compilations: Vec<([i64; 12], Vec<u32>)>,
    deopts: Vec<[i64; 4]>,
    queues: [Vec<(u64, u32)>; 2],
    parts: [&'static str; PARTS.len()],
    slot_millis: u64,
    /// The sampling interval of CPU time.
    interval_nanos: u64,
    cpu: Vec<Parts>,
    stuck: Vec<RankedRow>,
}

impl Run {
    pub fn of(profile: &Profile, view: View, file: &str) -> Self {
        let findings = Findings::of(profile, view, file, None);
        let mut texts = IndexSet::<Text, RandomState>::default();
        let mut index =
            |text: Option<&Text>| text.map_or(-1, |text| texts.insert_full(text.clone()).0 as i64);
        let micros = |nanos: Option<u64>| nanos.map_or(-1, |nanos| (nanos / 1000) as i64);
        let or_unknown = |value: Option<u64>| value.map_or(-1, |value| value as i64);
        let compilations = findings.compilations.iter().map(|entry| {
            let fields = [
                entry.id.into(),
                index(Some(entry.method)),
                entry.tier.into(),
                entry.osr.into(),
                micros(Some(entry.start_ns)),
                or_unknown(entry.duration_ns),
                or_unknown(entry.wait_ns),
                or_unknown(entry.code_size),
                index(entry.thread),
                index(entry.failure),
                entry.eliminated_allocations.into(),
                entry.eliminated_locks.into(),
            ];
            let calls = entry.all_calls.iter().flat_map(|call| {
                let [method, reason] = [&call.method, &call.reason].map(|text| index(Some(text)) as u32);
                [call.depth.into(), call.bci.into(), method, call.decision as u32, reason]
            });
            (fields, calls.collect())
        });
        let compilations = compilations.collect();
        let mut deopts = Vec::new();
        for (method, history) in findings.histories() {
            for (time, step) in history.steps {
                let Step::Deopt { first, count, last_ns } = step else { continue };
                let text = phrases::repeated_deopt(first, count, last_ns).into();
                let id = first.id.unwrap_or(u32::MAX).into();
                deopts.push([index(Some(method)), micros(Some(time)), index(Some(&text)), id]);
            }
        }
        let cpu_metrics =
            profile.accounts().iter().map(|account| &account.metric).filter(|it| it.is_cpu_time());
        Self {
            file: file.into(),
            notes: phrases::notes(&findings),
            texts: texts.into_iter().collect(),
            compilations,
            deopts,
            queues: findings.queues.each_ref().map(|queue| queue.lengths.clone()),
            parts: PARTS,
            slot_millis: profile.timeline.slot_length().as_millis() as u64,
            interval_nanos: cpu_metrics.map(|metric| metric.interval).max().unwrap_or(0),
            cpu: findings.cpu_by_slot().to_vec(),
            stuck: phrases::top(&findings, Criterion::TimeBelowHighestTier),
        }
    }
}
