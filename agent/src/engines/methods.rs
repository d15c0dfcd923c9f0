//! Counts and times the calls of chosen Java methods, and records some calls with their stacks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashMap;
use jni::JNIEnv;
use jvmprof_collector::Collector;
use jvmprof_jvm::jvmti::Capability;
use jvmprof_model::{Method, Metric, SampleKind, Timing, Unit};
use jvmprof_options::{Event, Options};
use jvmprof_sampler::clock::nanos;

use crate::context::{Engine, FlushReason, RunContext};
use crate::probes::{self, ProbeAction, Rule};
use crate::sync::lock;
use crate::vm::Vm;

/// How often the running totals are written to the recording.
const REPORT_PERIOD: Duration = Duration::from_secs(5);
/// How often the histograms are written. Each hundred methods that have been called add this much again.
const HISTOGRAM_PERIOD: Duration = Duration::from_secs(1);

struct MethodTimer {
    rules: Vec<Rule>,
    reported: Mutex<ReportedTotals>,
}

struct ReportedTotals {
    time: Instant,
    histograms_due: Instant,
    /// The totals that the files of earlier `loop` periods have already reported.
    earlier: HashMap<Method, Timing>,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    let (events, traces) = (&options.events, options.events.traces.iter());
    let one_in = events.period.filter(|_| events.execution.is_none()).unwrap_or(1);
    let mut rules: Vec<_> = traces
        .map(|trace| Rule {
            methods: trace.methods.clone(),
            action: ProbeAction::Trace(trace.threshold, one_in),
        })
        .collect();
    if let Some(Event::Calls(methods)) = &options.events.execution {
        rules.insert(
            0,
            Rule {
                methods: methods.clone(),
                action: ProbeAction::Sample(options.events.period.unwrap_or(1)),
            },
        );
    }
    if rules.is_empty() {
        return Ok(None);
    }
    // A JVM that has this capability from launch records what depends on each method, so a retransformation need not
    // deoptimise all compiled code.
    vm.with_jvmti(|jvmti| jvmti.add_capability(Capability::RetransformClasses))
        .context("cannot instrument classes")?;
    probes::calibrate();
    Ok(Some(Arc::new(MethodTimer {
        rules,
        reported: Mutex::new(ReportedTotals {
            time: Instant::now(),
            histograms_due: Instant::now(),
            earlier: HashMap::default(),
        }),
    })))
}

impl Engine for MethodTimer {
    fn describe(&self) -> Option<String> {
        let describe = |Rule { methods, action }: &Rule| match action {
            ProbeAction::Sample(period) => format!("one in {period} calls of {}", methods.text),
            ProbeAction::Trace(threshold, 1) => {
                format!("calls of {} (threshold {threshold:?})", methods.text)
            }
            ProbeAction::Trace(threshold, period) => {
                format!("one in {period} calls of {} (threshold {threshold:?})", methods.text)
            }
            ProbeAction::Notify(_) => String::new(),
        };
        Some(self.rules.iter().map(describe).collect::<Vec<_>>().join("; "))
    }

    fn metrics(&self) -> Vec<Metric> {
        let metric = |Rule { methods, action }: &Rule| match *action {
            ProbeAction::Sample(interval) => Some(Metric {
                kind: SampleKind::Execution,
                name: methods.text.as_str().into(),
                unit: Unit::Calls,
                interval,
            }),
            ProbeAction::Trace(threshold, _) => Some(Metric {
                kind: SampleKind::Trace,
                name: "trace".into(),
                unit: Unit::Nanoseconds,
                interval: nanos(threshold),
            }),
            ProbeAction::Notify(_) => None,
        };
        let mut metrics: Vec<_> = self.rules.iter().filter_map(metric).collect();
        metrics.dedup_by_key(|metric| metric.kind);
        metrics
    }

    fn on_vm_init(&self, run: &Arc<RunContext>, env: &mut JNIEnv) -> Result<()> {
        run.probes.insert(env, &self.rules, None).context("cannot time methods")
    }

    fn flush(&self, run: &RunContext, collector: &mut Collector, reason: FlushReason) {
        let mut reported = lock(&self.reported);
        if reason != FlushReason::Poll || reported.histograms_due <= Instant::now() {
            let histograms = run.probes.sites.take_histograms();
            histograms.iter().for_each(|histogram| collector.report_histogram(histogram));
            reported.histograms_due = Instant::now() + HISTOGRAM_PERIOD * (1 + histograms.len() as u32 / 100);
        }
        if reason == FlushReason::Poll && reported.time.elapsed() < REPORT_PERIOD {
            return;
        }
        reported.time = Instant::now();
        for (method, timing) in run.probes.sites.timings() {
            let (calls, total) =
                reported.earlier.get(&method).map_or((0, Duration::ZERO), |it| (it.calls, it.total));
            if timing.calls > calls {
                collector.report_timing(
                    &method,
                    Timing {
                        calls: timing.calls - calls,
                        total: timing.total.saturating_sub(total),
                        ..timing
                    },
                );
            }
            if reason == FlushReason::Rotation {
                reported.earlier.insert(method, timing);
            }
        }
        for Rule { methods, .. } in self
            .rules
            .iter()
            .filter(|rule| reason == FlushReason::Stop && !run.probes.sites.has_matched(&rule.methods))
        {
            run.warnings.push(format!(
                "{} matches no method with bytecode in any loaded class; give the class with its package, or start the pattern with *",
                methods.text
            ));
        }
    }
}
