//! Watches the system calls of one thread of a JVM that the test started.

use std::{fs, thread};

use anyhow::{Context, Result, bail};
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// The numbers of the system calls that a thread makes while it takes this many SIGPROF signals.
pub fn during_signals(tid: i32, signals: usize) -> Result<Vec<i64>> {
    // The kernel lets the traced thread go when the tracing one ends, whatever the outcome.
    thread::spawn(move || trace(Pid::from_raw(tid), signals)).join().expect("tracing does not panic")
}

fn trace(tid: Pid, mut signals_left: usize) -> Result<Vec<i64>> {
    ptrace::seize(tid, Options::PTRACE_O_TRACESYSGOOD).context("cannot trace the JVM")?;
    let mut calls = Vec::new();
    let mut inside_a_call = false;
    while signals_left > 0 {
        match waitpid(tid, Some(WaitPidFlag::__WALL))? {
            WaitStatus::Stopped(_, signal) => {
                signals_left -= usize::from(signal == Signal::SIGPROF);
                ptrace::syscall(tid, signal)?;
            }
            WaitStatus::PtraceSyscall(_) => {
                inside_a_call = !inside_a_call;
                if inside_a_call {
                    let call = fs::read_to_string(format!("/proc/{tid}/syscall"))?;
                    calls.push(call.split(' ').next().unwrap_or_default().parse()?);
                }
                ptrace::syscall(tid, None)?;
            }
            other => bail!("{other:?} with {signals_left} signals still to come"),
        }
    }
    Ok(calls)
}
