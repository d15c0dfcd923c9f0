//! `top`, in tmux.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use jvm_tests::launcher::Program;
use jvm_tests::process::run_tool;
use jvm_tests::{Jdk, Jvm, Running, compile, on_every_jdk, paths, skip};

use crate::support::{Target, files_in, has_turn, procfs, service, until};

/// An idle agent has `jvmprof-control` and `jvmprof-exit`.
const IDLE_THREADS: usize = 2;

on_every_jdk!(newest: top_shows_what_a_jvm_does);

/// A tmux server of our own, with a shell that runs `top` and then says how it ended.
struct Terminal(Running);

impl Terminal {
    fn open(target: &Target) -> Result<Option<Self>> {
        if Command::new("tmux").arg("-V").output().is_err() {
            skip("tmux is not on PATH");
            return Ok(None);
        }
        let server = Program::new("tmux")
            .args(["-D", "-u", "-f", "/dev/null", "-S", "socket"])
            .env("SHELL", "/bin/sh");
        let mut terminal = Self(server.env("LAUNCHER", paths::build().join("jvmprof")).spawn()?);
        terminal.0.wait_until(|server| Ok(server.path("socket").exists()))?;
        let command = format!(
            r#"echo before; a=$(stty -g); "$LAUNCHER" top {}; s=$?; [ $a = $(stty -g) ] && echo "ended with $s"; read a"#,
            target.pid
        );
        Self::ask(&terminal.0, &["new-session", "-d", "-x", "100", "-y", "40", &command])?;
        Ok(Some(terminal))
    }

    fn ask(server: &Running, words: &[&str]) -> Result<String> {
        let output = run_tool(
            Command::new("tmux").current_dir(server.path("")).args(["-u", "-N", "-S", "socket"]).args(words),
        )?;
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Presses the keys, and waits until each of `lines` is on the screen: a row with all its words.
    fn expect(&mut self, keys: &[&str], lines: &[&[&str]]) -> Result<String> {
        keys.iter().try_for_each(|key| Self::ask(&self.0, &["send-keys", key]).map(drop))?;
        let mut screen = String::new();
        let outcome = self.0.wait_until(|server| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            screen = Self::ask(server, &["capture-pane", "-p"])?;
            Ok(lines
                .iter()
                .all(|words| screen.lines().any(|row| words.iter().all(|word| row.contains(word)))))
        });
        outcome.with_context(|| format!("waiting for {lines:?} in\n{screen}")).map(|()| screen)
    }

    /// Opens the callers of the first row, which must be `method`.
    fn open_callers(&mut self, method: &str) -> Result<()> {
        self.expect(&["Enter"], &[&["callers of", method]]).map(drop)
    }
}

