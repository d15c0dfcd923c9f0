//! Which samples an import keeps.

use std::ops::Range;
use std::time::Duration;

use jvmprof_model::SampleKind;
use jvmprof_options::Pattern;

/// Which samples are imported. Times are nanoseconds since 1970.
#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Range<i64>,
    /// The name of the only metric that is wanted, or of an event type with stacks, whose events are then counted.
    pub metric: Option<String>,
    /// Upper-case prefixes of the thread states to keep. If there are none, all states are kept.
    pub states: Vec<String>,
    /// Keeps only samples that lie within a traced call of their thread that took this long.
    pub latency: Option<Duration>,
    /// Imports the events of these types, one count each, instead of the usual metrics. `all` means every type with a
    /// stack.
    pub event_types: Vec<String>,
    /// Whether frames get their exact tiers, if the file has them.
    pub tiers: bool,
    pub jit: bool,
    /// Whether the code that samples are in is imported.
    pub code: bool,
    /// Keeps only samples that have these labels; see [`jvmprof_model::Labels::match_all`].
    pub labels: Vec<(String, Pattern)>,
    /// The share of a recording, at its end, whose blocks do not count as leaks. By default the recording decides.
    pub leak_tail: Option<f64>,
    /// For a chunk that has grown since it was last added, the number of its events that were imported then.
    pub events_seen: usize,
}

impl Selection {
    /// Leaks and old objects have no thread state, and belong to no call.
    pub(super) fn wants_snapshots_of(&self, kind: SampleKind) -> bool {
        (self.metric.is_none() || self.names(kind.name()))
            && self.event_types.is_empty()
            && self.states.is_empty()
            && self.latency.is_none()
    }

    /// Whether [`Self::metric`] names this metric or event type. A type's package may be left out, unless the rest is
    /// the name of a kind of sample.
    pub fn names(&self, name: &str) -> bool {
        self.metric.as_ref().is_some_and(|wanted| {
            let is_short_name =
                name.rsplit_once('.').is_some_and(|(_, short)| wanted.eq_ignore_ascii_case(short));
            wanted.eq_ignore_ascii_case(name)
                || is_short_name && SampleKind::named(&wanted.to_lowercase()).is_none()
        })
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            window: i64::MIN..i64::MAX,
            metric: None,
            states: Vec::new(),
            latency: None,
            event_types: Vec::new(),
            tiers: false,
            jit: false,
            code: false,
            labels: Vec::new(),
            leak_tail: None,
            events_seen: 0,
        }
    }
}
