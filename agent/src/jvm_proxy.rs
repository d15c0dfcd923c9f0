//! A thread that makes JNI and JVMTI calls on behalf of the collector thread.
//!
//! A call that meets a safepoint returns only when the safepoint ends. If the process exits abruptly meanwhile, as under
//! `-XX:+ExitOnOutOfMemoryError`, it never does. Only this thread is then stuck, and the collector saves the samples.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jni::JNIEnv;
use jvmprof_output::{Failure, promise};

use crate::sync::{catch_panic, lock};
use crate::vm::Vm;

/// How often a caller checks whether the process has begun to exit abruptly.
const EXIT_CHECK_PERIOD: Duration = Duration::from_millis(50);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    has_thread: bool,
    is_closed: bool,
}

fn callable_vm() -> Option<&'static Vm> {
    Vm::get().filter(|vm| vm.live().is_some() && vm.java.allows_calls())
}

/// The thread starts at the first call, and ends when it has made the calls from before [`Self::close`].
pub struct JvmProxy {
    spawn: fn(Job) -> io::Result<()>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl JvmProxy {
    pub fn new(spawn: fn(Job) -> io::Result<()>) -> Self {
        Self { spawn, queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Runs `work` as [`Vm::with_attached`] does, but also returns `None` if the process exits abruptly meanwhile. The
    /// wait is as long as the call itself would be. Without a thread, the caller makes the call.
    pub fn call<R: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&'static Vm, &mut JNIEnv) -> R + Send + 'static,
    ) -> Option<R> {
        let vm = callable_vm()?;
        let (completer, answer) = promise();
        let job = move || {
            completer.complete(catch_unwind(AssertUnwindSafe(|| vm.with_attached(|env| work(vm, env)))));
        };
        self.submit(Box::new(job));
        loop {
            match answer.take(Instant::now() + EXIT_CHECK_PERIOD) {
                Ok(outcome) => return outcome.unwrap_or_else(|panic| resume_unwind(panic)),
                Err(Failure::TimedOut) if vm.java.allows_calls() => {}
                Err(_) => return None,
            }
        }
    }

    /// As [`Self::call`], without waiting. Calls are made in order.
    pub fn post(self: &Arc<Self>, work: impl FnOnce(&'static Vm) + Send + 'static) {
        if let Some(vm) = callable_vm() {
            self.submit(Box::new(move || _ = catch_panic(|| vm.with_attached(|_| work(vm)))));
        }
    }

    /// Queues the job, or runs it at once if there is no thread for it.
    fn submit(self: &Arc<Self>, job: Job) {
        let mut queue = lock(&self.queue);
        if !queue.has_thread && !queue.is_closed {
            let proxy = self.clone();
            queue.has_thread = (self.spawn)(Box::new(move || proxy.serve())).is_ok();
        }
        if !queue.has_thread || queue.is_closed {
            drop(queue);
            return job();
        }
        queue.jobs.push_back(job);
        drop(queue);
        self.changed.notify_one();
    }

    fn serve(&self) {
        let next = || {
            let is_idle = |queue: &mut Queue| queue.jobs.is_empty() && !queue.is_closed;
            let queue = self.changed.wait_while(lock(&self.queue), is_idle);
            queue.unwrap_or_else(PoisonError::into_inner).jobs.pop_front()
        };
        std::iter::from_fn(next).for_each(|job| job());
    }

    pub fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.changed.notify_one();
    }
}
