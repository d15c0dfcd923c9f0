//! Calls of chosen Java methods: counted, timed, and sampled or recorded with their stacks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashMap;
use jvmprof_collector::Collector;
use jvmprof_model::{Method, Metric, SampleKind, Timing, Unit};
use jvmprof_options::{Event, Options};
use jvmprof_sampler::clock::nanos;
use jvmprof_sampler::session::Session;

use super::{Engine, Moment};
use crate::jvmti::{Capability, Jni};
use crate::names::Names;
use crate::probes::{self, Purpose, Rule};
use crate::vm::Vm;

/// How often a recording gets the totals so far.
const REPORT_PERIOD: Duration = Duration::from_secs(5);

struct Calls {
    vm: &'static Vm,
    rules: Vec<Rule>,
    reported: Instant,
    /// The totals that the files of earlier periods have.
    earlier: HashMap<Method, Timing>,
}

pub(super) fn prepare(vm: &'static Vm, options: &Options) -> Result<Option<Box<dyn Engine>>> {
    let traces = options.events.traces.iter();
    let mut rules: Vec<_> = traces
        .map(|trace| Rule { methods: trace.methods.clone(), purpose: Purpose::Trace(trace.threshold) })
        .collect();
    if let Some(Event::Calls(methods)) = &options.events.execution {
        rules.insert(
            0,
            Rule { methods: methods.clone(), purpose: Purpose::Sample(options.events.period.unwrap_or(1)) },
        );
    }
    if rules.is_empty() {
        return Ok(None);
    }
    // A JVM that has this from its start notes what depends on each method, and need not throw all code away.
    vm.with_attached(|_| ());
    vm.jvmti.add(Capability::RetransformClasses).context("cannot rewrite classes")?;
    Ok(Some(Box::new(Calls { vm, rules, reported: Instant::now(), earlier: HashMap::default() })))
}

impl Engine for Calls {
    fn describe(&self) -> String {
        let describe = |Rule { methods, purpose }: &Rule| match purpose {
            Purpose::Sample(period) => format!("one in {period} calls of {}", methods.text),
            Purpose::Trace(threshold) => format!("calls of {} from {threshold:?} up", methods.text),
            Purpose::VirtualPark => String::new(),
        };
        self.rules.iter().map(describe).collect::<Vec<_>>().join("; ")
    }

    fn metrics(&self) -> Vec<Metric> {
        let metric = |Rule { methods, purpose }: &Rule| match *purpose {
            Purpose::Sample(interval) => Some(Metric {
                kind: SampleKind::Execution,
                name: methods.text.as_str().into(),
                unit: Unit::Calls,
                interval,
            }),
            Purpose::Trace(threshold) => Some(Metric {
                kind: SampleKind::Trace,
                name: "trace".into(),
                unit: Unit::Nanoseconds,
                interval: nanos(threshold),
            }),
            Purpose::VirtualPark => None,
        };
        let mut metrics: Vec<_> = self.rules.iter().filter_map(metric).collect();
        metrics.dedup_by_key(|metric| metric.kind);
        metrics
    }

    fn meet_live_vm(&mut self, jni: &Jni) -> Result<()> {
        probes::insert(self.vm, jni, self.rules.clone()).context("cannot time methods")
    }

    fn report(&mut self, collector: &mut Collector<Names>, _: &Session, moment: Moment) {
        if moment == Moment::Routine && self.reported.elapsed() < REPORT_PERIOD {
            return;
        }
        self.reported = Instant::now();
        for (method, timing) in probes::timings() {
            let (calls, total) =
                self.earlier.get(&method).map_or((0, Duration::ZERO), |it| (it.calls, it.total));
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
            if moment == Moment::Rotation {
                self.earlier.insert(method, timing);
            }
        }
        for Rule { methods, .. } in
            self.rules.iter().filter(|rule| moment == Moment::End && !probes::has_matched(&rule.methods))
        {
            super::warn(format!(
                "{} matches no method with bytecode in any class that was loaded",
                methods.text
            ));
        }
    }

    fn stop(&mut self) {
        self.vm.with_attached(|jni| probes::remove(self.vm, jni, |purpose| purpose != Purpose::VirtualPark));
    }
}
