//! Reads the state of one of this process's threads from `/proc`.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use jvmprof_sampler::threads::Tid;

use crate::threads::TASK_DIRECTORY;

#[derive(Debug, PartialEq, Eq)]
pub enum ThreadState {
    /// The thread is on a processor, waiting for one, or in a page fault, so a signal interrupts no system call.
    Running,
    /// The thread is blocked in a system call that it made with these registers. Both are 0 if the kernel hides them.
    Asleep { pc: u64, sp: u64 },
}

fn with_file<T>(tid: Tid, name: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    let mut buffer = [0; 4096];
    let len = File::open(format!("{TASK_DIRECTORY}/{}/{name}", tid.0)).ok()?.read(&mut buffer).ok()?;
    parse(&buffer[..len])
}

/// The line is `running`, or holds the system call's number, its arguments, the stack pointer and the program counter.
fn parse_system_call(line: &[u8]) -> Option<ThreadState> {
    if line.starts_with(b"running") || line.starts_with(b"-") {
        return Some(ThreadState::Running);
    }
    let mut numbers = str::from_utf8(line)
        .ok()?
        .trim_end()
        .rsplit(" 0x")
        .map(|digits| u64::from_str_radix(digits, 16).ok());
    Some(ThreadState::Asleep { pc: numbers.next()??, sp: numbers.next()?? })
}

/// Returns `None` if the thread has ended. A process that is not dumpable, as after `setcap`, may not read its own
/// `syscall` files, so `stat` is the fallback.
pub fn state(tid: Tid) -> Option<ThreadState> {
    let from_stat = |line: &[u8]| {
        let letter = line.rsplit(|&byte| byte == b')').next()?.get(1)?;
        Some(if *letter == b'R' { ThreadState::Running } else { ThreadState::Asleep { pc: 0, sp: 0 } })
    };
    with_file(tid, "syscall", parse_system_call).or_else(|| with_file(tid, "stat", from_stat))
}

pub fn blocks_signal(tid: Tid, signal: i32) -> bool {
    let mask = with_file(tid, "status", |text| {
        let digits = text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"SigBlk:\t"))?;
        u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    });
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}

/// The time that the thread has spent on a run queue, waiting for a processor. A wait counts once it has ended.
pub fn run_queue_delay(tid: Tid) -> Option<Duration> {
    with_file(tid, "schedstat", |line| str::from_utf8(line).ok()?.split(' ').nth(1)?.parse().ok())
        .map(Duration::from_nanos)
}
