//! The totals of the events that have no stack.

use std::collections::BTreeMap;

use jvmprof_model::{Marker, MarkerKind, ProcessSample};

use super::durations::Durations;
use super::safepoints::SafepointWaits;

/// Spans with further tags are added up under one name.
const MAX_TAGS: usize = 1000;
const MAX_TAG_CHARS: usize = 200;
/// Past this many, a new process replaces the one that has used the least CPU time.
const MAX_PROCESSES: usize = 1000;

#[derive(Clone)]
pub(crate) struct ProcessUsage {
    pub name: Box<str>,
    pub samples: u64,
    /// The sum of the samples' CPU shares.
    pub cpu_shares: f64,
    pub peak_resident: u64,
}

#[derive(Clone, Default)]
pub(crate) struct MarkerTotals {
    pub safepoints: SafepointWaits,
    pub windows: Durations,
    pub spans: BTreeMap<String, Durations>,
    pub processes: BTreeMap<u32, ProcessUsage>,
}

impl MarkerTotals {
    pub fn add(&mut self, marker: &Marker) {
        match marker.kind {
            MarkerKind::TimeToSafepoint { duration } => self.safepoints.add_wait(marker.time, duration),
            MarkerKind::Window { duration } => self.windows.add(duration),
            MarkerKind::Span { duration, ref tag } => {
                let tag: String = tag.as_deref().unwrap_or("[no tag]").chars().take(MAX_TAG_CHARS).collect();
                let has_room = self.spans.len() < MAX_TAGS || self.spans.contains_key(&tag);
                self.spans
                    .entry(if has_room { tag } else { "[other tags]".into() })
                    .or_default()
                    .add(duration);
            }
            MarkerKind::Free { .. }
            | MarkerKind::User { .. }
            | MarkerKind::Call(_)
            | MarkerKind::Stall(_) => {}
        }
    }

    pub fn add_process(&mut self, sample: &ProcessSample) {
        if self.processes.len() >= MAX_PROCESSES && !self.processes.contains_key(&sample.pid) {
            let idlest = self.processes.iter().min_by(|a, b| a.1.cpu_shares.total_cmp(&b.1.cpu_shares));
            idlest.map(|(&pid, _)| pid).map(|pid| self.processes.remove(&pid));
        }
        let new =
            || ProcessUsage { name: sample.name.clone(), samples: 0, cpu_shares: 0.0, peak_resident: 0 };
        let usage = self.processes.entry(sample.pid).or_insert_with(new);
        (usage.samples, usage.peak_resident) = (usage.samples + 1, usage.peak_resident.max(sample.resident));
        usage.cpu_shares += f64::from(sample.cpu_share.max(0.0));
    }
}
