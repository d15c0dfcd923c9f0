//! A report has the same contents however the agent was loaded and the run was started, or says what it lacks.

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, on_every_jdk};
use nix::unistd::Uid;

use crate::support::{OWNER, Target, has_turn, privileges, says, service, service_on};

on_every_jdk!(ends: lines_are_called_approximate_only_if_code_lacks_debug_information);

fn lines_are_called_approximate_only_if_code_lacks_debug_information(jdk: &'static Jdk) -> Result<()> {
    let with_flag = |flag| service_on(jdk).flags(["-XX:+UnlockDiagnosticVMOptions", flag]);
    let cases = [
        (service_on(jdk), true),
        (service_on(jdk).agent("quiet"), false),
        (with_flag("-XX:+DebugNonSafepoints"), false),
        (with_flag("-XX:-DebugNonSafepoints").agent("quiet"), true),
    ];
    for (jvm, is_approximate) in cases {
        let mut target = Target::start(jvm)?;
        let (run, _) = target.collect_turn(target.jvmprof("-o summary,jfr -f out.jfr"))?;
        let from_file = jvmprof("summary").arg(run.path("out.jfr")).run()?;
        for summary in [run, from_file] {
            let has_caveat = summary.stdout.contains("-XX:+DebugNonSafepoints");
            ensure!(has_caveat == is_approximate && summary.stdout.contains("Cpu."), "{summary}");
        }
        target.finish()?;
    }
    Ok(())
}

#[test]
fn stop_has_threads_and_lines_unless_start_named_a_report_without_them() -> Result<()> {
    for start in ["start -i 1ms", "start -i 1ms -f run.jfr"] {
        let mut target = Target::start(service().agent("quiet"))?;
        let _start = target.jvmprof(start).run()?;
        let burned = target.burn()?;
        has_turn(&target.jvmprof("dump -o collapsed").run()?.stacks()?, "first", burned)?;
        let stacks = target.jvmprof("dump -o collapsed -t --lines").run()?.stacks()?;
        let is_detailed = |line: &jvm_tests::collapsed::Line| {
            line.thread() == Some("elder")
                && line.frames.iter().any(|frame| frame.starts_with("Service.first:"))
        };
        ensure!(stacks.count(is_detailed) > 50, "{start}\n{stacks}");
        let stop = target.jvmprof("stop -f out.html").run()?;
        ensure!(stop.messages().len() == 1 && stop.text("out.html")?.contains("elder"), "{start}\n{stop}");
        target.finish()?;
    }

    let target = Target::start(service().agent("start,quiet,file=run.collapsed"))?;
    let stop = target.jvmprof("stop -f out.html").run()?;
    ensure!(says(&stop, "no threads and no line numbers") && says(&stop, "at start"), "{stop}");
    target.finish().map(drop)
}

/// Root could read the deleted copy of the agent through `/proc/self/map_files`.
#[test]
fn the_agents_own_frames_have_names_after_an_attach() -> Result<()> {
    let jvm = if Uid::effective().is_root() { privileges::as_user(service(), OWNER) } else { service() };
    let target = Target::start(jvm.arg("busy"))?;
    // The wall clock keeps the agent's threads busy, so that they are certain to get CPU samples.
    let profile = target.jvmprof("-d 1 -e ctimer -i 1ms --wall 100us -o collapsed").run()?.stacks()?;
    let own = profile.count(|line| line.frames.iter().any(|frame| frame.contains("jvmprof_")));
    ensure!(own > 0 && profile.count_in("[libprofiler.so]") < own, "{profile}");
    target.finish().map(drop)
}
