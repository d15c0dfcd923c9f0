//! The methods that have probes, and what the probes do.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU16, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use jni::JNIEnv;
use jni::objects::JClass;
use jni::sys::{jint, jlong};
use jvmprof_bytecode::{MethodInfo, Probe};
use jvmprof_model::{CallKind, Method, MethodKind, OperationHistogram, Timing, operation_of_method};
use jvmprof_options::Methods;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::payload::{Object, Payload};
use jvmprof_sampler::sync_sample::SampleRequest;

use super::call_clock;
use crate::atomic_histogram::AtomicHistogram;
use crate::bernoulli::bernoulli_trial;
use crate::calls::{self, EndedCall};
use crate::own_stack;
use crate::sync::{catch_panic, lock};
use crate::warnings::Warnings;

const MAX_METHODS: usize = 1 << 15;
/// A probe adds one Java frame to the stack: its native method.
const OWN_FRAMES: usize = 1;
const NEVER: u64 = u64::MAX;
const NO_ID: i32 = -1;
/// Calls below a method's threshold are sampled as if the threshold were at least this many nanoseconds.
const MIN_SAMPLING_THRESHOLD: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub enum ProbeAction {
    /// Times each call, and samples one call in this many at its entry.
    Sample(u64),
    /// Times each call, and records the calls that take at least this long.
    Trace(Duration, u64),
    /// Notifies an engine of each call.
    Notify(&'static Callbacks),
}

pub struct Callbacks {
    pub enter: fn(&mut JNIEnv),
    /// The second argument is the number of Java frames that the probe has put on top of the stack.
    pub exit: fn(&mut JNIEnv, usize),
}

/// One stripe of a method's totals. Threads spread over the stripes, so that they seldom share a cache line.
#[derive(Default)]
#[repr(align(64))]
struct Totals {
    calls: AtomicU64,
    total: AtomicU64,
    shortest: AtomicU64,
    longest: AtomicU64,
}

/// The state of one instrumented method. Later runs reuse sites but never free them, since a call may outlast its run.
#[derive(Default)]
struct Site {
    /// The site's generation and index. A probe with any other id is from an earlier run.
    id: AtomicI32,
    period: AtomicU64,
    threshold: AtomicU64,
    /// Of the calls that reach the threshold, every one in this many is recorded.
    slow_period: AtomicU64,
    slow_calls: AtomicU64,
    /// Counts the runs that have used the site.
    generation: AtomicU16,
    /// This is null or a `&'static Callbacks`.
    callbacks: AtomicPtr<Callbacks>,
    totals: [Totals; 8],
    /// This is allocated at the first call of a traced method.
    durations: OnceLock<Box<AtomicHistogram>>,
    operation: Mutex<Arc<str>>,
}

impl Site {
    fn callbacks(&self) -> Option<&'static Callbacks> {
        // SAFETY: only null and static references are stored there.
        unsafe { self.callbacks.load(Relaxed).as_ref() }
    }

    /// Counts a call of a traced method. A slow call is recorded with its stack. A quick one may be recorded without,
    /// to show what typical calls do.
    fn trace(&self, env: &mut JNIEnv, end_ticks: u64, length: u64, threshold: u64) {
        let start = || clock::now().saturating_sub(Duration::from_nanos(length));
        self.durations.get_or_init(Box::default).add(length);
        let is_due =
            |period| period == 1 || (self.slow_calls.fetch_add(1, Relaxed) + 1).is_multiple_of(period);
        let sampling_threshold = threshold.max(MIN_SAMPLING_THRESHOLD);
        if length >= threshold {
            if is_due(self.slow_period.load(Relaxed)) {
                record(Payload::Call(Object::default()), start(), length);
            }
        } else if bernoulli_trial(length, sampling_threshold, end_ticks) {
            let start = start();
            let (operation, threshold) =
                (&lock(&self.operation).clone(), Duration::from_nanos(sampling_threshold));
            let call = EndedCall { operation, kind: CallKind::Method, start, length, threshold, ids: &[] };
            catch_panic(|| calls::record(env, &call));
        }
    }
}

/// This is a static because a probe passes only its id, and taking the current run on each call would cost too much.
static SITES: [OnceLock<Box<Site>>; MAX_METHODS] = [const { OnceLock::new() }; MAX_METHODS];

struct ProbedMethod {
    index: usize,
    modifiers: u16,
    is_timed: bool,
}

/// The sites that one run uses.
pub struct Sites {
    /// The key is the class, name and descriptor, whatever the loader. This is `None` once the run has closed.
    methods: Mutex<Option<BTreeMap<[String; 3], ProbedMethod>>>,
    warnings: Arc<Warnings>,
}

impl Sites {
    pub(super) fn new(warnings: Arc<Warnings>) -> Self {
        Self { methods: Mutex::new(Some(BTreeMap::new())), warnings }
    }

