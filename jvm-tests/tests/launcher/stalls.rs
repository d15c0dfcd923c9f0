//! An output that stalls holds up neither the application, nor sampling, nor the other outputs.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm, Recording, compile, tolerance};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use tempfile::TempDir;

use crate::support::{MILLISECOND, Target, has_turn, says, service};

fn with_stalling_disk(jvm: Jvm) -> Result<Jvm> {
    Ok(jvm.env("LD_PRELOAD", compile::native("stall_disk.c")?))
}

fn begin_stall(target: &Target) -> Result<()> {
    Ok(fs::write(target.jvm.path("stall"), "")?)
}

fn wait_for_a_stalled_write(target: &mut Target) -> Result<()> {
    target.jvm.wait_until(|jvm| Ok(jvm.path("stalling").exists()))
}

fn end_stall(target: &mut Target) -> Result<()> {
    fs::remove_file(target.jvm.path("stall"))?;
    target.jvm.wait_until(|jvm| Ok(!jvm.path("stalling").exists()))
}

#[test]
fn a_jvm_with_a_hung_mount_answers_status_and_exits_on_sigterm() -> Result<()> {
    let options = "start,interval=1ms,file=stalled.jfr,file=stalled.html,file=out.collapsed";
    let mut target = Target::start(with_stalling_disk(service())?.agent(options))?;
    begin_stall(&target)?;
    let burned = target.burn()?;
    wait_for_a_stalled_write(&mut target)?;
    ensure!(target.is_running()?, "the run has ended");

    target.jvm.signal(Signal::SIGTERM)?;
    target.jvm.wait_for_message("stalled.html was not written in time")?;
    let run = target.jvm.wait()?;
    ensure!(run.status.code() == Some(143) && says(&run, "stalled.jfr was not written in time"), "{run}");
    has_turn(&run.collapsed("out.collapsed")?, "first", burned)
}

#[test]
fn a_jvm_exits_while_a_dump_waits_for_a_fifo_that_nobody_reads() -> Result<()> {
    let folder = TempDir::new()?;
    let fifo = folder.path().join("fifo.collapsed");
    mkfifo(&fifo, Mode::S_IRWXU)?;
    let reader = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&fifo)?;
    // These stacks take far more than a pipe holds.
    let options = format!("start,interval=1ms,file=out.jfr,file={}", fifo.display());
    let target = Target::start_paused(maze().agent(&options).arg("500"))?;
    let mut dump = target.jvmprof("dump").spawn()?;
    let mut readable = [PollFd::new(std::os::fd::AsFd::as_fd(&reader), PollFlags::POLLIN)];
    dump.wait_until(|_| Ok(poll(&mut readable, PollTimeout::ZERO)? > 0))?;

    let run = target.finish()?;
    let count = run.recording("out.jfr")?.count_in("Cpu.repeat");
    tolerance::due_samples(count, run.cpu_time("total")?, MILLISECOND)?;
    let dump = dump.wait()?;
    ensure!(!dump.status.success() && says(&run, "fifo.collapsed was not written in time"), "{dump}\n{run}");
    Ok(())
}

#[test]
fn a_run_that_collect_gave_up_on_leaves_the_next_run_alone() -> Result<()> {
    let mut target = Target::start(with_stalling_disk(service())?)?;
    let collect = Target::begin(target.jvmprof("-f stalled.jfr"))?;
    begin_stall(&target)?;
    let first = target.burn()?;
    wait_for_a_stalled_write(&mut target)?;
    collect.signal(Signal::SIGINT)?;
    let collect = collect.wait()?;
    ensure!(!collect.status.success() && !says(&collect, "wrote"), "{collect}");

    target.jvmprof("start -i 1ms -o collapsed").run()?;
    end_stall(&mut target)?;
    let is_whole = |recording: Recording| {
        tolerance::due_samples(recording.count_in("Service.first"), first, MILLISECOND).is_ok()
    };
    let old_file = collect.path("stalled.jfr");
    target.jvm.wait_until(|_| Ok(Recording::read(Jdk::newest(), &old_file).is_ok_and(is_whole)))?;
    let second = target.burn()?;
    has_turn(&target.jvmprof("stop").run()?.stacks()?, "second", second)?;
    target.finish().map(drop)
}

fn maze() -> Jvm {
    Jvm::new(Jdk::newest(), "Maze")
}

#[test]
fn no_sample_is_lost_during_a_slow_dump() -> Result<()> {
    // The second stage's stacks take several times what the ring buffers hold.
    let jvm = with_stalling_disk(maze())?.agent("start,interval=500us,file=out.jfr").args(["100", "3000"]);
    let mut target = Target::start_paused(jvm)?;
    begin_stall(&target)?;
    let dump = target.jvmprof("dump -f stalled.html").spawn()?;
    wait_for_a_stalled_write(&mut target)?;
    target.jvm.proceed()?;
    target.jvm.wait_for("paused")?;
    end_stall(&mut target)?;
    dump.wait()?;

    let run = target.finish()?;
    let count = run.recording("out.jfr")?.count_in("Cpu.repeat");
    tolerance::due_samples(count, run.cpu_time("total")?, Duration::from_micros(500))
}

#[test]
fn a_full_standard_error_holds_up_neither_the_start_nor_the_exit() -> Result<()> {
    // The shell holds both ends of the FIFO, and `dd` fills it.
    let fill = r#"mkfifo log && exec 3<>log; dd if=/dev/zero of=log bs=1 oflag=nonblock; exec "$@" 2>&3"#;
    let jvm = service().under(["sh", "-c", fill, "sh"]).agent("start,interval=1ms,file=out.collapsed");
    let mut target = Target::start(jvm)?;
    let burned = target.burn()?;
    has_turn(&target.finish()?.collapsed("out.collapsed")?, "first", burned)
}
