//! The agent's own threads. Their CPU time is sampled like any other's, so that profiles show what we cost.

use std::io;

use jvmprof_sampler::threads::Tid;
use nix::sys::signal::{SigSet, Signal};

use crate::hooks::thread_lifetime;
use crate::memory::{ALLOCATOR, Role};
use crate::process::OWN_THREADS;
use crate::sync::lock;
use crate::vm::Vm;

/// Starts a thread of ours, which is detached from the JVM however `work` ends.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn_as(Role::Agent, name, work)
}

/// Starts a thread that only writes outputs. It takes no lock that the application's threads need.
pub fn spawn_writer(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn_as(Role::Writer, name, work)
}

fn spawn_as(role: Role, name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let run = move || {
        // A write to a closed pipe or past RLIMIT_FSIZE raises one of these. Either kills a JVM that is still starting.
        _ = SigSet::from_iter([Signal::SIGPIPE, Signal::SIGXFSZ]).thread_block();
        let _own_thread = OwnThread::enter();
        role.assume();
        work();
    };
    std::thread::Builder::new().name(name.into()).spawn(run).map(drop)
}

/// Marks the calling thread as ours, so that wall-clock profiles leave it out.
struct OwnThread;

impl OwnThread {
    fn enter() -> Self {
        Role::Agent.assume();
        lock(&OWN_THREADS).insert(Tid::current());
        thread_lifetime::on_start();
        Self
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        Role::Agent.assume();
        Vm::get().map(Vm::detach);
        thread_lifetime::on_exit();
        lock(&OWN_THREADS).remove(&Tid::current());
        ALLOCATOR.trim();
    }
}
