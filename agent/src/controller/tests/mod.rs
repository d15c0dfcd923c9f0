//! The controller, the collector and the writers together, against a fake JVM and a fake disk.

mod fakes;

use std::sync::atomic::Ordering;
use std::thread;

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use super::{Exit, Timeouts};
use fakes::{Bench, Fault, PATIENT, SHORT, eventually};

const BOTH: &str = "start,file=out.jfr,file=out.collapsed";

fn started(timeouts: Timeouts, options: &str, samples: u64) -> Bench {
    let bench = Bench::new(timeouts);
    bench.run(options).unwrap();
    bench.take_samples(samples);
    bench
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}

#[test]
fn every_sample_reaches_every_output() {
    let bench = started(PATIENT, BOTH, 5000);
    bench.run("dump,file=copy.jfr,file=dump.collapsed").unwrap();
    assert_eq!(bench.recorded_samples("copy.jfr"), Some((5000, 0)));
    assert_eq!(
        [bench.collapsed_samples("dump.collapsed"), bench.collapsed_samples("out.collapsed")],
        [5000; 2]
    );
    bench.take_samples(70);
    bench.run("stop,file=out.collapsed").unwrap();
    assert_eq!(
        (bench.recorded_samples("out.jfr"), bench.collapsed_samples("out.collapsed")),
        (Some((5070, 0)), 5070)
    );
    assert_eq!(bench.sampling_runs(), 0);
}

#[test]
fn a_stalled_recording_holds_up_neither_commands_nor_the_exit_nor_the_report() {
    let bench = started(Timeouts { outputs_at_exit: SHORT, ..PATIENT }, BOTH, 0);
    bench.plant("out.jfr", Fault::Stall);
    bench.wait_for_a_stall();
    bench.take_samples(300);
    bench.run("status").unwrap();
    assert_has(&bench.text("stdout"), "300 samples recorded");
    bench.controller.on_exit(Exit::Orderly);
    assert_eq!((bench.logged("out.jfr was not written in time"), bench.sampling_runs()), (1, 0));
    eventually(|| bench.collapsed_samples("out.collapsed") == 300);
}

#[test]
fn the_exit_does_not_wait_for_a_dump_that_has_stalled() {
    let bench = started(Timeouts { outputs_at_exit: SHORT, ..PATIENT }, BOTH, 300);
    let dump = bench.command("dump,file=dump.collapsed");
    bench.plant("dump.collapsed", Fault::Stall);
    thread::scope(|scope| {
        let dumping = scope.spawn(|| bench.execute(dump));
        bench.wait_for_a_stall();
        bench.controller.on_exit(Exit::Orderly);
        assert!(!dumping.is_finished());
        eventually(|| bench.recorded_samples("out.jfr") == Some((300, 0)));
        bench.repair("dump.collapsed");
    });
    assert_eq!(bench.collapsed_samples("dump.collapsed"), 300);
}

#[test]
fn a_run_that_was_given_up_on_leaves_its_successor_alone() {
    let bench = started(Timeouts { outputs: SHORT, ..PATIENT }, "start,file=old.jfr", 300);
    bench.plant("old.jfr", Fault::Stall);
    assert_has(&bench.error_of("stop"), "old.jfr was not written in time");
    bench.run("start,file=new.jfr").unwrap();
    bench.repair("old.jfr");
    eventually(|| bench.recorded_samples("old.jfr") == Some((300, 0)));
    assert!(bench.controller.is_running() && bench.sampling_runs() == 1);
    bench.take_samples(40);
    bench.controller.on_exit(Exit::Orderly);
    assert_eq!(bench.recorded_samples("new.jfr"), Some((40, 0)));
}

#[test]
fn a_recording_counts_the_samples_that_a_long_stall_has_cost_and_then_goes_on() {
    let bench = started(PATIENT, &format!("{BOTH},memlimit=10m"), 0);
    bench.plant("out.jfr", Fault::Stall);
    bench.take_samples(50_000);
    bench.run("metrics").unwrap();
    let metrics = bench.text("stdout");
    bench.repair("out.jfr");
    eventually(|| {
        bench.recorded_samples("out.jfr").is_some_and(|(recorded, dropped)| recorded + dropped == 50_000)
    });
    let (recorded, dropped) = bench.recorded_samples("out.jfr").unwrap();
    assert!(recorded > 0 && dropped > 0 && bench.logged("out.jfr has fallen behind") == 1);
    assert_has(&metrics, &format!("\njvmprof_samples_dropped_total {dropped}\n"));
    bench.take_samples(100);
    bench.run("stop").unwrap();
    assert_eq!(bench.recorded_samples("out.jfr"), Some((recorded + 100, dropped)));
}

