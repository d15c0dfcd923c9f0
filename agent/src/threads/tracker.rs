//! Guards a run's thread registry, and links each `java.lang.Thread` to the kernel thread that runs it.

use std::fs;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use jni::JNIEnv;
use jni::objects::JObject;
use jvmprof_collector::ThreadRename;
use jvmprof_jvm::java::Weak;
use jvmprof_model::Thread;
use jvmprof_sampler::clock;
use jvmprof_sampler::jvm::JavaThread;
use jvmprof_sampler::memory::Memory;
use jvmprof_sampler::payload::LockOwner;
use jvmprof_sampler::session::Session;
use jvmprof_sampler::threads::{ThreadKey, ThreadSlot, Tid};
use jvmprof_sampler::trigger::SamplingPlan;

use super::registry::{Registry, ThreadName, TriggerBusy};
use super::slots::Slots;
use crate::jvm_proxy::JvmProxy;
use crate::process::OWN_THREADS;
use crate::sync::{lock, wait_until};
use crate::vm::Vm;
use crate::warnings::Warnings;

pub const TASK_DIRECTORY: &str = "/proc/self/task";
/// A signal handler that holds its thread's trigger for this long is stuck, as under a debugger.
const TRIGGER_TIMEOUT: Duration = Duration::from_secs(1);

pub struct ThreadTracker {
    /// This is `None` once the run has closed. Never enter the JVM under this lock: the JVM starts GC threads inside
    /// safepoints, and those threads need the lock.
    registry: Mutex<Option<Registry>>,
}

fn current_os_name() -> String {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}

fn describe_java(env: &mut JNIEnv, thread: &JObject, tid: Tid) -> Option<Thread> {
    let java_id = Some(Vm::get()?.live()?.thread_id.get(env, thread));
    Some(Thread::new(tid.0, &Vm::get()?.jvmti.thread_name(thread).ok()?, java_id))
}

impl ThreadTracker {
    /// Only the current run may add threads, since all runs share `slots`.
    pub fn new(slots: &'static Slots, session: Arc<Session>, warnings: Arc<Warnings>) -> Self {
        Self { registry: Mutex::new(Some(Registry::new(slots, session, warnings))) }
    }

    /// The result of `work` is dropped outside the lock, since dropping a weak reference enters the JVM.
    pub(super) fn with_registry<R>(&self, work: impl FnOnce(&mut Registry) -> R) -> Option<R> {
        lock(&self.registry).as_mut().map(work)
    }

    /// Repeats `change` until the trigger of `tid` is free. The registry is unlocked between the attempts.
    fn change_trigger(&self, tid: Tid, change: impl Fn(&mut Registry) -> Result<(), TriggerBusy>) {
        let is_done = || self.with_registry(&change).is_none_or(|outcome| outcome.is_ok());
        if !wait_until(TRIGGER_TIMEOUT, Duration::from_micros(20), is_done) {
            self.with_registry(|registry| {
                registry.mark_stuck(tid);
                change(registry)
            });
        }
    }

    pub(super) fn add_if_unknown(&self, tid: Tid) {
        if self.with_registry(|registry| registry.add_if_unknown(tid)) == Some(true) {
            self.change_trigger(tid, |registry| registry.arm(tid));
        }
    }

    /// The check is under the lock, since a new thread may take the same id at any time.
    pub(super) fn remove_if_ended(&self, tid: Tid) {
        self.change_trigger(tid, |registry| match clock::thread_cpu(tid) {
            Some(_) => Ok(()),
            None => registry.remove(tid, String::new),
        });
    }

    /// Adds the calling thread, which is new, in place of any earlier thread with its id.
    pub fn add_current(&self) {
        let tid = Tid::current();
        self.change_trigger(tid, |registry| registry.remove(tid, String::new));
        self.add_if_unknown(tid);
    }

    pub fn remove_current(&self) {
        let tid = Tid::current();
        self.change_trigger(tid, |registry| registry.remove(tid, current_os_name));
    }

    /// Moves every thread to `plan`, one at a time so that threads can start meanwhile.
    pub fn set_plan(&self, plan: SamplingPlan) {
        for tid in self.with_registry(|registry| registry.set_plan(plan)).unwrap_or_default() {
            self.change_trigger(tid, |registry| registry.arm(tid));
        }
    }

    /// Gives a thread a counter that the launcher has opened.
    pub fn adopt_counter(&self, tid: Tid, plan: SamplingPlan, counter: &fs::File, period: u64) {
        self.change_trigger(tid, |registry| registry.adopt_counter(tid, plan, counter.as_raw_fd(), period));
    }

    /// Disarms every trigger for the rest of the run. Thread names can still be resolved.
    pub fn disarm_all(&self) {
        for tid in self.with_registry(Registry::stop_arming).unwrap_or_default() {
            self.change_trigger(tid, |registry| registry.disarm(tid));
        }
    }

    /// Drops all threads. This calls the JVM to delete their weak references.
    pub fn close(&self) {
        let registry = lock(&self.registry).take();
        registry.into_iter().for_each(Registry::close);
    }

    /// Returns the application's threads if the set has changed since `version`, and updates `version`.
    pub fn changed_since(&self, version: &mut u64) -> Option<Vec<(ThreadKey, &'static ThreadSlot)>> {
        let mut threads = self.with_registry(|registry| registry.changed_since(version))??;
        let ours = lock(&OWN_THREADS);
        threads.retain(|(key, _)| !ours.contains(&key.tid));
        Some(threads)
    }

