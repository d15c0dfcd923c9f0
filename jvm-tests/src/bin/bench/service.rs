//! The CPU time that each profiler adds to a request of a Spring Boot service under `wrk`.
//!
//! Two JVMs never compile a service alike, and differ by more than a profiler costs. So one JVM serves all contenders,
//! which are started and stopped in it in turn. A machine's speed also drifts by more than that from second to second.
//! So a second JVM, which is never profiled, serves the same load at the same time, and each figure is a ratio to it.
//! Both JVMs share one processor and `wrk` has another, because a request's cost depends on where its threads wake.

use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::process::run_tool;
use jvm_tests::{Running, compile};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

use crate::statistics::{Estimate, added};
use crate::{Bench, always_on, profiler, table};

const DEFAULT_ROUNDS: u16 = 20;
const WARM_UP: Duration = Duration::from_secs(100);
/// Before each measured period, this much load lets a profiler meet the service's threads, methods and stacks.
const SETTLING: Duration = Duration::from_secs(2);
const PERIOD: Duration = Duration::from_secs(4);
/// async-profiler takes this signal, so that the two agents leave each other's handlers alone.
const OTHER_SIGNAL: i32 = 40;

/// The young generation is small, so that each period has many collections and none weighs much.
const FLAGS: [&str; 7] = [
    "-XX:ActiveProcessorCount=2",
    "-Xms512m",
    "-Xmx512m",
    "-Xmn32m",
    "-XX:+UseParallelGC",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DebugNonSafepoints",
];

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    None,
    Default,
    AlwaysOn,
    AsyncProfiler,
    Jfr,
}

const CONTENDERS: [(Contender, &str); 5] = [
    (Contender::None, "no profiler"),
    (Contender::Default, "jvmprof, default"),
    (Contender::AlwaysOn, "jvmprof, always on"),
    (Contender::AsyncProfiler, "async-profiler, default"),
    (Contender::Jfr, "JDK's JFR, profile.jfc"),
];

struct Service<'a> {
    bench: &'a Bench,
    jvm: Running,
    url: String,
}

impl<'a> Service<'a> {
    fn start(bench: &'a Bench, timeout: Duration) -> Result<Self> {
        let jvm = jvm_tests::Jvm::new(bench.jdk, "org.springframework.boot.loader.launch.JarLauncher");
        let mut jvm = jvm
            .class_path(compile::spring_service("jar")?)
            .flags(FLAGS)
            .under(["taskset", "-c", "0"])
            .timeout(timeout)
            .spawn()?;
        let url = format!("http://127.0.0.1:{}/items/7", jvm.wait_for("port=")?);
        Ok(Self { bench, jvm, url })
    }

    fn launcher(&self, action: &str, arguments: &[&str]) -> Result<()> {
        jvmprof(action).arg(self.jvm.pid().to_string()).args(arguments).run().map(drop)
    }

    fn switch(&self, contender: Contender, is_on: bool) -> Result<()> {
        let file = self.jvm.path(profiler::RECORDING).display().to_string();
        let load = |library: &std::path::Path, options: &str| {
            self.launcher(
                "load",
                &[&library.display().to_string(), "true", if is_on { options } else { "stop" }],
            )
        };
        let (ours, theirs) = (&jvm_tests::paths::agent(), &self.bench.async_profiler);
        match contender {
            Contender::None => Ok(()),
            Contender::Default => load(ours, &format!("start,event=cpu,file={file}")),
            Contender::AlwaysOn => load(ours, &format!("{},file={file}", always_on::OPTIONS)),
            Contender::AsyncProfiler => {
                load(theirs, &format!("start,event=cpu,signal={OTHER_SIGNAL},file={file}"))
            }
            Contender::Jfr if is_on => {
                self.launcher("jcmd", &["JFR.start", "name=bench", "settings=profile"])
            }
            Contender::Jfr => self.launcher("jcmd", &["JFR.stop", "name=bench", &format!("filename={file}")]),
        }?;
        if !is_on && contender != Contender::None {
            // A profiler that has not started would seem to cost nothing.
            ensure!(std::fs::metadata(&file)?.len() > 0, "no recording was written");
            std::fs::remove_file(file)?;
        }
        Ok(())
    }

