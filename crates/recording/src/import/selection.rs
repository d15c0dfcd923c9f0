//! Which samples an import keeps.

use std::ops::Range;
use std::time::Duration;

use jvmprof_options::Pattern;

/// Which samples are wanted. Times are nanoseconds since 1970.
#[derive(Clone, Debug)]
pub struct Selection {
    pub window: Range<i64>,
    /// The name of the only metric that is wanted.
    pub metric: Option<String>,
    /// How the names of the wanted thread states begin, in capitals. Empty for all.
    pub states: Vec<String>,
    /// Keeps only samples that lie within a traced call of their thread that took this long.
    pub latency: Option<Duration>,
    /// Takes events of these types as they are, one count each, in place of the metrics. `all` is any with a stack.
    pub event_types: Vec<String>,
    /// Whether frames are to have their exact tiers, where a file tells them.
    pub tiers: bool,
    pub jit: bool,
    /// Keeps only samples that have these labels; see [`jvmprof_model::Labels::match_all`].
    pub labels: Vec<(String, Pattern)>,
    /// For a chunk that has grown since it was last added: how many of its events were there then.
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
