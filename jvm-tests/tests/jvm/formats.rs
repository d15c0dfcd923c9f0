//! Each format tells the same story, and goes where it was asked to.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, on_every_jdk};

use crate::support::text::Text;
use crate::support::{EVERY_FORMAT, JFR, MILLISECOND, is_burning, total_is_sampled};

on_every_jdk!(ends: odd_names_survive_in_every_format);
on_every_jdk!(newest: several_files_at_once_have_the_same_counts);

/// Without a limit on the rows of the text.
const ALL_ROWS: &str = "flat=100000,traces=100000";

fn split(options: &str) -> Result<Finished> {
    Jvm::new(Jdk::newest(), "Split").agent(&format!("start,interval=1ms,{options}")).arg("200").run()
}

const FAILURES: [&str; 3] = ["[unknown_Java]", "[unknown_native]", "[signal_blocked]"];

fn several_files_at_once_have_the_same_counts(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Stubs").agent(&format!("{EVERY_FORMAT},{ALL_ROWS}")).run()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    let text = Text::parse(&run.text("out.txt")?)?;
    let accounting = &recording.accounting;

    let flat = text.flat.iter().map(|row| row.1).sum();
    let totals = [recording.count(|_| true), collapsed.total(), text.traces.total(), flat];
    ensure!(totals == [accounting.recorded; 4], "{totals:?} against {accounting:?}");
    ensure!(text.stated("Total samples")? == accounting.recorded + accounting.dropped, "{accounting:?}");
    ensure!(
        [collapsed.dropped, text.stated("Dropped samples")?] == [accounting.dropped; 2],
        "{accounting:?}"
    );
    let failed_walks =
        [collapsed.count(|line| FAILURES.iter().any(|label| line.has(label))), text.stated("Failed walks")?];
    ensure!(failed_walks == [accounting.failed_walks; 2], "{failed_walks:?} against {accounting:?}");

    let counts = [collapsed.count_in("Stubs.dispatch"), text.traces.count_in("Stubs.dispatch")];
    ensure!(
        counts[0] > 0 && counts == [recording.count_in("Stubs.dispatch"); 2],
        "{counts:?} in {recording}"
    );
    let distinct: HashSet<_> = collapsed.lines.iter().map(|line| &line.frames).collect();
    ensure!(distinct.len() == collapsed.lines.len(), "a stack has several lines\n{collapsed}");
    Ok(())
}

fn odd_names_survive_in_every_format(jdk: &'static Jdk) -> Result<()> {
    const ODD: &str = "\n\"'\\\0😀</script> 1";
    const PRINTED: &str = "\u{fffd}\"'\\\u{fffd}😀</script> 1";
    let jvm = Jvm::new(jdk, "OddNames")
        .flag("-XX:+UnlockDiagnosticVMOptions")
        .flag("-XX:-BytecodeVerificationRemote");
    let run = jvm.agent(&format!("{EVERY_FORMAT},{ALL_ROWS},threads")).run()?;

    let recording = run.recording("out.jfr")?;
    let method = format!("Class{}.method;{ODD}", ODD.replace('/', "."));
    let count =
        recording.count(|sample| sample.stack.has(&method) && sample.thread.name == format!("thread;{ODD}"));
    ensure!(count > 0 && count >= recording.count(is_burning), "{recording}");

    let text = Text::parse(&run.text("out.txt")?)?.traces;
    for (profile, class) in [(run.collapsed("out.collapsed")?, PRINTED), (text, &PRINTED.replace('/', "."))] {
        let (thread, method) = (format!("[thread|{PRINTED} tid="), format!("Class{class}.method|{PRINTED}"));
        ensure!(
            profile.count(|line| line.frames[0].starts_with(&thread) && line.has(&method)) == count,
            "{profile}"
        );
        ensure!(profile.total() == recording.accounting.recorded, "{profile}");
    }
    Ok(())
}

#[test]
fn a_recording_states_its_settings_and_its_threads() -> Result<()> {
    let options = format!("{JFR},event=ctimer,cstack=no,jstackdepth=77");
    let run = Jvm::new(Jdk::newest(), "Shapes").agent(&options).run()?;
    let recording = total_is_sampled(&run, MILLISECOND, is_burning)?;
    let version = env!("CARGO_PKG_VERSION");
    for (name, value) in [("engine", "ctimer"), ("cstack", "no"), ("jstackdepth", "77"), ("version", version)]
    {
        ensure!(recording.settings[name] == value, "{:?}", recording.settings);
    }
    let tid = run.reported("tid")?;
    for sample in recording.samples.iter().filter(|sample| is_burning(sample)) {
        let thread = &sample.thread;
        ensure!(thread.is_java && thread.name == "worker" && thread.tid == tid, "{thread:?} is not {tid}");
        ensure!(sample.state.starts_with("STATE_"), "the state is {}", sample.state);
    }
    Ok(())
}

