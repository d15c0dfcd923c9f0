//! Finding every thread, giving it a trigger, and knowing its name.
//!
//! Threads report in from [`crate::hooks`] as they start and end. A [`Scanner`] finds those that do not: threads
//! older than the run, and those from code that we could not hook.

pub mod java;
mod registry;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use jvmprof_model::Thread;
use jvmprof_sampler::clock;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::threads::{Slot, ThreadKey, Tid};

use crate::sync::{catch_panic, lock};
use crate::vm::Vm;
use registry::{Name, with_registry};
pub use registry::{close, is_open, open, table};

pub const TASKS: &str = "/proc/self/task";

static OURS: Mutex<BTreeSet<Tid>> = Mutex::new(BTreeSet::new());

/// Starts sampling the calling thread, which is new, until it ends.
pub fn enter_current() {
    with_registry(|registry| registry.add(Tid::current()));
    report_exit_of_current();
}

/// Runs `work` as a thread of ours, which wall-clock profiles leave out.
pub fn as_ours<R>(work: impl FnOnce() -> R) -> R {
    lock(&OURS).insert(Tid::current());
    enter_current();
    let result = work();
    with_registry(|registry| registry.remove(Tid::current(), own_name));
    lock(&OURS).remove(&Tid::current());
    result
}

/// The application's threads, unless they are still those of `version`, which is brought up to date.
pub fn changed_since(version: &mut u64) -> Option<Vec<(ThreadKey, &'static Slot)>> {
    let mut threads = with_registry(|registry| registry.changed_since(version)).flatten()?;
    let ours = lock(&OURS);
    threads.retain(|(key, _)| !ours.contains(&key.tid));
    Some(threads)
}

pub fn key_of(owner: LockOwner) -> Option<ThreadKey> {
    (owner != LockOwner::Unknown).then(|| with_registry(|registry| registry.key_of(owner)))?.flatten()
}

fn report_exit_of_current() {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    extern "C" fn on_exit(_: *mut libc::c_void) {
        catch_panic(|| with_registry(|registry| registry.remove(Tid::current(), own_name)));
    }
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and the library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } == 0).then_some(key)
    });
    // SAFETY: the key exists. Any value but null makes its destructor run.
    key.map(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) });
}

fn own_name() -> String {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}

/// A thread's name now, or its last one. It is empty if the thread left without a trace.
pub fn describe(vm: &Vm, key: ThreadKey) -> Thread {
    let tid = key.tid.0;
    let known = match with_registry(|registry| registry.name_of(key)).flatten() {
        Some(Name::Known(thread)) => Some(thread),
        Some(Name::InJava(weak)) => {
            vm.with_attached(|jni| java::describe(vm, jni, jni.upgrade(&weak)?, key.tid)).flatten()
        }
        None => None,
    };
    known.unwrap_or_else(|| {
        let name = fs::read(format!("{TASKS}/{tid}/comm")).unwrap_or_default();
        Thread::new(tid, &String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)), None)
    })
}

/// Lets go of the names of threads that ended before the last round: their samples have been collected.
pub fn end_round() {
    with_registry(|registry| registry.age());
}

/// Moves every thread to `plan`, one at a time so that threads can start meanwhile.
pub fn replan(plan: jvmprof_sampler::trigger::Plan) {
    for tid in with_registry(|registry| registry.set_plan(plan)).unwrap_or_default() {
        with_registry(|registry| registry.arm(tid));
    }
}

/// Compares the registry with the kernel's list of threads.
pub struct Scanner {
    last: Instant,
    cost: Duration,
}

impl Scanner {
    /// Even if the counts agree, one thread may have taken another's place.
    const LONGEST_PAUSE: Duration = Duration::from_secs(1);

    /// Scans now.
    pub fn scan() -> Self {
        let start = clock::thread_cpu(Tid::current());
        let names = fs::read_dir(TASKS).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let alive: HashSet<Tid> = names.filter_map(|name| name.to_str()?.parse().ok()).map(Tid).collect();
        let known: HashSet<Tid> = with_registry(|registry| registry.tids()).into_iter().flatten().collect();
        for &tid in alive.difference(&known) {
            with_registry(|registry| registry.add_if_unknown(tid));
        }
        for &tid in known.difference(&alive) {
            with_registry(|registry| {
                clock::thread_cpu(tid).is_none().then(|| registry.remove(tid, String::new))
            });
        }
        let cost =
            clock::thread_cpu(Tid::current()).unwrap_or_default().saturating_sub(start.unwrap_or_default());
        Self { last: Instant::now(), cost }
    }

    /// Scans if a thread seems to be missing, but spends at most a few thousandths of the time on it.
    pub fn poll(&mut self) {
        let elapsed = self.last.elapsed();
        // The folder has a link for each thread, and two more.
        let count = || fs::metadata(TASKS).ok().map(|folder| folder.nlink() as usize - 2);
        if elapsed > (self.cost * 2000).max(Self::LONGEST_PAUSE)
            || elapsed > self.cost * 200 && count() != with_registry(|registry| registry.len())
        {
            *self = Self::scan();
        }
    }
}