fn top_shows_what_a_jvm_does(jdk: &'static Jdk) -> Result<()> {
    let target = Target::start(Jvm::new(jdk, "Shop").flags(["-XX:+UseG1GC", "-Xmx248m"]))?;
    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    let first: [&[&str]; 7] = [
        &["JVM", "Shop", "CPU"],
        &["Heap", "iB of", "limit 248 MiB", "GC", "pauses"],
        &["Application code: the unnamed package"],
        &["JIT", "compilations"],
        &["%", "Cpu.spin"],
        &["running", "cashier-with-a-long-name\u{fffd}[2J"],
        &["waiting", "stocker"],
    ];
    terminal.expect(&[], &first)?;
    terminal.expect(&["a"], &[&["Allocation", "samples"], &["iB", "Shop.restock:24, mostly long[]"]])?;
    terminal.expect(&["o"], &[&["self", "method"], &["iB", "long[]"]])?;
    terminal.open_callers("long[]")?;
    terminal.expect(&[], &[&["iB", "Shop.restock"]])?;
    terminal.expect(&["w"], &[&["Wall clock"], &["%", "java.lang.Thread.sleep"]])?;
    terminal.expect(&["h"], &[&["Heap by class"], &["123456", "Shop"]])?;
    terminal.expect(&["Escape"], &[&["Wall clock"]])?;
    terminal.expect(&["s"], &[&["Saved", ".html"]])?;
    terminal.expect(&["q"], &[&["before"], &["ended with 0"]])?;

    let report =
        std::fs::read_to_string(files_in(&terminal.0.path(""), ".html")?.pop().context("no report")?)?;
    ensure!(["Shop.checkout", "Shop.restock", r#""event":"wall""#].iter().all(|text| report.contains(text)));
    ensure!(!target.is_running()?);
    target.finish().map(drop)
}

#[test]
fn top_shows_native_memory_and_native_locks() -> Result<()> {
    let jvm = Jvm::with_plugin(Jdk::newest(), "NativeCalls")?.arg(compile::native("allocators.cpp")?);
    let mut target = Target::start_paused(jvm.args(["pause", "keep_calloc=100000000", "pause"]))?;
    target.jvmprof("start -e cpu --nativemem 64m --nativelock 1ms").run()?;
    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    terminal.expect(&[], &[&["CPU, last"]])?;
    terminal.expect(&["n"], &[&["Native memory"]])?;
    target.jvm.proceed()?;
    terminal.expect(&[], &[&["95.4 MiB", "Plugin.call"]])?;
    terminal.expect(&["n"], &[&["Native locks"]])?;
    terminal.expect(&["q"], &[&["ended with 0"]]).map(drop)
}

#[test]
fn top_leaves_the_jvm_as_it_found_it() -> Result<()> {
    let mut target = Target::start(service())?;
    target.jvmprof("start -i 1ms").run()?;
    let burned = target.burn()?;
    target.jvmprof("stop").run()?;
    let own_threads = |target: &Target| {
        let names = procfs::thread_cpu_times(&target.jvm)?
            .into_iter()
            .map(|(tid, _)| procfs::read(&target.jvm, &format!("task/{tid}/comm")));
        anyhow::Ok(names.flatten().filter(|name| name.starts_with("jvmprof")).count())
    };
    until(&mut target, |target| Ok(own_threads(target)? == IDLE_THREADS))?;
    let descriptors = procfs::descriptors(&target.jvm)?;

    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    terminal.expect(&[], &[&["CPU, last"]])?;
    target.burn()?;
    // The terminal is closed under it.
    drop(terminal);
    until(&mut target, |target| {
        Ok(own_threads(target)? == IDLE_THREADS && procfs::descriptors(&target.jvm)? <= descriptors)
    })?;
    let dumped = target.jvmprof("dump -f %n.collapsed").run()?.collapsed("0.collapsed")?;
    ensure!(dumped.count_in("Service.second") == 0, "{dumped}");
    has_turn(&dumped, "first", burned)
}

#[test]
fn top_joins_a_run_that_is_on_and_takes_nothing_from_it() -> Result<()> {
    let mut target = Target::start(service().agent("start,event=Cpu.burn,file=out.jfr"))?;
    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    terminal.expect(&[], &[&["Cpu.burn, last", "0 samples"]])?;
    for count in ["1 samples", "2 samples"] {
        target.burn()?;
        terminal.expect(&[], &[&[count]])?;
    }
    terminal.open_callers("Cpu.burn")?;
    terminal.expect(&[], &[&["50.0%", "Service.first"], &["50.0%", "Service.second"]])?;
    terminal.expect(&["Down", "Enter"], &[&["callers of Service.second"], &["Service.serve"]])?;
    terminal.expect(&["a"], &[&["does not sample this event"]])?;
    terminal.expect(&["C-c"], &[&["ended with 0"]])?;
    target.burn()?;

    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    terminal.expect(&[], &[&["Cpu.burn, last"]])?;
    let run = target.finish()?;
    terminal.expect(&[], &[&["Profiling has ended"]])?;
    terminal.expect(&["q"], &[&["ended with 0"]])?;
    ensure!(run.recording("out.jfr")?.count_in("Cpu.burn") == 4);
    Ok(())
}

#[test]
fn the_key_l_turns_lock_profiling_on() -> Result<()> {
    let mut target = Target::start(Jvm::new(Jdk::newest(), "Queueing"))?;
    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    terminal.expect(&[], &[&["CPU, last"]])?;
    terminal.expect(&["l"], &[&["Locks, last"], &["%", "Queueing.enter"]])?;
    terminal.expect(&["q"], &[&["ended with 0"]])?;
    until(&mut target, |target| Ok(!target.is_running()?))
}

#[test]
fn top_needs_a_terminal() -> Result<()> {
    jvm_tests::launcher::jvmprof("top 1").fails(1, &["needs a terminal"]).map(drop)
}

#[test]
fn top_names_a_deadlock_that_is_older_than_it() -> Result<()> {
    let mut jvm = Jvm::new(Jdk::newest(), "Deadlock").arg("1").spawn()?;
    jvm.wait_for("deadlocked")?;
    let target = Target { pid: jvm.pid(), jvm };
    let Some(mut terminal) = Terminal::open(&target)? else { return Ok(()) };
    let cycle: [&[&str]; 3] = [
        &["Deadlock: 2 threads"],
        &["\"left\" waits in Deadlock.enterMonitor:", "\"right\" holds"],
        &["\"right\" waits in Deadlock.takeLock:", "ReentrantLock"],
    ];
    terminal.expect(&[], &cycle)?;
    terminal.expect(&["q"], &[&["ended with 0"]])?;
    target.finish().map(drop)
}
