//! The answers to `status` and `metrics`.

use std::time::Duration;

use jvmprof_model::Accounting;
use jvmprof_output::Counts;

pub struct Status {
    /// How long the current run has been on, and the names of its engines.
    pub running: Option<(Duration, String)>,
    /// The counts of the current run, or else of the last one.
    pub counts: Counts,
}

impl Status {
    /// The first line is async-profiler's, which scripts look for.
    pub fn text(&self) -> String {
        let Accounting { recorded, dropped, .. } = self.counts.accounting;
        self.running.as_ref().map_or(jvmprof_control::NOT_ACTIVE.into(), |(time, engines)| {
            let seconds = time.as_secs();
            format!("Profiling is running for {seconds} seconds\n{recorded} samples recorded and {dropped} dropped, with {engines}\n")
        })
    }

    /// Formats the counts for Prometheus.
    pub fn metrics(&self) -> String {
        let Accounting { recorded, dropped, failed_walks, weight, process_cpu_time } = self.counts.accounting;
        let metrics = [
            (
                "running",
                "gauge",
                "Whether the profiler is running",
                f64::from(u8::from(self.running.is_some())),
            ),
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
                weight as f64 / 1e9,
            ),
            (
                "process_cpu_seconds_total",
                "counter",
                "CPU time of the process while profiled",
                process_cpu_time.as_secs_f64(),
            ),
            ("profile_bytes", "gauge", "Memory that the profile takes", self.counts.profile_bytes as f64),
        ];
        let lines = |(name, kind, help, value)| {
            format!("# HELP jvmprof_{name} {help}\n# TYPE jvmprof_{name} {kind}\njvmprof_{name} {value}\n")
        };
        let of_push = self.counts.push.map(|push| {
            [
                ("push_sent_total", "counter", "Profiles that the receiver has taken", push.sent as f64),
                (
                    "push_partly_rejected_total",
                    "counter",
                    "Profiles that the receiver has rejected in part",
                    push.partly_rejected as f64,
                ),
                (
                    "push_dropped_total",
                    "counter",
                    "Profiles that the receiver will never get",
                    push.dropped as f64,
                ),
                (
                    "push_dropped_samples_total",
                    "counter",
                    "Samples in the dropped profiles",
                    push.dropped_samples as f64,
                ),
                (
                    "push_retries_total",
                    "counter",
                    "Requests that failed and are tried again",
                    push.retries as f64,
                ),
                ("push_backlog_bytes", "gauge", "Profiles that wait to be sent", push.waiting_bytes as f64),
            ]
        });
        metrics.into_iter().chain(of_push.into_iter().flatten()).map(lines).collect()
    }
}
