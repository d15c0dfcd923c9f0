//! The answers to `status`, `metrics` and `list`.

use std::time::Duration;

use jvmprof_analysis::Profile;
use jvmprof_model::Accounting;
use jvmprof_options::{Event, Options};
use jvmprof_push::Counts;

use crate::engines::execution::Execution;
use crate::engines::{EngineSet, perf};
use crate::vm::Vm;

#[derive(Clone, Default)]
pub struct Status {
    pub running: Option<(Duration, String)>,
    /// The counts are those of all events, and the weight that of CPU time.
    pub accounting: Accounting,
    pub profile_bytes: usize,
    pub push: Option<Counts>,
}

impl Status {
    pub fn of(profile: &Profile) -> Self {
        let mut accounting = Accounting::default();
        for account in profile.accounts() {
            let own = account.accounting();
            let weight = if account.metric.is_cpu_time() { own.weight } else { 0 };
            accounting += Accounting {
                weight,
                process_cpu_time: own.process_cpu_time.saturating_sub(accounting.process_cpu_time),
                ..own
            };
        }
        Self { running: None, accounting, profile_bytes: profile.footprint(), push: None }
    }

    /// The first line is async-profiler's, which scripts look for.
    pub fn sentence(&self) -> String {
        let Accounting { recorded, dropped, .. } = self.accounting;
        self.running.as_ref().map_or(jvmprof_control::NOT_ACTIVE.into(), |(time, engine)| {
            let seconds = time.as_secs();
            format!("Profiling is running for {seconds} seconds\n{recorded} samples recorded and {dropped} dropped, with {engine}\n")
        })
    }

    pub fn metrics(&self) -> String {
        let Accounting { recorded, dropped, failed_walks, weight, process_cpu_time } = self.accounting;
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
                weight as f64 / 1e9,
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
        let of_push = self.push.map(|push| {
            [
                ("push_sent_total", "counter", "Profiles that the receiver has taken", push.sent as f64),
                (
                    "push_partly_rejected_total",
                    "counter",
                    "Profiles that it has taken in part",
                    push.partly_rejected as f64,
                ),
                ("push_dropped_total", "counter", "Profiles that it will never get", push.dropped as f64),
                ("push_dropped_samples_total", "counter", "Samples in those", push.dropped_samples as f64),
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

/// Each event, and what this JVM would get for it.
pub fn events(vm: &'static Vm) -> String {
    let of_cpu = Event::OF_CPU.map(|(name, event)| {
        let text = Options::parse("")
            .map(|options| Execution::of_cpu_time(&event, &options).1.text)
            .unwrap_or_default();
        format!("  {name:8}sampling {text}\n")
    });
    let others = ["alloc", "lock", "wall"].map(|name| {
        let options = Options::parse(name).map_err(Into::into);
        let text = options
            .and_then(|options| EngineSet::prepare(vm, &options))
            .map_or_else(|error| format!("{error:#}"), |choice| choice.message.text.clone());
        format!("  {name:8}{text}\n")
    });
    let of_kernel: String = perf::available().iter().map(|name| format!("  {name}\n")).collect();
    format!(
        "Basic events:\n{}{}Java method calls:\n  ClassName.methodName\nPerf events:\n{of_kernel}",
        of_cpu.concat(),
        others.concat()
    )
}
