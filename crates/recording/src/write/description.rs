//! What a recording states about its run.

use jvmprof_model::{Metric, SampleKind};

use super::clock::JdkClock;

/// What a recording says of its run, and how it is to be written.
#[derive(Clone, Default)]
pub struct Description {
    pub settings: Vec<(&'static str, String)>,
    pub metrics: Vec<Metric>,
    /// Whether each wall-clock sample is to be an event of its own.
    pub unbatched: bool,
    /// Set if chunks of the JDK's recorder go into the same file.
    pub jdk_clock: Option<JdkClock>,
    /// Whether those chunks tell of garbage collections.
    pub omits_collections: bool,
}

impl Description {
    /// The name of the run's metric of this kind, which for a perf event differs from the kind's own.
    pub(super) fn metric_name(&self, kind: SampleKind) -> &str {
        self.metrics.iter().find(|metric| metric.kind == kind).map_or("", |metric| &metric.name)
    }
}