#[test]
fn a_stall_that_outlasts_the_run_is_accounted_for_when_it_ends() {
    let bench = started(Timeouts { outputs: SHORT, ..PATIENT }, "start,file=out.jfr,memlimit=10m", 0);
    bench.plant("out.jfr", Fault::Stall);
    bench.take_samples(50_000);
    bench.error_of("stop");
    bench.repair("out.jfr");
    let is_whole = |(recorded, dropped)| dropped > 0 && recorded + dropped == 50_000;
    eventually(|| bench.recorded_samples("out.jfr").is_some_and(is_whole));
}

#[test]
fn a_stalled_report_does_not_stop_the_rotation_of_another() {
    let bench = started(PATIENT, "start,loop=100ms,file=stalled.collapsed,file=%n.collapsed", 0);
    bench.plant("stalled.collapsed", Fault::Stall);
    eventually(|| bench.logged("stalled.collapsed has stalled") == 1);
    bench.take_samples(300);
    let in_all_periods =
        || (0..bench.controller.next_sequence()).map(|n| bench.collapsed_samples(&format!("{n}.collapsed")));
    eventually(|| in_all_periods().sum::<u64>() == 300);
    bench.repair("stalled.collapsed");
    bench.run("stop").unwrap();
}

#[test]
fn a_full_disk_ends_one_recording_with_one_error() {
    let bench = started(PATIENT, &format!("{BOTH},file=full.jfr"), 300);
    bench.run("dump").unwrap();
    bench.plant("full.jfr", Fault::Fail);
    bench.take_samples(50);
    assert_has(&bench.error_of("stop"), "full.jfr: No space left on device");
    assert_eq!((bench.logged("No space left"), bench.recorded_samples("full.jfr")), (1, Some((300, 0))));
    assert_eq!(
        (bench.recorded_samples("out.jfr"), bench.collapsed_samples("out.collapsed")),
        (Some((350, 0)), 350)
    );
}

#[test]
fn a_panic_in_a_writer_is_reported_as_such_and_spares_the_other_outputs() {
    for name in ["broken.html", "broken.jfr"] {
        let bench = started(PATIENT, &format!("{BOTH},file={name}"), 300);
        bench.plant(name, Fault::Panic);
        let error = bench.error_of("stop");
        assert_has(&error, &format!("{name}: an internal error in jvmprof (a planted panic in {name})"));
        assert_eq!(error.lines().count(), 1, "{error}");
        assert_eq!(
            (bench.recorded_samples("out.jfr"), bench.collapsed_samples("out.collapsed")),
            (Some((300, 0)), 300)
        );
    }
}

#[test]
fn a_panic_in_an_engine_ends_the_run_with_its_outputs_written() {
    for step in ["poll", "stop"] {
        let bench = started(PATIENT, BOTH, 300);
        bench.plant(step, Fault::Panic);
        eventually(|| step == "stop" || bench.collapsed_samples("out.collapsed") == 300);
        assert_has(&bench.error_of("stop"), &format!("a planted panic in {step}"));
        assert_eq!((bench.recorded_samples("out.jfr"), bench.sampling_runs()), (Some((300, 0)), 0));
        bench.repair(step);
        bench.run("start").unwrap();
    }
}

#[test]
fn a_start_that_fails_at_any_step_leaves_the_profiler_idle() {
    let bench = Bench::new(PATIENT);
    for (step, fault) in
        [("start", Fault::Panic), ("start", Fault::Fail), ("spawn", Fault::Fail), ("out.jfr", Fault::Fail)]
    {
        let command = bench.command("start,file=out.jfr");
        bench.plant(step, fault);
        bench.execute(command).unwrap_err();
        assert!(!bench.controller.is_running() && bench.sampling_runs() == 0, "{step}");
        bench.repair(step);
    }
    bench.run("start,file=out.jfr").unwrap();
    assert_eq!(bench.logged("another profile is using"), 0);
}

