//! Launches short programs under the agent, where start-up and exit are most of the run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use jvm_tests::{Jdk, Jvm};
use nix::sys::signal::Signal;

use crate::counts::SampleCounts;
use crate::trial::{INTERVAL, RECORDING, TEXT, check_for_a_crash};
use crate::{plan, table};

/// How the workload `ShortRun` ends, and the exit status that this gives.
const ENDINGS: [(&str, i32); 4] =
    [("return", 0), ("exit", 3), ("halt", 4), ("signal", 128 + Signal::SIGTERM as i32)];
/// The milliseconds for which the workload lives after `main` has begun.
const LIFETIMES: [u64; 5] = [0, 0, 1, 5, 20];
/// The options beside CPU time. The lengths of the three lists have no common factor, so all combinations occur.
const ENGINES: [&str; 3] = ["", "all,wall=5ms,alloc=16k,lock=0", "cstack=vmx,code,jit,trace=ShortRun.*:1ms"];
/// More JVMs run than there are cores, so that threads are preempted at every step of start-up and exit.
const JVMS_PER_CORE: usize = 3;

/// A JDK, and the name and the flags of one of its collectors.
type Platform = (&'static Jdk, &'static str, [String; 2]);

fn launch(number: u64, (jdk, collector, flags): &Platform) -> Result<SampleCounts> {
    let pick = |len: usize| (number % len as u64) as usize;
    let ((ending, status), lifetime) = (ENDINGS[pick(ENDINGS.len())], LIFETIMES[pick(LIFETIMES.len())]);
    let (micros, engines) = (INTERVAL.as_micros(), ENGINES[pick(ENGINES.len())]);
    let options =
        format!("start,event=cpu,interval={micros}us,file={RECORDING},file={TEXT},flat=1,{engines}");
    let jvm = Jvm::new(jdk, "ShortRun").flags(flags).flag("-Xmx64m").agent(options.trim_end_matches(','));
    let mut jvm = jvm.args([ending, &lifetime.to_string()]).spawn()?;
    // If the JVM has crashed, its report says more than this error.
    let signalled =
        (ending == "signal").then(|| jvm.wait_for("waiting").and_then(|_| jvm.signal(Signal::SIGTERM)));
    let run = jvm.wait_even_for_a_crash()?;
    check_for_a_crash(&run, &format!("launch-{}-{collector}", jdk.version))?;
    signalled.transpose()?;
    ensure!(
        run.status.code() == Some(status),
        "the exit status should be {status}, not {}\n{run}",
        run.status
    );
    let counts = SampleCounts::take(&run.path(TEXT))?;
    let has_samples = counts.recorded > 0 && run.path(RECORDING).metadata()?.len() > 0;
    ensure!(has_samples, "the run has no samples\n{run}");
    Ok(counts)
}

/// Returns whether every launch has ended as it would without a profiler, and has written its outputs.
pub fn run(launches: u64) -> Result<bool> {
    let mut platforms = Vec::<Platform>::new();
    for jdk in Jdk::all() {
        for collector in plan::COLLECTORS {
            platforms.extend(jdk.collector(collector)?.map(|flags| (jdk, collector, flags)));
        }
    }
    let (next, totals) = (AtomicU64::new(0), Mutex::new((0, SampleCounts::default())));
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&number| number < launches) {
            let outcome =
                launch(number, fastrand::Rng::with_seed(number).choice(&platforms).expect("there is a JDK"));
            let (failures, counts) = &mut *totals.lock().expect("no job panics");
            match outcome {
                Ok(more) => *counts += more,
                Err(error) => {
                    (*failures, _) = (*failures + 1, eprintln!("launch {number}: FAILED: {error:?}"))
                }
            }
            if (number + 1).is_multiple_of(1000) {
                eprintln!("{} launches, {failures} failed", number + 1);
            }
        }
    };
    let jobs = JVMS_PER_CORE * thread::available_parallelism()?.get();
    thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));

    let (failures, counts) = totals.into_inner().expect("no job panics");
    let row =
        [launches, failures, counts.recorded, counts.failed_walks, counts.dropped].map(|n| n.to_string());
    let headings = ["Launches", "Failed launches", "Samples", "Failed walks", "Dropped"];
    table::print("Short programs", &headings, &[row.into()]);
    Ok(failures == 0)
}
