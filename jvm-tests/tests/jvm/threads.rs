//! Every thread is sampled from its start, and costs the application nothing that it needs.

use anyhow::{Context, Result, ensure};
use jvm_tests::{Jdk, Jvm, compile, on_every_jdk, tolerance};

use crate::support::{JFR, MILLISECOND, Showing, is_burning, procfs, total_is_sampled};

on_every_jdk!(a_sample_has_the_name_that_its_thread_had_at_the_time);
on_every_jdk!(newest:
    brief_threads_of_a_jni_library_get_their_samples,
    brief_threads_of_a_library_that_the_jvm_never_sees_get_their_samples,
    thread_churn_leaves_nothing_behind,
    five_thousand_threads_take_no_descriptors,
    threads_shorter_than_the_interval_get_their_samples,
    gc_and_compiler_threads_get_their_samples,
);

fn a_sample_has_the_name_that_its_thread_had_at_the_time(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Renaming").agent(&format!("{JFR},event=cpu,wall=2ms,quiet")).run()?;
    let recording = run.recording("out.jfr")?;
    for (method, name, least) in
        [("unnamed", "worker", 1), ("importJob", "import-", 100), ("exportJob", "export-", 100)]
    {
        let of_cpu = recording.samples.iter().map(|sample| (&sample.stack, &sample.thread.name));
        let all = of_cpu.chain(recording.observations.iter().map(|seen| (&seen.stack, &seen.thread)));
        let names: Vec<_> = all.filter(|(stack, _)| stack.has(method)).map(|(_, name)| name).collect();
        ensure!(
            names.len() >= least && names.iter().all(|found| found.starts_with(name)),
            "{method}: {names:?}"
        );
    }
    ensure!(run.stdout.is_empty(), "the JVM has complained\n{run}");
    Ok(())
}

fn threads_shorter_than_the_interval_get_their_samples(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "BriefThreads").agent("start,interval=10ms,file=out.jfr").run()?;
    let recording = total_is_sampled(&run, 10 * MILLISECOND, is_burning)?;
    let misnamed = recording
        .samples
        .iter()
        .find(|sample| is_burning(sample) && !sample.thread.name.starts_with("brief-"));
    ensure!(misnamed.is_none(), "a sample has the wrong thread: {misnamed:?}");
    Ok(())
}

fn brief_threads_of_a_jni_library_get_their_samples(jdk: &'static Jdk) -> Result<()> {
    native_threads_get_their_samples(jdk, "load")
}

fn brief_threads_of_a_library_that_the_jvm_never_sees_get_their_samples(jdk: &'static Jdk) -> Result<()> {
    native_threads_get_their_samples(jdk, "dlopen")
}

fn native_threads_get_their_samples(jdk: &'static Jdk, loading: &str) -> Result<()> {
    let jvm = Jvm::with_plugin(jdk, "NativeCall")?.agent("start,interval=4ms,file=out.jfr");
    let run = jvm.arg(loading).arg(compile::native("threads.c")?).args(["run_brief_threads", "800"]).run()?;
    total_is_sampled(&run, 4 * MILLISECOND, |sample| {
        sample.stack.has("brief_thread") && !sample.thread.is_java
    })?;
    Ok(())
}

fn gc_and_compiler_threads_get_their_samples(jdk: &'static Jdk) -> Result<()> {
    let busy_jvm =
        ["-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC", "-XX:ParallelGCThreads=2", "-Xmx64m"];
    let mut jvm =
        Jvm::new(jdk, "Garbage").agent(JFR).flags(busy_jvm).flag("-XX:CICompilerCount=1").spawn()?;
    jvm.wait_for("done")?;
    let mut threads = procfs::thread_cpu_times(&jvm)?;
    let recording = jvm.wait()?.successful()?.recording("out.jfr")?;

    threads.retain(|(_, cpu_time)| *cpu_time > 50 * MILLISECOND);
    for &(tid, cpu_time) in &threads {
        let count = recording.count(|sample| sample.thread.tid == tid);
        tolerance::due_samples(count, cpu_time, MILLISECOND).context(tid).showing(&recording)?;
    }
    let gc_loop = match jdk.version {
        ..=11 => "GCTaskThread::run",
        12..=17 => "GangWorker::run",
        _ => "WorkerThread::run",
    };
    for frame in ["CompileBroker::compiler_thread_loop", gc_loop] {
        let was_checked = |tid| threads.iter().any(|thread| thread.0 == tid);
        let count = recording.count(|sample| sample.stack.has(frame) && was_checked(sample.thread.tid));
        ensure!(count > 0, "no busy thread runs {frame}\n{recording}");
    }
    Ok(())
}

fn five_thousand_threads_take_no_descriptors(jdk: &'static Jdk) -> Result<()> {
    let limited = Jvm::new(jdk, "Crowd").under(["prlimit", "--nofile=1024"]);
    let mut jvm = limited.agent(JFR).args(["5000", "950"]).spawn()?;
    jvm.wait_for("parked")?;
    let descriptors = procfs::descriptors(&jvm)?;
    ensure!(descriptors < 32, "{descriptors} descriptors are open");
    let run = jvm.wait()?.successful()?;
    ensure!(run.reported("files")? == 950, "{run}");
    total_is_sampled(&run, MILLISECOND, |sample| sample.thread.name == "busy" && is_burning(sample))?;
    Ok(())
}

/// 2,200 threads come and go between the two measurements, so a leak of one thing in twenty shows.
fn thread_churn_leaves_nothing_behind(jdk: &'static Jdk) -> Result<()> {
    for engine in ["cpu", "ctimer"] {
        let jvm = Jvm::with_plugin(jdk, "ThreadChurn")?.agent(&format!("{JFR},event={engine}"));
        let steady = jvm.flags(["-Xint", "-XX:+UseSerialGC", "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch"]);
        let mut jvm = steady.arg(compile::native("threads.c")?).env("MALLOC_ARENA_MAX", "1").spawn()?;
        let mut measure = |stage| -> Result<_> {
            jvm.wait_for(stage)?;
            let held = [
                ("descriptors", procfs::descriptors(&jvm)?),
                ("mappings", procfs::read(&jvm, "maps")?.lines().count()),
                ("timers", procfs::read(&jvm, "timers")?.matches("ID:").count()),
                ("blocks of 32 KiB", usize::try_from(procfs::anonymous_memory(&jvm)? >> 15)?),
            ];
            jvm.proceed()?;
            Ok(held)
        };
        for ((thing, before), (_, after)) in measure("warm")?.into_iter().zip(measure("done")?) {
            ensure!(after < before + 110, "with {engine}, {thing} went from {before} to {after}");
        }
        jvm.wait()?.successful()?;
    }
    Ok(())
}
