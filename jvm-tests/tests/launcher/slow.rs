//! `slow`, on a service in which one request in 200 meets a planted fault.

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Finished, Jdk, Jvm, on_every_jdk, on_recent_jdks, paths, skip, tolerance};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, geteuid};
use serde_json::Value;

const OPTIONS: &str = "start,event=cpu,interval=2ms,wall=4ms,lock=1ms,file=out.jfr";

/// A fault of the workload, and the kind, the method and the holder of its cause.
type Fault = (&'static str, &'static str, Option<&'static str>, Option<&'static str>);

const FAULTS: [Fault; 11] = [
    ("cpu", "cpu", Some("Faults.price"), None),
    ("monitor", "lock", Some("Faults.reserve"), Some("Faults.reload")),
    ("lock", "lock", Some("Faults.book"), Some("Faults.price")),
    ("io", "io", Some("Faults.charge"), None),
    ("sleep", "sleep", Some("Faults.backOff"), None),
    ("pool", "pool", Some("Faults.borrow"), None),
    ("gc", "gc", None, None),
    ("safepoint", "safepoint", None, None),
    ("run_queue", "run_queue", None, None),
    ("throttling", "throttling", None, None),
    ("helper", "cpu", Some("Faults.price"), None),
];

on_every_jdk!(newest: each_fault_alone_is_ranked_first_with_its_size);
on_every_jdk!(ends: a_traced_method_has_the_percentiles_of_all_its_calls);
on_recent_jdks!(newest: a_span_on_a_virtual_thread_has_that_threads_samples);

/// The service has one processor, so that its own threads can keep it waiting for that.
fn checkout(jdk: &'static Jdk) -> Result<Jvm> {
    let allowed = sched_getaffinity(Pid::this())?;
    let processor =
        (0..CpuSet::count()).rfind(|&index| allowed.is_set(index) == Ok(true)).context("no processor")?;
    let jvm = Jvm::with_api(jdk, "Checkout")?.flags(["-XX:+UseSerialGC", "-Xmx400m"]);
    Ok(jvm.under(["taskset", "-c", &processor.to_string()]))
}

fn slow(run: &Finished, flags: &str) -> Result<Finished> {
    jvmprof(&format!("slow {flags}")).arg(run.path("out.jfr")).run()
}

fn operation<'a>(answer: &'a Value, name: &str) -> Result<&'a Value> {
    answer["operations"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == name)
        .context("no such operation")
}

/// Checks that the scenario's faults come first, and that the work of every request is blamed for no more than it took.
fn check(run: &Finished, operation: &Value, scenario: &str) -> Result<()> {
    let faults: Vec<_> =
        FAULTS.iter().filter(|fault| scenario.split('+').any(|name| name == fault.0)).collect();
    let causes = operation["causes"].as_array().context("no causes")?;
    // On a busy machine, any request truly waits for a processor, and so does a thread that works for it.
    let is_from_machine = |cause: &&Value| {
        cause["kind"] == "run_queue" && !scenario.contains("run_queue")
            || cause["method"] == "Faults.delegate"
    };
    let first: Vec<_> = causes.iter().filter(|cause| !is_from_machine(cause)).take(faults.len()).collect();
    for &&(name, kind, method, holder) in &faults {
        let is_it = |cause: &&&Value| cause["kind"] == kind && cause["method"].as_str() == method;
        let cause = first.iter().find(is_it).with_context(|| format!("{name} is not among the first"))?;
        ensure!(cause["holder"].as_str() == holder, "{name} has another holder");
        let extra = cause["extra_ns"].as_u64().context("no extra time")?;
        tolerance::near(extra, run.reported(&format!("{scenario}:{name}"))?, 0.2).context(name)?;
    }
    let is_common =
        |cause: &&Value| ["Cpu.spin", "Checkout.audit"].iter().any(|method| cause["method"] == *method);
    let blamed: u64 = causes.iter().filter(is_common).filter_map(|cause| cause["extra_ns"].as_u64()).sum();
    let spent = run.reported(&format!("{scenario}:common"))?;
    ensure!(
        blamed <= spent + spent / 5,
        "the work of every request took {spent} ns, and is blamed for {blamed}"
    );
    Ok(())
}

fn explains(jvm: Jvm, scenarios: &[impl AsRef<str>]) -> Result<Finished> {
    let run = jvm
        .agent(OPTIONS)
        .args(scenarios.iter().map(AsRef::as_ref))
        .timeout(std::time::Duration::from_secs(600))
        .run()?;
    let answer = slow(&run, "--json")?.json()?;
    for scenario in scenarios.iter().map(AsRef::as_ref) {
        let operation = operation(&answer, scenario)?;
        check(&run, operation, scenario).with_context(|| format!("{scenario}: {}", operation["causes"]))?;
    }
    Ok(run)
}

