//! The answers to `status`, `metrics` and `list`.

use std::time::Duration;

use jvmprof_options::{Event, Options};
use jvmprof_profile::{Accounting, Profile};

use crate::engine::Engine;

#[derive(Default)]
pub struct Status {
    pub running: Option<(Duration, Engine)>,
    pub accounting: Accounting,
    pub profile_bytes: usize,
}

impl Status {
    pub fn of(profile: &Profile) -> Self {
        Self { running: None, accounting: profile.accounting(), profile_bytes: profile.footprint() }
    }

    /// The first line is async-profiler's, which scripts look for.
    pub fn sentence(&self) -> String {
        let Accounting { recorded, dropped, .. } = self.accounting;
        self.running.map_or(jvmprof_control::NOT_ACTIVE.into(), |(time, engine)| {
            let (seconds, engine) = (time.as_secs(), engine.name());
            format!("Profiling is running for {seconds} seconds\n{recorded} samples recorded and {dropped} dropped, with {engine}\n")
        })
    }

    pub fn metrics(&self) -> String {
        let Accounting { recorded, dropped, failed_walks, sampled_time, process_cpu_time } = self.accounting;
        let metrics = [
            ("running", "gauge", "Whether a run is on", f64::from(u8::from(self.running.is_some()))),
            ("samples_recorded_total", "counter", "Samples in the profile", recorded as f64),
            (
                "samples_dropped_total",
                "counter",
                "Samples that were due but are not in the profile",
                dropped as f64,
            ),
            ("failed_walks_total", "counter", "Recorded samples that lack frames", failed_walks as f64),
            (
                "sampled_cpu_seconds_total",
                "counter",
                "CPU time that the samples stand for",
                sampled_time.as_secs_f64(),
            ),
            (
                "process_cpu_seconds_total",
                "counter",
                "CPU time of the process while profiled",
                process_cpu_time.as_secs_f64(),
            ),
            ("profile_bytes", "gauge", "Memory that the profile takes", self.profile_bytes as f64),
        ];
        let lines = |(name, kind, help, value)| {
            format!("# HELP jvmprof_{name} {help}\n# TYPE jvmprof_{name} {kind}\njvmprof_{name} {value}\n")
        };
        metrics.map(lines).concat()
    }
}

/// Each event, and what this JVM would get for it.
pub fn events() -> String {
    let line = |(name, event)| {
        format!("  {name:8}{}\n", Engine::choose(&Options { event, ..Options::default() }).1.text)
    };
    format!("Basic events:\n{}", Event::ALL.map(line).concat())
}
