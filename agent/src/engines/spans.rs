//! The native methods behind `jvmprof.Span` and the OpenTelemetry extension. Every span is counted in its operation's
//! histogram. It is also recorded if it reaches the threshold, or else by chance.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use jni::JNIEnv;
use jni::objects::{JByteArray, JClass};
use jni::sys::{jint, jlong};
use jvmprof_collector::Collector;
use jvmprof_model::{CallKind, OperationHistogram};
use jvmprof_options::Options;
use jvmprof_sampler::clock::{self, nanos};

use crate::atomic_histogram::AtomicHistogram;
use crate::bernoulli::bernoulli_trial;
use crate::calls::{self, EndedCall};
use crate::context::{Engine, FlushReason, RunContext};
use crate::sync::{catch_panic, lock};

/// The spans of any further names share one operation.
const MAX_NAMES: usize = 1000;
const OTHER_NAMES: &str = "[other spans]";
const REPORT_PERIOD: Duration = Duration::from_secs(1);
const NO_RUN: u64 = u64::MAX;
const NOT_RECORDED: jlong = -1;

struct Operation {
    name: Box<str>,
    durations: AtomicHistogram,
}

/// These are statics because the application keeps the ids between runs, and finding the run would cost too much.
static OPERATIONS: [OnceLock<Box<Operation>>; MAX_NAMES + 1] = [const { OnceLock::new() }; MAX_NAMES + 1];
static IDS: Mutex<BTreeMap<Box<str>, usize>> = Mutex::new(BTreeMap::new());
static THRESHOLD: AtomicU64 = AtomicU64::new(NO_RUN);

fn operations() -> impl Iterator<Item = &'static Operation> {
    OPERATIONS.iter().map_while(OnceLock::get).map(Box::as_ref)
}

/// Whether the application has opened any span.
pub fn are_in_use() -> bool {
    operations().next().is_some()
}

struct Spans {
    threshold: Duration,
    reported: Mutex<Instant>,
}

pub(super) fn prepare(options: &Options) -> Result<Option<Arc<dyn Engine>>> {
    Ok(Some(Arc::new(Spans { threshold: options.span_threshold, reported: Mutex::new(Instant::now()) })))
}

impl Engine for Spans {
    fn start(&self, _: &Arc<RunContext>) -> Result<()> {
        operations().for_each(|operation| drop(operation.durations.take()));
        THRESHOLD.store(nanos(self.threshold), Ordering::Relaxed);
        Ok(())
    }

    fn flush(&self, _: &RunContext, collector: &mut Collector, reason: FlushReason) {
        let mut reported = lock(&self.reported);
        if reason == FlushReason::Poll && reported.elapsed() < REPORT_PERIOD {
            return;
        }
        *reported = Instant::now();
        for Operation { name, durations } in operations() {
            if let Some(histogram) = durations.take() {
                collector.report_histogram(&OperationHistogram { operation: name.clone(), histogram });
            }
        }
    }

    fn stop(&self, _: &RunContext) {
        THRESHOLD.store(NO_RUN, Ordering::Relaxed);
    }
}

fn id_of(name: &str) -> usize {
    let mut ids = lock(&IDS);
    let name = if ids.len() < MAX_NAMES || ids.contains_key(name) { name } else { OTHER_NAMES };
    let next = ids.len();
    let id = *ids.entry(name.into()).or_insert(next);
    OPERATIONS[id].get_or_init(|| Box::new(Operation { name: name.into(), durations: Default::default() }));
    id
}

/// Returns the id of the operation with this name, which is in UTF-8.
#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_operation(env: JNIEnv, _: JClass, name: JByteArray) -> jint {
    let id = || Some(id_of(&String::from_utf8_lossy(&env.convert_byte_array(name).ok()?)) as jint);
    catch_panic(id).flatten().unwrap_or(-1)
}

/// Counts a span that ends now, and returns its duration if it is to be recorded. `start` is from `System.nanoTime`.
#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_countSpan(_: JNIEnv, _: JClass, id: jint, start: jlong) -> jlong {
    let threshold = THRESHOLD.load(Ordering::Relaxed);
    let operation = OPERATIONS.get(id as usize).and_then(OnceLock::get);
    let Some(operation) = operation.filter(|_| threshold != NO_RUN) else { return NOT_RECORDED };
    let now = clock::now();
    let length = nanos(now).saturating_sub(start as u64);
    operation.durations.add(length);
    if bernoulli_trial(length, threshold, nanos(now)) { length as jlong } else { NOT_RECORDED }
}

#[unsafe(no_mangle)]
pub extern "C" fn Java_jvmprof_Agent_recordSpan(
    mut env: JNIEnv,
    _: JClass,
    id: jint,
    kind: jint,
    start: jlong,
    length: jlong,
    ids: JByteArray,
) {
    catch_panic(|| {
        let threshold = Some(THRESHOLD.load(Ordering::Relaxed)).filter(|&threshold| threshold != NO_RUN)?;
        let call = EndedCall {
            operation: &OPERATIONS.get(id as usize)?.get()?.name,
            kind: CallKind::ALL.get(kind as usize)?.1,
            start: Duration::from_nanos(start.max(0) as u64),
            length: length as u64,
            threshold: Duration::from_nanos(threshold),
            ids: &if ids.is_null() { Vec::new() } else { env.convert_byte_array(ids).ok()? },
        };
        calls::record(&mut env, &call);
        Some(())
    });
}