/// Runs the service with a `cpu.stat` of its own, as in a container with a CPU limit.
fn with_cpu_limit(jvm: Jvm) -> Jvm {
    let script = "mount -t tmpfs none /sys/fs/cgroup && printf 'nr_periods 1\\nthrottled_usec 0\\n' >/sys/fs/cgroup/cpu.stat \
        && ln -s . /sys/fs/cgroup/cpu && ln -s . /sys/fs/cgroup/cpu,cpuacct && exec \"$@\"";
    jvm.under(["unshare", "--mount", "sh", "-c", script, "sh"]).flag("-Dstat=/sys/fs/cgroup/cpu.stat")
}

fn each_fault_alone_is_ranked_first_with_its_size(jdk: &'static Jdk) -> Result<()> {
    let scenarios =
        ["cpu", "monitor", "lock", "io", "sleep", "pool", "run_queue", "helper", "gc", "safepoint"];
    let run = explains(checkout(jdk)?, &scenarios)?;
    // The JDK's parser reads every event.
    run.recording("out.jfr")?;
    let answer = slow(&run, "--json --latency 60ms")?.json()?;
    let sleep = operation(&answer, "sleep")?;
    ensure!(sleep["count"] == 2000 && sleep["slow_calls"].as_u64() >= Some(10), "{sleep}");
    check(&run, sleep, "sleep").with_context(|| sleep.to_string())?;
    let is_planted = |call: &Value| call["trace_id"].as_str().is_some_and(|id| id.ends_with("00"));
    ensure!(sleep["slowest"].as_array().is_some_and(|calls| calls.iter().any(is_planted)), "{sleep}");
    let text = slow(&run, "--top 20")?.stdout;
    ensure!(
        text.contains("waiting for a lock in Faults.reserve:")
            && text.contains("its holder was in Faults.reload:"),
        "{text}"
    );
    Ok(())
}

#[test]
fn two_faults_at_a_time_are_ranked_first_and_second() -> Result<()> {
    explains(checkout(Jdk::newest())?, &["cpu+io", "lock+run_queue", "monitor+gc", "pool+safepoint"])
        .map(drop)
}

#[test]
fn throttling_is_told_from_the_run_queue_and_from_a_sleep() -> Result<()> {
    if !geteuid().is_root() {
        skip("only root can mount a cgroup's statistics");
        return Ok(());
    }
    explains(with_cpu_limit(checkout(Jdk::newest())?), &["throttling", "throttling+sleep"]).map(drop)
}

#[test]
#[ignore = "for --thorough"]
fn every_pair_of_faults_is_ranked_first_and_second() -> Result<()> {
    if !geteuid().is_root() {
        skip("only root can mount a cgroup's statistics");
        return Ok(());
    }
    let names = FAULTS.map(|fault| fault.0).into_iter().filter(|&name| name != "helper");
    let pairs = names
        .clone()
        .enumerate()
        .flat_map(|(index, a)| names.clone().skip(index + 1).map(move |b| format!("{a}+{b}")));
    explains(with_cpu_limit(checkout(Jdk::newest())?), &Vec::from_iter(pairs)).map(drop)
}

fn a_traced_method_has_the_percentiles_of_all_its_calls(jdk: &'static Jdk) -> Result<()> {
    let options = format!("{OPTIONS},trace=Checkout.handle:50ms");
    let run = Jvm::with_api(jdk, "Checkout")?.flag("-Dslow=5").agent(&options).arg("sleep").run()?;
    let answer = slow(&run, "--json")?.json()?;
    let (span, method) = (operation(&answer, "sleep")?, operation(&answer, "Checkout.handle")?);
    // The method also has the calls of the warm-up.
    ensure!(span["count"] == 1000 && method["count"] == 3000, "{answer}");
    for (key, percent) in [("p50_ns", 50), ("max_ns", 100)] {
        let truth = run.reported(&format!("sleep:p{percent}"))?;
        tolerance::near(span[key].as_u64().context(key)?, truth, 0.1)
            .with_context(|| format!("{key} of {span}"))?;
    }
    ensure!(
        method["p90_ns"].as_u64() < Some(50_000_000) && method["caveats"] == serde_json::json!([]),
        "{method}"
    );
    let answer = slow(&run, "--json --latency 50ms")?.json()?;
    let method = operation(&answer, "Checkout.handle")?;
    check(&run, method, "sleep").with_context(|| method.to_string())?;
    let summary = jvmprof("summary --json").arg(run.path("out.jfr")).run()?.json()?;
    ensure!(operation(&summary, "sleep")?["p50_ns"] == span["p50_ns"], "{summary}");
    Ok(())
}