    /// Finds the live platform thread that has this `Thread.getId()`.
    pub fn find_java_thread(&self, java_id: u64) -> Option<(ThreadKey, &'static ThreadSlot)> {
        self.with_registry(|registry| registry.find_java_thread(java_id))?
    }

    pub fn key_of(&self, owner: LockOwner) -> Option<ThreadKey> {
        (owner != LockOwner::Unknown).then(|| self.with_registry(|registry| registry.key_of(owner)))??
    }

    /// Returns each thread with its current or last name. The name is empty if the thread left without a trace.
    pub fn describe(&self, keys: &[ThreadKey], proxy: &Arc<JvmProxy>) -> HashMap<ThreadKey, Thread> {
        let (mut described, mut in_java) = (HashMap::default(), Vec::new());
        for &key in keys {
            match self.with_registry(|registry| registry.name_of(key)).flatten() {
                Some(ThreadName::Known(thread)) => _ = described.insert(key, thread),
                Some(ThreadName::InJava(weak)) => in_java.push((key, weak)),
                None => {}
            }
        }
        if !in_java.is_empty() {
            let read = move |_: &Vm, env: &mut JNIEnv| {
                let read_one = |(key, weak): (ThreadKey, Arc<Weak>)| {
                    let thread = env.auto_local(weak.upgrade(env)?);
                    Some((key, describe_java(env, &thread, key.tid)?))
                };
                Vec::from_iter(in_java.into_iter().filter_map(read_one))
            };
            described.extend(proxy.call(read).into_iter().flatten());
        }
        for &key in keys {
            described.entry(key).or_insert_with(|| self.describe_without_jvm(key));
        }
        described
    }

    fn describe_without_jvm(&self, key: ThreadKey) -> Thread {
        self.with_registry(|registry| registry.last_java_thread(key)).flatten().unwrap_or_else(|| {
            let name = fs::read(format!("{TASK_DIRECTORY}/{}/comm", key.tid.0)).unwrap_or_default();
            Thread::new(key.tid.0, &String::from_utf8_lossy(name.strip_suffix(b"\n").unwrap_or(&name)), None)
        })
    }

    /// Drops the names of threads that ended before the last round, whose samples have been collected.
    pub fn end_round(&self, proxy: &Arc<JvmProxy>) {
        let expired = self.with_registry(Registry::expire_ended).unwrap_or_default();
        if expired.values().any(|name| matches!(name, ThreadName::InJava(_))) {
            proxy.post(move |_| drop(expired));
        }
    }

    fn java_name(&self, thread: &JObject) -> Option<Arc<str>> {
        Vm::get()?.jvmti.thread_name(thread).ok().map(Into::into)
    }

    /// Records that `Thread.setName` has just changed the name of `thread`.
    pub fn on_rename(&self, env: &mut JNIEnv, thread: &JObject) -> Option<()> {
        let (java_id, name) = (Vm::get()?.live()?.thread_id.get(env, thread), self.java_name(thread)?);
        self.with_registry(|registry| registry.rename(java_id, name))?
    }

    pub fn take_renames(&self) -> Vec<ThreadRename> {
        self.with_registry(Registry::take_renames).unwrap_or_default()
    }

    fn link(&self, env: &mut JNIEnv, thread: &JObject, tid: Tid) {
        let Some(vm) = Vm::get() else { return };
        if let Some((weak, live)) = Weak::new(&vm.java, env, thread).map(Arc::new).zip(vm.live()) {
            let (address, java_id) = (live.java_thread.get(env, thread), live.thread_id.get(env, thread));
            let name = self.java_name(thread);
            self.add_if_unknown(tid);
            self.with_registry(|registry| {
                registry.set_first_name(tid, name);
                registry.set_java_thread(tid, JavaThread(address), java_id);
                registry.set_name(tid, ThreadName::InJava(weak.clone()))
            });
        }
    }

    pub fn on_java_start(&self, env: &mut JNIEnv, thread: &JObject) {
        self.link(env, thread, Tid::current());
    }

    /// Records the thread's last name, for its samples that are still in the rings.
    pub fn on_java_end(&self, env: &mut JNIEnv, thread: &JObject) {
        let tid = Tid::current();
        if let Some(described) = describe_java(env, thread, tid) {
            self.with_registry(|registry| {
                registry.set_java_thread(tid, JavaThread(0), described.java_id.unwrap_or(0));
                registry.set_name(tid, ThreadName::Known(described))
            });
        }
    }

    /// Links the Java threads that started before ThreadStart was enabled.
    pub fn link_all(&self, vm: &Vm, env: &mut JNIEnv, memory: &impl Memory) {
        let Some(live) = vm.live() else { return };
        let threads = vm.jvmti.all_threads(env).unwrap_or_default();
        for thread in &threads {
            let address = live.java_thread.get(env, thread);
            // A thread clears `eetop` before it frees its `JavaThread`, so the read was valid if the field is still
            // set.
            let tid = vm.hotspot.tid_of(memory, JavaThread(address));
            if let Some(tid) = tid.filter(|_| live.java_thread.get(env, thread) == address) {
                self.link(env, thread, tid);
            }
        }
    }
}
