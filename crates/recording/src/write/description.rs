//! What a recording states about its run.

use jvmprof_model::{Metric, SampleKind};

use super::clock::JdkClock;

/// The settings that a recording states, and how its events are written.
#[derive(Clone, Default)]
pub struct Description {
    pub settings: Vec<(&'static str, String)>,
    pub metrics: Vec<Metric>,
    /// Whether each wall-clock sample is to be an event of its own.
    pub unbatched: bool,
    /// Whether the recording declares the types of the option `code`.
    pub has_code: bool,
    /// Set if chunks of the JDK's recorder go into the same file.
    pub jdk_clock: Option<JdkClock>,
    /// Whether garbage collections are left out, because the JDK's chunks have them.
    pub omits_gc_events: bool,
    /// Whether the settings in the JDK's chunks have a duration, a thread and a stack, so that ours need them too.
    pub has_long_settings: bool,
}

impl Description {
    /// Changes or adds a setting. Returns its index, unless it already had this value.
    pub fn set(&mut self, name: &'static str, value: &str) -> Option<usize> {
        let index = self.settings.iter().position(|setting| setting.0 == name).unwrap_or_else(|| {
            self.settings.push((name, String::new()));
            self.settings.len() - 1
        });
        (std::mem::replace(&mut self.settings[index].1, value.into()) != value).then_some(index)
    }

    /// The name of the run's metric of this kind, which for a perf event differs from the kind's own.
    pub(super) fn metric_name(&self, kind: SampleKind) -> &str {
        self.metrics.iter().find(|metric| metric.kind == kind).map_or("", |metric| &metric.name)
    }
}