fn a_span_on_a_virtual_thread_has_that_threads_samples(jdk: &'static Jdk) -> Result<()> {
    let jvm = Jvm::with_api(jdk, "Checkout")?.flag("-Dvirtual=true");
    let run = jvm.agent(&format!("{OPTIONS},wall=10ms")).arg("pool+cpu").run()?;
    let answer = slow(&run, "--json --latency 60ms")?.json()?;
    let causes = operation(&answer, "pool+cpu")?["causes"].as_array().context("no causes")?;
    let within =
        jvmprof("convert --cpu --total --latency 60ms").arg(run.path("out.jfr")).arg("-").run()?.stacks()?;
    // A virtual thread has no clock for its CPU time, so the samples of the fault's method stand in for that.
    let all = jvmprof("convert --cpu --total").arg(run.path("out.jfr")).arg("-").run()?.stacks()?;
    let priced = all.count_in("Faults.price");
    ensure!(priced > 100_000_000 && within.count_in("Faults.price") == priced, "{within}");
    for (kind, method, truth) in [("pool", "Faults.borrow", 1_000_000_000), ("cpu", "Faults.price", priced)] {
        let cause = causes.iter().find(|cause| cause["kind"] == kind && cause["method"] == method);
        let extra = cause.and_then(|cause| cause["extra_ns"].as_u64()).unwrap_or(0);
        tolerance::near(extra, truth, 0.2).with_context(|| format!("{method} in {causes:?}"))?;
    }
    Ok(())
}

#[test]
fn too_few_samples_and_missing_events_are_said_with_the_options_that_help() -> Result<()> {
    let with = |options: &str| {
        let jvm = Jvm::with_api(Jdk::newest(), "Checkout")?
            .flag("-Dslow=2")
            .agent(&format!("start,{options},file=out.jfr"));
        anyhow::Ok(slow(&jvm.arg("sleep").run()?, "--latency 90ms")?.stdout)
    };
    let text = with("event=cpu,wall=100ms")?;
    ensure!(text.contains("Too few samples for a verdict") && text.contains("ms --wall "), "{text}");
    ensure!(text.contains("  unexplained") && !text.contains("Faults.backOff"), "{text}");
    let text = with("event=cpu")?;
    ensure!(text.contains("record with -e cpu,wall,lock"), "{text}");
    Ok(())
}

#[test]
fn a_recording_without_operations_gets_a_line_on_how_to_record_them() -> Result<()> {
    let run = Jvm::new(Jdk::newest(), "Beats").agent("start,file=out.jfr").arg("10").run()?;
    jvmprof("slow")
        .arg(run.path("out.jfr"))
        .fails(1, &["no traced call and no span", "--trace Class.method"])
        .map(drop)
}

#[test]
fn recordings_without_histograms_are_explained_and_say_so() -> Result<()> {
    let released = paths::workspace().join("jvm-tests/recordings/version-1/jdk25-mix.jfr.gz");
    let text = jvmprof("slow").arg(released).run()?.stdout;
    ensure!(text.contains("; p50 ") && text.contains("has no histogram"), "{text}");
    Ok(())
}

#[test]
fn a_rate_limit_leaves_the_count_whole_and_a_slow_span_meets_dumpon() -> Result<()> {
    let jvm = || anyhow::Ok(Jvm::with_api(Jdk::newest(), "Checkout")?.flag("-Dslow=2").arg("sleep"));
    let run = jvm()?.agent("start,span=0,ratelimit=span:20,file=out.jfr").run()?;
    let recorded = run.recording("out.jfr")?.counts.get("jvmprof.Call").copied().unwrap_or(0);
    let answer = slow(&run, "--json")?.json()?;
    ensure!(
        recorded < 400 && operation(&answer, "sleep")?["count"] == 400,
        "{recorded} are recorded: {answer}"
    );

    let run = jvm()?.agent("start,maxage=1m,dumpon=span:90ms,dumpfile=out.jfr").run()?;
    let answer = slow(&run, "--json")?.json()?;
    ensure!(
        operation(&answer, "sleep")?["slowest"][0]["duration_ns"].as_u64() > Some(90_000_000),
        "{answer}"
    );
    Ok(())
}
