//! What goes wrong is named in one line, with the right exit status, and leaves nothing running.

use std::fs;

use anyhow::{Result, ensure};
use jvm_tests::launcher::jvmprof;
use jvm_tests::{Jdk, Jvm, compile};
use tempfile::TempDir;

use crate::support::privileges::without_perf_events;
use crate::support::{Target, has_turn, restless, says, service};

#[test]
fn bad_options_are_refused_before_attaching() -> Result<()> {
    let target = Target::start(service())?;
    let refusals: [(&str, &[&str]); 10] = [
        ("--intervall 1ms", &["unknown option '--intervall'", "nearest is '--interval'"]),
        ("stop --treads", &["'--treads'", "nearest is '--threads'"]),
        ("-i 10xs", &["10xs"]),
        ("-d -1", &["-d -1"]),
        ("-o colapsed", &["colapsed", "collapsed"]),
        ("-o jfr", &["needs a file"]),
        ("--nativemem lots", &["lots"]),
        ("--leak --nofree", &["leave out nofree"]),
        ("-e wall --record-cpu", &["record-cpu", "need event=cpu"]),
        ("-e cpu,cycles", &["cpu,cycles", "beside cpu"]),
    ];
    for (line, words) in refusals {
        let run = target.jvmprof(line).fails(2, words)?;
        ensure!(run.stderr.lines().count() == 1 && run.stdout.is_empty(), "{run}");
    }
    ensure!(!target.inside(&format!("/tmp/.java_pid{}", target.pid)).exists(), "the JVM was attached to");
    target.finish().map(drop)
}

#[test]
fn a_misspelt_command_gets_the_nearest_one() -> Result<()> {
    jvmprof("sumary out.jfr").fails(2, &["unknown command 'sumary'", "'summary'"])?;
    jvmprof("strat -e alloc 1").fails(2, &["unknown command 'strat'", "'start'"])?;
    jvmprof("sumary").fails(1, &["'sumary'", "nearest command is 'summary'"]).map(drop)
}

#[test]
fn a_question_in_place_of_an_event_gets_the_options_that_answer_it() -> Result<()> {
    let target = Target::start(service().agent("quiet"))?;
    for (event, fix) in [("leak", "-e alloc --live"), ("offcpu", "event wall"), ("aloc", "nearest is alloc")]
    {
        target.jvmprof(&format!("-d 1000 -e {event}")).fails(1, &[event, fix])?;
    }
    target.finish().map(drop)
}

#[test]
fn a_pattern_that_matches_nothing_gets_one_that_does() -> Result<()> {
    let mut target = Target::start(service().agent("quiet"))?;
    let (run, _) = target.collect_turn(target.jvmprof(r"-I Service\.first.+ -X NoSuchFrame"))?;
    ensure!(
        says(&run, "matches no frame") && says(&run, "try 'Service.first*'") && !says(&run, "NoSuch"),
        "{run}"
    );

    target.jvmprof("start -i 1ms").run()?;
    let burned = target.burn()?;
    let dump = target.jvmprof("dump -o collapsed -I second").run()?;
    ensure!(
        dump.stacks()?.total() == 0 && says(&dump, "try '*second', which matches Service.second"),
        "{dump}"
    );
    let stop = target.jvmprof("stop -t -o collapsed -I *second -I [elder*").run()?;
    ensure!(stop.messages().is_empty(), "{stop}");
    has_turn(&stop.stacks()?, "second", burned)?;
    target.finish().map(drop)
}

#[test]
fn a_bad_value_gets_the_line_that_the_agent_gives() -> Result<()> {
    let at_launch = Jvm::new(Jdk::newest(), "Hello").agent("start,cstack=vmm").spawn()?.wait()?;
    let run = jvmprof("run --cstack vmm -- true").fails(2, &["vmm"])?;
    ensure!(run.messages() == at_launch.messages(), "{run}\n{at_launch}");
    Ok(())
}

#[test]
fn wrong_usage_is_status_2_and_help_is_not() -> Result<()> {
    for line in ["", "stop", "-d 5", "run", "ps extra"] {
        let run = jvmprof(line).spawn()?.wait()?;
        ensure!(
            run.status.code() == Some(2) && run.stderr.contains("Usage:") && run.stdout.is_empty(),
            "{run}"
        );
    }
    for (line, text) in
        [("--help", "agent-path"), ("collect -h", "--interval"), ("-v", env!("CARGO_PKG_VERSION"))]
    {
        let run = jvmprof(line).run()?;
        ensure!(run.stdout.contains(text), "{run}");
    }
    Ok(())
}

