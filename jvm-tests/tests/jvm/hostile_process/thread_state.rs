//! A sample may find a thread in any state: with odd processor flags, a tiny signal stack, or half-way through libc.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::{Jdk, Jvm, on_every_jdk, skip, tolerance};

use super::steps;
use crate::support::privileges::have_perf_events;
use crate::support::{JFR, MILLISECOND, Showing};

on_every_jdk!(newest:
    code_is_sampled_whatever_state_it_leaves_the_processor_in,
    code_without_a_thread_pointer_is_sampled,
    a_sample_does_not_overflow_a_small_signal_stack,
);
on_every_jdk!(ends: a_sample_inside_pthread_setspecific_leaves_the_value_alone);

/// The functions of `processor_state.c` that compute with odd flags.
const ODD_STATES: &[&str] = if cfg!(target_arch = "aarch64") {
    &["flush_to_zero", "round_to_zero"]
} else {
    &["run_backwards", "check_alignment", "unmask_float_exceptions"]
};

/// Runs each of `functions` for 300 ms, and checks that it got the samples for that.
fn are_sampled(jdk: &'static Jdk, functions: &[&str]) -> Result<()> {
    let calls: Vec<_> = functions.iter().map(|function| format!("{function}=300000000")).collect();
    let run = steps(jdk, "processor_state.c", &calls.join(" "))?.agent(JFR).run()?;
    let recording = run.recording("out.jfr")?;
    functions.iter().try_for_each(|function| {
        tolerance::due_samples(recording.count_in(function), run.cpu_time(function)?, MILLISECOND)
            .showing(&recording)
    })
}

fn code_is_sampled_whatever_state_it_leaves_the_processor_in(jdk: &'static Jdk) -> Result<()> {
    are_sampled(jdk, ODD_STATES)
}

fn code_without_a_thread_pointer_is_sampled(jdk: &'static Jdk) -> Result<()> {
    are_sampled(jdk, &["drop_thread_pointer"])
}

fn a_sample_does_not_overflow_a_small_signal_stack(jdk: &'static Jdk) -> Result<()> {
    // This is too little for a stack walk.
    let (room, burn) = (1536, ODD_STATES[0]);
    let calls = format!("use_signal_stack={room} {burn}=300000000 bytes_overwritten={room}");
    let run = steps(jdk, "processor_state.c", &calls)?;
    let run = run.agent(JFR).run()?;
    ensure!(run.reported("use_signal_stack")? == 0 && run.reported("bytes_overwritten")? == 0, "{run}");
    let recording = run.recording("out.jfr")?;
    tolerance::due_samples(recording.count_in("burn_with_flags"), run.cpu_time(burn)?, MILLISECOND)
        .showing(&recording)
}

/// The offsets of the instructions of glibc's `pthread_setspecific` that follow a store of a register.
fn offsets_after_stores(jdk: &Jdk) -> Result<Vec<u64>> {
    let libc = &jdk.libc()?;
    let output = |command: &mut Command| anyhow::Ok(String::from_utf8(command.arg(libc).output()?.stdout)?);
    let symbols = output(Command::new("nm").args(["-D", "-S"]))?;
    let symbol = symbols.lines().find(|line| line.contains(" pthread_setspecific@"));
    let mut numbers = symbol.context("no such function")?.split(' ').map(|hex| u64::from_str_radix(hex, 16));
    let (start, size) = (numbers.next().context("no address")??, numbers.next().context("no size")??);
    let range = [format!("--start-address={start}"), format!("--stop-address={}", start + size)];
    let code = output(Command::new("objdump").args(["-d", "--no-show-raw-insn"]).args(range))?;
    let lines: Vec<_> = code.lines().filter_map(|line| line.trim().split_once(":\t")).collect();
    let is_store = |text: &str| {
        (text.starts_with("mov    %r") && text.ends_with(')') || text.starts_with("stp\tx"))
            && !text.contains("sp")
    };
    let after_stores = lines.windows(2).filter(|pair| is_store(pair[0].1));
    after_stores.map(|pair| Ok(u64::from_str_radix(pair[1].0, 16)? - start)).collect()
}

/// The function stores the value and then its sequence number, and `pthread_getspecific` erases a value whose number
/// is wrong. A hardware breakpoint puts a sample between the two stores, as HotSpot registers each new thread.
fn a_sample_inside_pthread_setspecific_leaves_the_value_alone(jdk: &'static Jdk) -> Result<()> {
    let offset = match offsets_after_stores(jdk).and_then(|all| all.first().copied().context("no store")) {
        Ok(offset) if have_perf_events() => offset,
        outcome => {
            outcome.inspect_err(|error| skip(&format!("cannot disassemble glibc: {error}"))).ok();
            return Ok(());
        }
    };
    for walker in ["vm", "fp"] {
        let options =
            format!("start,event=mem:pthread_setspecific+{offset}:x,cstack={walker},file=out.collapsed");
        let run = Jvm::new(jdk, "FaultingThreads").agent(&options).run()?;
        let profile = run.collapsed("out.collapsed")?;
        let threads = run.reported("caught")?;
        ensure!(threads == 10 && profile.count_in("pthread_setspecific") >= threads, "{run}\n{profile}");
    }
    Ok(())
}
