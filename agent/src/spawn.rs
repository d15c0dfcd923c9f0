//! The agent's own threads. Their CPU time is sampled like any other's, so that profiles show what we cost.

use std::io;
use std::thread::JoinHandle;

use jvmprof_sampler::threads::Tid;

use crate::hooks::thread_lifetime;
use crate::sync::lock;
use crate::vm::Vm;

/// Starts a thread of ours, which is detached from the JVM however `work` ends.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    task(name, work).map(drop)
}

/// Work that a thread of ours is doing.
pub struct Task<R>(JoinHandle<R>);

/// Like [`spawn`], for work with a result. The thread has detached by the time that the result can be had.
pub fn task<R: Send + 'static>(name: &str, work: impl FnOnce() -> R + Send + 'static) -> io::Result<Task<R>> {
    let run = || {
        let _own_thread = Vm::get().map(OwnThread::enter);
        work()
    };
    std::thread::Builder::new().name(name.into()).spawn(run).map(Task)
}

impl<R> Task<R> {
    pub fn is_done(&self) -> bool {
        self.0.is_finished()
    }

    /// Returns `None` if the work has panicked.
    pub fn wait(self) -> Option<R> {
        self.0.join().ok()
    }
}

/// Marks the calling thread as ours, so that wall-clock profiles leave it out.
struct OwnThread(&'static Vm);

impl OwnThread {
    fn enter(vm: &'static Vm) -> Self {
        lock(&vm.own_threads).insert(Tid::current());
        thread_lifetime::on_start();
        Self(vm)
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        self.0.detach();
        thread_lifetime::on_exit();
        lock(&self.0.own_threads).remove(&Tid::current());
    }
}