#[test]
fn a_collector_that_is_stuck_in_the_jvm_does_not_keep_the_outputs_from_being_written() {
    let bench = started(Timeouts { collector_at_abrupt_exit: SHORT, ..PATIENT }, BOTH, 300);
    bench.run("status").unwrap();
    bench.plant("poll", Fault::Stall);
    bench.wait_for_a_stall();
    bench.controller.on_exit(Exit::Abrupt);
    assert_eq!(
        (bench.collapsed_samples("out.collapsed"), bench.logged("the last samples are missing")),
        (300, 1)
    );
}

#[test]
fn no_run_starts_while_an_abandoned_one_holds_the_engines() {
    let bench = started(Timeouts { collector: SHORT, ..PATIENT }, BOTH, 0);
    bench.plant("stop", Fault::Stall);
    assert_has(&bench.error_of("stop"), "did not stop in time");
    assert_has(&bench.error_of("start"), "has not finished stopping");
    bench.repair("stop");
    eventually(|| bench.run("start").is_ok());
    assert_eq!(bench.world.max_sampling_runs.load(Ordering::SeqCst), 1);
}

#[test]
fn no_command_overwrites_a_recording_that_is_in_use() {
    let bench = started(PATIENT, "start,file=out.jfr,file=second.jfr", 300);
    for command in
        ["dump,collapsed,file=out.jfr", "stop,flamegraph,file=second.jfr", "status,collapsed,file=out.jfr"]
    {
        assert_has(&bench.error_of(command), "its recording would be destroyed");
    }
    bench.run("stop,file=second.jfr").unwrap();
    assert_eq!(["out.jfr", "second.jfr"].map(|name| bench.recorded_samples(name)), [Some((300, 0)); 2]);
}

#[test]
fn a_forked_child_exits_without_touching_the_run() {
    let bench = started(PATIENT, BOTH, 300);
    // SAFETY: the child only calls `on_exit`, which must neither lock nor allocate there.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => {
            // SAFETY: the calls take plain numbers. The alarm kills a child that waits for its parent's threads.
            unsafe { libc::alarm(30) };
            bench.controller.on_exit(Exit::Abrupt);
            // SAFETY: as above.
            unsafe { libc::_exit(0) }
        }
        ForkResult::Parent { child } => assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0))),
    }
    assert!(bench.controller.is_running() && bench.text("out.collapsed").is_empty());
    bench.run("stop").unwrap();
    assert_eq!(bench.recorded_samples("out.jfr"), Some((300, 0)));
}

#[test]
fn commands_that_race_with_each_other_and_with_vm_death_leave_no_run_on_and_no_file_broken() {
    for seed in 0..12 {
        let bench = Bench::new(PATIENT);
        let race = |racer: u64| {
            let (mut random, mut started) = (fastrand::Rng::with_seed(seed * 4 + racer), Vec::new());
            let last_step = random.u32(..16);
            for step in 0..16 {
                let name = format!("{racer}-{step}.jfr");
                let options =
                    [&format!("start,file={name}"), "stop", "dump", "status"][random.usize(..4)].to_owned();
                match bench.run(&options).map_err(|error| error.to_string()) {
                    Ok(()) => started.extend(options.starts_with("start").then_some(name)),
                    Err(error) => {
                        let expected = ["already running", "not running", "is exiting", "profiling stopped"];
                        assert!(expected.iter().any(|words| error.contains(words)), "{options}: {error}");
                    }
                }
                if racer == 0 && step == last_step {
                    bench.controller.on_exit(Exit::Orderly);
                    assert_eq!(bench.sampling_runs(), 0, "seed {seed}");
                }
            }
            started
        };
        let started: Vec<_> = thread::scope(|scope| {
            let racers = Vec::from_iter((0..4).map(|racer| scope.spawn(move || race(racer))));
            racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
        });
        assert!(
            bench.sampling_runs() == 0 && bench.world.max_sampling_runs.load(Ordering::SeqCst) <= 1,
            "seed {seed}"
        );
        assert!(started.iter().all(|name| bench.recorded_samples(name).is_some()), "seed {seed}");
    }
}