#[test]
fn a_bad_output_path_fails_at_once_and_a_good_one_then_works() -> Result<()> {
    let mut target = Target::start(service())?;
    for (path, cause) in [("missing/out.jfr", "No such file"), (".", "folder"), ("new/", "folder")] {
        let launcher = target.jvmprof(&format!("-d 1000 -f good.txt -f {path}"));
        let run = launcher.fails(1, &[&format!("cannot open {path}"), cause, "choose another path"])?;
        ensure!(!run.path("good.txt").exists() && target.agents()?.is_empty(), "something is left\n{run}");
    }
    target.jvmprof("start -f /dev/null").fails(1, &["not a regular file"])?;
    // Flags that only tune async-profiler's internals are taken.
    let (run, burned) = target.collect_turn(target.jvmprof("-f out.collapsed --clock tsc --jfropts mem"))?;
    has_turn(&run.collapsed("out.collapsed")?, "first", burned)?;
    target.finish().map(drop)
}

#[test]
fn an_output_that_cannot_be_written_is_a_failure() -> Result<()> {
    let target = Target::start(service())?;
    let run = target.jvmprof("-d 0.1 -f /dev/full").spawn()?.wait()?;
    ensure!(run.status.code() == Some(1) && says(&run, "cannot write /dev/full: No space"), "{run}");
    ensure!(!target.is_running()?, "the run goes on");
    target.finish().map(drop)
}

#[test]
fn a_refused_command_spoils_neither_the_run_nor_a_file() -> Result<()> {
    let (mut target, other, folder) = (Target::start(service())?, Target::start(service())?, TempDir::new()?);
    let (old, used) = (folder.path().join("old.jfr"), folder.path().join("used.collapsed"));
    fs::write(&old, "precious")?;
    for action in ["stop", "dump"] {
        target.jvmprof(action).arg("-f").arg(&old).fails(1, &["not running"])?;
    }

    target.jvmprof("start -i 1ms").arg("-f").arg(&used).run()?;
    let burned = target.burn()?;
    for action in ["start", "resume", "collect"] {
        target.jvmprof(action).arg("-f").arg(&old).fails(1, &["already running"])?;
    }
    target.jvmprof("stop").arg("-f").arg(&old).fails(1, &["JFR", "start"])?;
    target.jvmprof("stop -t").fails(1, &["threads"])?;
    other.jvmprof("start").arg("-f").arg(&used).fails(1, &["another profile"])?;

    has_turn(&target.jvmprof("stop -f out.collapsed").run()?.collapsed("out.collapsed")?, "first", burned)?;
    ensure!(fs::read_to_string(old)? == "precious");
    other.finish().and(target.finish()).map(drop)
}

#[test]
fn an_unavailable_event_fails_at_once_and_its_fix_works() -> Result<()> {
    let mut target =
        Target::start(restless(Jdk::newest(), "signal")?.arg(compile::native("take_signal.c")?).arg("27"))?;
    target.jvmprof("-d 10ms -e ctimer").run()?;
    target.while_going(|target| {
        let run =
            target.jvmprof("-d 1000 -f out.txt").fails(1, &["has taken signal 27", "choose another"])?;
        ensure!(!target.is_running()? && !run.path("out.txt").exists(), "something is left\n{run}");
        let run = target.jvmprof("-d 0.3 -i 1ms --signal 40").run()?;
        ensure!(run.stdout.contains("Plugin.call"), "{run}");
        Ok(())
    })?;
    target.finish().map(drop)
}

#[test]
fn without_perf_events_one_line_says_what_is_used_instead() -> Result<()> {
    let mut target = Target::start(without_perf_events(service()))?;
    let run = target.is_profiled()?;
    let lines: Vec<_> = run.messages().into_iter().filter(|line| line.contains("perf_event")).collect();
    let words = ["CPU timers", "no kernel stacks", "seccomp"];
    ensure!(matches!(lines[..], [line] if words.iter().all(|word| line.contains(word))), "{run}");
    target.finish().map(drop)
}