    pub(super) fn probe_for(&self, method: &MethodInfo, actions: &[ProbeAction]) -> Option<Probe> {
        let (mut period, mut threshold, mut slow_period, mut callbacks) = (NEVER, NEVER, 1, std::ptr::null());
        for action in actions {
            match *action {
                ProbeAction::Sample(one_in) => period = one_in,
                ProbeAction::Trace(minimum, one_in) => {
                    (threshold, slow_period) = (threshold.min(nanos(minimum)), one_in)
                }
                ProbeAction::Notify(requested) => callbacks = std::ptr::from_ref(requested),
            }
        }

        let mut methods = lock(&self.methods);
        let methods = methods.as_mut()?;
        let key = [&method.class, &method.name, &method.descriptor].map(String::clone);
        let index = methods.get(&key).map_or(methods.len(), |known| known.index);
        let Some(site) = SITES.get(index).map(|site| site.get_or_init(Box::default)) else {
            self.warnings.push(format!(
                "only the first {MAX_METHODS} methods that match are timed; use narrower patterns"
            ));
            return None;
        };
        let probed = methods.entry(key).or_insert_with(|| {
            site.generation.fetch_add(1, Relaxed);
            site.slow_calls.store(0, Relaxed);
            site.durations.get().map(|durations| durations.take());
            *lock(&site.operation) = operation_of_method(&method.class, &method.name).into();
            for totals in &site.totals {
                [&totals.calls, &totals.total, &totals.longest].iter().for_each(|sum| sum.store(0, Relaxed));
                totals.shortest.store(NEVER, Relaxed);
            }
            ProbedMethod { index, modifiers: method.modifiers, is_timed: false }
        });
        probed.is_timed |= period != NEVER || threshold != NEVER;
        site.period.store(period, Relaxed);
        site.threshold.store(threshold, Relaxed);
        site.slow_period.store(slow_period, Relaxed);
        site.callbacks.store(callbacks.cast_mut(), Relaxed);
        let id = i32::from(site.generation.load(Relaxed)) * MAX_METHODS as i32 + index as i32;
        site.id.store(id, Release);
        Some(Probe { id })
    }

    /// Releases the sites. The probes that are still on a stack do nothing from now on.
    pub fn close(&self) {
        let methods = lock(&self.methods).take().unwrap_or_default();
        let sites = methods.values().filter_map(|method| SITES[method.index].get());
        sites.for_each(|site| site.id.store(NO_ID, Release));
    }

    pub fn has_matched(&self, methods: &Methods) -> bool {
        lock(&self.methods)
            .iter()
            .flatten()
            .any(|([class, name, descriptor], _)| methods.matches(class, name, descriptor))
    }

    /// Removes and returns the durations of each traced method that has been called since the last time.
    pub fn take_histograms(&self) -> Vec<OperationHistogram> {
        let of_method = |method: &ProbedMethod| {
            let site = SITES[method.index].get()?;
            let histogram = site.durations.get()?.take()?;
            Some(OperationHistogram { operation: lock(&site.operation).as_ref().into(), histogram })
        };
        lock(&self.methods).iter().flat_map(BTreeMap::values).filter_map(of_method).collect()
    }

    /// Returns the totals of the timed methods that have been called.
    pub fn timings(&self) -> Vec<(Method, Timing)> {
        let of_method =
            |(names, &ProbedMethod { index, modifiers, is_timed }): (&[String; 3], &ProbedMethod)| {
                let time = |sum: &AtomicU64| Duration::from_nanos(sum.load(Relaxed));
                let timing = |totals: &Totals| Timing {
                    calls: totals.calls.load(Relaxed),
                    total: time(&totals.total),
                    shortest: time(&totals.shortest),
                    longest: time(&totals.longest),
                };
                let timing = SITES[index].get()?.totals.iter().map(timing).reduce(Timing::merged)?;
                let [owner, name, signature] = names.each_ref().map(|text| text.as_str().into());
                (is_timed && timing.calls > 0)
                    .then_some((Method { kind: MethodKind::Java, owner, name, signature, modifiers }, timing))
            };
        lock(&self.methods).iter().flatten().filter_map(of_method).collect()
    }
}

fn site(id: jint) -> Option<&'static Site> {
    SITES[id as usize % MAX_METHODS].get().map(Box::as_ref).filter(|site| site.id.load(Acquire) == id)
}

fn record(payload: Payload, time: Duration, weight: u64) {
    catch_panic(|| {
        own_stack::record(&SampleRequest { payload, time, weight, class: &[], agent_frames: OWN_FRAMES })
    });
}

/// Returns the call's start, in the ticks of [`call_clock`].
pub(super) extern "C" fn enter(mut env: JNIEnv, _: JClass, id: jint) -> jlong {
    if let Some(site) = site(id) {
        if let Some(callbacks) = site.callbacks() {
            catch_panic(|| (callbacks.enter)(&mut env));
        }
        let period = site.period.load(Relaxed);
        if period != NEVER && bernoulli_trial(1, period, nanos(clock::now())) {
            record(Payload::EXECUTION, clock::now(), period);
        }
    }
    call_clock::ticks() as jlong
}

pub(super) extern "C" fn exit(mut env: JNIEnv, _: JClass, start: jlong, id: jint) {
    let end = call_clock::ticks();
    let duration = call_clock::to_nanos(end.saturating_sub(start as u64));
    let Some(site) = site(id) else { return };
    let totals = &site.totals[(env.get_raw() as usize).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        >> (usize::BITS - site.totals.len().ilog2())];
    totals.calls.fetch_add(1, Relaxed);
    totals.total.fetch_add(duration, Relaxed);
    if duration < totals.shortest.load(Relaxed) {
        totals.shortest.fetch_min(duration, Relaxed);
    }
    if duration > totals.longest.load(Relaxed) {
        totals.longest.fetch_max(duration, Relaxed);
    }
    let threshold = site.threshold.load(Relaxed);
    if threshold != NEVER {
        site.trace(&mut env, end, duration, threshold);
    }
    if let Some(callbacks) = site.callbacks() {
        catch_panic(|| (callbacks.exit)(&mut env, OWN_FRAMES));
    }
}
