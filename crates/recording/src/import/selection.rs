//! Which samples an import keeps.

use std::ops::Range;
use std::time::Duration;

use jvmprof_options::Pattern;

/// Which samples are imported. Times are nanoseconds since 1970.
#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Range<i64>,
    /// The name of the only metric that is wanted.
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
    /// Keeps only samples that have these labels; see [`jvmprof_model::Labels::match_all`].
    pub labels: Vec<(String, Pattern)>,
    /// For a chunk that has grown since it was last added, the number of its events that were imported then.
    pub events_seen: usize,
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
            labels: Vec::new(),
            events_seen: 0,
        }
    }
}
