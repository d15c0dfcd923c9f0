//! The methods that have probes, and what the probes do.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use jni_sys::{JNIEnv, jclass, jint, jlong};
use jvmprof_bytecode::{MethodInfo, Probe};
use jvmprof_model::{Method, MethodKind, Timing};
use jvmprof_options::Methods;
use jvmprof_sampler::clock::{self, nanos};
use jvmprof_sampler::own_stack::{self, Request};
use jvmprof_sampler::payload::{Object, Payload};

use super::Purpose;
use crate::engines::{by_chance, locks, warn};
use crate::jvmti::Jni;
use crate::sync::{catch_panic, lock};
use crate::vm::Vm;

const MAX_METHODS: usize = 1 << 15;
/// The probe's native method.
const OWN_FRAMES: usize = 1;
const NEVER: u64 = u64::MAX;
const NO_ID: i32 = -1;

/// Threads spread over several of these, so that they seldom share a cache line.
#[derive(Default)]
#[repr(align(64))]
struct Sums {
    calls: AtomicU64,
    total: AtomicU64,
    shortest: AtomicU64,
    longest: AtomicU64,
}

/// Sites are used again by later runs but never freed, since a call may outlast its run.
#[derive(Default)]
struct Site {
    /// The run's number and the site's index. A probe with any other id is from an earlier run.
    id: AtomicI32,
    period: AtomicU64,
    threshold: AtomicU64,
    is_virtual_park: AtomicBool,
    sums: [Sums; 8],
}

struct Directory {
    run: u16,
    /// By class, name and descriptor, whatever the loader: the index, the modifiers and whether it is timed.
    methods: BTreeMap<[String; 3], (usize, u16, bool)>,
}

static SITES: [OnceLock<Box<Site>>; MAX_METHODS] = [const { OnceLock::new() }; MAX_METHODS];
static DIRECTORY: Mutex<Directory> = Mutex::new(Directory { run: 0, methods: BTreeMap::new() });

pub(super) fn probe_for(method: &MethodInfo, purposes: &[Purpose]) -> Option<Probe> {
    let (mut period, mut threshold) = (NEVER, NEVER);
    for purpose in purposes {
        match *purpose {
            Purpose::Sample(one_in) => period = one_in,
            Purpose::Trace(least) => threshold = threshold.min(nanos(least)),
            Purpose::VirtualPark => {}
        }
    }
    let (is_virtual_park, is_timed) =
        (purposes.contains(&Purpose::VirtualPark), period != NEVER || threshold != NEVER);

    let mut directory = lock(&DIRECTORY);
    let key = [&method.class, &method.name, &method.descriptor].map(String::clone);
    let index = directory.methods.get(&key).map_or(directory.methods.len(), |known| known.0);
    let Some(site) = SITES.get(index).map(|site| site.get_or_init(Box::default)) else {
        warn(format!("only the first {MAX_METHODS} methods that match are timed; use narrower patterns"));
        return None;
    };
    let was_timed = directory.methods.get(&key).map(|known| known.2);
    directory.methods.insert(key, (index, method.modifiers, is_timed || was_timed == Some(true)));
    for sums in site.sums.iter().filter(|_| was_timed.is_none()) {
        [&sums.calls, &sums.total, &sums.longest].iter().for_each(|sum| sum.store(0, Relaxed));
        sums.shortest.store(NEVER, Relaxed);
    }
    site.period.store(period, Relaxed);
    site.threshold.store(threshold, Relaxed);
    site.is_virtual_park.store(is_virtual_park, Relaxed);
    let id = i32::from(directory.run) * MAX_METHODS as i32 + index as i32;
    site.id.store(id, Release);
    Some(Probe { id, calls_enter: period != NEVER || is_virtual_park })
}

/// Ends a run: the probes that are still about do nothing from now on.
pub fn forget() {
    let mut directory = lock(&DIRECTORY);
    let indices = std::mem::take(&mut directory.methods).into_values().map(|known| known.0);
    indices.filter_map(|index| SITES[index].get()).for_each(|site| site.id.store(NO_ID, Release));
    directory.run = directory.run.wrapping_add(1);
}

pub fn has_matched(methods: &Methods) -> bool {
    lock(&DIRECTORY).methods.keys().any(|[class, name, descriptor]| methods.matches(class, name, descriptor))
}

/// Of the methods that have been called.
pub fn timings() -> Vec<(Method, Timing)> {
    let of_method = |(names, &(index, modifiers, is_timed)): (&[String; 3], &(usize, u16, bool))| {
        let time = |sum: &AtomicU64| Duration::from_nanos(sum.load(Relaxed));
        let timing = |sums: &Sums| Timing {
            calls: sums.calls.load(Relaxed),
            total: time(&sums.total),
            shortest: time(&sums.shortest),
            longest: time(&sums.longest),
        };
        let timing = SITES[index].get()?.sums.iter().map(timing).reduce(Timing::merged)?;
        let [owner, name, signature] = names.each_ref().map(|text| text.as_str().into());
        (is_timed && timing.calls > 0)
            .then_some((Method { kind: MethodKind::Java, owner, name, signature, modifiers }, timing))
    };
    lock(&DIRECTORY).methods.iter().filter_map(of_method).collect()
}

fn site(id: jint) -> Option<&'static Site> {
    SITES[id as usize % MAX_METHODS].get().map(Box::as_ref).filter(|site| site.id.load(Acquire) == id)
}

fn record(payload: Payload, time: Duration, weight: u64) {
    catch_panic(|| own_stack::record(&Request { payload, time, weight, class: &[], own_frames: OWN_FRAMES }));
}

/// Returns the time as `System.nanoTime` does.
pub(super) unsafe extern "C" fn enter(env: *mut JNIEnv, _: jclass, id: jint) -> jlong {
    let now = clock::now();
    let Some(site) = site(id) else { return nanos(now) as jlong };
    if site.is_virtual_park.load(Relaxed) {
        // SAFETY: this is a native method's call.
        catch_panic(|| locks::before_virtual_park(Vm::get()?, &unsafe { Jni::of_call(env) }));
    }
    let period = site.period.load(Relaxed);
    if period == NEVER || !by_chance(1, period, now) {
        return nanos(now) as jlong;
    }
    record(Payload::EXECUTION, now, period);
    nanos(clock::now()) as jlong
}

pub(super) unsafe extern "C" fn exit(env: *mut JNIEnv, _: jclass, start: jlong, id: jint) {
    let duration = nanos(clock::now()).saturating_sub(start as u64);
    let Some(site) = site(id) else { return };
    let sums = &site.sums
        [(env as usize).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - site.sums.len().ilog2())];
    sums.calls.fetch_add(1, Relaxed);
    sums.total.fetch_add(duration, Relaxed);
    if duration < sums.shortest.load(Relaxed) {
        sums.shortest.fetch_min(duration, Relaxed);
    }
    if duration > sums.longest.load(Relaxed) {
        sums.longest.fetch_max(duration, Relaxed);
    }
    if duration >= site.threshold.load(Relaxed) {
        record(Payload::Call(Object::default()), Duration::from_nanos(start as u64), duration);
    }
    if site.is_virtual_park.load(Relaxed) {
        // SAFETY: this is a native method's call.
        catch_panic(|| locks::after_virtual_park(Vm::get()?, &unsafe { Jni::of_call(env) }, OWN_FRAMES));
    }
}
