//! The call counts and durations of traced methods.

use foldhash::HashMap;
use jvmprof_model::{MethodId, Timing};

#[derive(Clone, Default)]
pub(super) struct MethodTimings {
    /// Each timing covers the whole run so far, so a newer one replaces it.
    current_run: HashMap<MethodId, Timing>,
    earlier_runs: HashMap<MethodId, Timing>,
}

impl MethodTimings {
    pub fn set(&mut self, method: MethodId, timing: Timing) {
        self.current_run.insert(method, timing);
    }

    pub fn begin_run(&mut self) {
        *self = Self { current_run: HashMap::default(), earlier_runs: self.merged() };
    }

    /// The timings over all runs.
    pub fn merged(&self) -> HashMap<MethodId, Timing> {
        let mut all = self.earlier_runs.clone();
        for (&method, &timing) in &self.current_run {
            all.entry(method).and_modify(|earlier| *earlier = earlier.merged(timing)).or_insert(timing);
        }
        all
    }
}