    /// Sends requests for a while, and returns how many were answered.
    fn load(&self, duration: Duration) -> Result<u64> {
        let mut wrk = Command::new("taskset");
        wrk.args(["-c", "1", "timeout"]);
        // wrk counts its duration in whole seconds, but prints its result at an interrupt too.
        wrk.args(["--preserve-status", "--signal=INT", &duration.as_secs_f64().to_string()]);
        let output =
            run_tool(wrk.args(["wrk", "-t1", "-c8", "-d1h", &self.url])).context("wrk must be installed")?;
        let output = String::from_utf8(output.stdout)?;
        ensure!(!output.contains("Non-2xx") && !output.contains("Socket errors"), "{output}");
        let line = output.lines().find(|line| line.contains("requests in")).context("wrk has no count")?;
        Ok(line.split_whitespace().next().unwrap_or_default().parse()?)
    }

    fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_gettime(ClockId::pid_cpu_clock_id(Pid::from_raw(self.jvm.pid() as i32))?)?.into())
    }

    /// The CPU time of the whole process for each request, in microseconds.
    fn time_per_request(&self, duration: Duration) -> Result<f64> {
        let before = self.cpu_time()?;
        let requests = self.load(duration)?;
        Ok((self.cpu_time()? - before).as_secs_f64() * 1e6 / requests as f64)
    }
}

/// Loads both services at once, and returns their CPU times for each request.
fn load_both([profiled, control]: &[Service; 2], duration: Duration) -> Result<[f64; 2]> {
    thread::scope(|scope| {
        let of_control = scope.spawn(|| control.time_per_request(duration));
        Ok([profiled.time_per_request(duration)?, of_control.join().expect("the load does not panic")?])
    })
}

pub fn measure(bench: &Bench) -> Result<()> {
    let timeout =
        3 * WARM_UP + Duration::from_secs(60) * bench.settings.rounds.unwrap_or(DEFAULT_ROUNDS).into();
    let services = [Service::start(bench, timeout)?, Service::start(bench, timeout)?];
    let measure = |&(contender, _): &(Contender, &str)| {
        services[0].switch(contender, true)?;
        let times = load_both(&services, SETTLING).and_then(|_| load_both(&services, PERIOD))?;
        services[0].switch(contender, false).map(|()| times)
    };
    // A profiler's first start may deoptimise code, so each has one before the warm-up.
    CONTENDERS.iter().try_for_each(|contender| measure(contender).map(drop))?;
    load_both(&services, WARM_UP)?;

    let times = bench.interleave(DEFAULT_ROUNDS, &CONTENDERS, measure)?;
    let to_control = |times: &[[f64; 2]]| Vec::from_iter(times.iter().map(|[own, control]| own / control));
    let plain = to_control(&times[0]);
    let hundredths = Vec::from_iter(plain.iter().map(|ratio| ratio / 100.0));
    let row = |((contender, name), times): ((Contender, &str), &Vec<[f64; 2]>)| {
        let percent = Estimate::ratio(&added(&to_control(times), &plain), &hundredths);
        vec![
            name.into(),
            Estimate::mean(&Vec::from_iter(times.iter().map(|[own, _]| *own))).to_string(),
            if contender == Contender::None { String::new() } else { percent.to_string() },
        ]
    };
    let rows: Vec<_> = CONTENDERS.into_iter().zip(&times).map(row).collect();
    table::print(
        "CPU time for each request of a Spring Boot service",
        &["Contender", "µs", "Added (%)"],
        &rows,
    );
    services.into_iter().try_for_each(|service| service.jvm.wait()?.successful().map(drop))
}