#[test]
fn flat_and_traces_list_the_hottest_first_up_to_their_limits() -> Result<()> {
    for (options, traces, flat) in [("flat=2", 0, 2), ("traces=3", 3, 0), ("traces=1,flat=4", 1, 4)] {
        let text = Text::parse(
            &split(&format!("{options},include=Split.*,include=*Thread*,file=out"))?.text("out")?,
        )?;
        ensure!((text.traces.lines.len(), text.flat.len()) == (traces, flat), "{options}: {text:?}");
        ensure!(text.flat.first().is_none_or(|row| row.0 == "Cpu.spin"), "{options}: {text:?}");
        let hottest = ["Split.main", "Split.large", "Cpu.burn", "Cpu.spin"];
        ensure!(text.traces.lines.first().is_none_or(|line| line.frames == hottest), "{options}: {text:?}");
    }
    Ok(())
}

#[test]
fn a_format_option_decides_where_the_extension_does_not() -> Result<()> {
    ensure!(split("jfr,file=out.txt")?.recording("out.txt")?.count_in("Split.large") > 0);
    ensure!(split("collapsed,file=out.jfr")?.collapsed("out.jfr")?.count_in("Split.large") > 0);

    let run = split("collapsed,file=a.jfr,file=b.folded,file=c")?;
    let count = run.recording("a.jfr")?.count_in("Split.large");
    ensure!(count > 0 && run.collapsed("b.folded")?.count_in("Split.large") == count);
    ensure!(run.collapsed("c")?.count_in("Split.large") == count);
    Ok(())
}

#[test]
fn without_a_file_the_profile_follows_the_applications_output() -> Result<()> {
    let profile_after_the_report = |run: Finished| {
        let lines = run.stdout.lines().skip_while(|line| !line.starts_with("total=")).skip(1);
        lines.collect::<Vec<_>>().join("\n")
    };
    ensure!(Collapsed::parse(&profile_after_the_report(split("collapsed")?))?.count_in("Split.large") > 0);
    ensure!(Text::parse(&profile_after_the_report(split("traces")?))?.traces.count_in("Split.large") > 0);
    Ok(())
}

#[test]
fn patterns_in_a_file_name_are_expanded() -> Result<()> {
    let jvm = Jvm::new(Jdk::newest(), "Hello").env("STAGE", "canary");
    let run = jvm.agent("start,file=p_%p_%{STAGE}_%n_%n{5}_%t.jfr").run()?;
    let (files, prefix) = (run.files()?, format!("p_{}_canary_0_0_", run.pid()));
    let time = files.iter().find_map(|name| name.strip_prefix(&prefix)?.strip_suffix(".jfr"));
    let layout = time.map(|time| time.replace(char::is_numeric, "9"));
    ensure!(layout.as_deref() == Some("99999999-999999"), "{files:?}");
    Ok(())
}

#[test]
fn chunksize_splits_a_recording_and_loses_nothing() -> Result<()> {
    let run = Jvm::new(Jdk::newest(), "Split").agent(&format!("{JFR},chunksize=4k")).arg("1500").run()?;
    let recording = total_is_sampled(&run, MILLISECOND, is_burning)?;
    ensure!(recording.chunks > 2, "{} chunks", recording.chunks);
    ensure!(recording.accounting.sampled_time == recording.weight(|_| true), "{recording}");
    Ok(())
}

#[test]
fn timeout_writes_the_profile_while_the_application_goes_on() -> Result<()> {
    let mut jvm = Jvm::new(Jdk::newest(), "Crowd")
        .agent(&format!("{EVERY_FORMAT},timeout=1"))
        .args(["0", "0"])
        .spawn()?;
    jvm.wait_for("parked")?;
    jvm.wait_until(|jvm| Ok(jvm.path("out.collapsed").metadata().is_ok_and(|file| file.len() > 0)))?;
    let run = jvm.wait()?.successful()?;
    let (recording, collapsed) = (run.recording("out.jfr")?, run.collapsed("out.collapsed")?);
    ensure!(run.reported("total")? > 0 && recording.count(is_burning) == 0, "sampling went on\n{recording}");
    ensure!(collapsed.total() > 0 && collapsed.total() == recording.accounting.recorded, "{collapsed}");
    Ok(())
}
