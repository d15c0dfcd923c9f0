//! Options that change how stacks are formatted, filtered and counted.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jvm_tests::collapsed::Line;
use jvm_tests::{Collapsed, Finished, Jdk, Jvm, on_every_jdk, tolerance};

use crate::support::text::Text;
use crate::support::{COLLAPSED, EVERY_FORMAT, MILLISECOND, Showing, marked_line};

on_every_jdk!(newest: norm_takes_the_numbers_out_of_lambdas, ann_tells_how_a_method_was_run);

fn shapes(jdk: &'static Jdk, options: &str) -> Result<Finished> {
    Jvm::new(jdk, "Shapes").agent(&format!("{COLLAPSED},{options}")).run()
}

/// Checks that the worker's time is in lines of the wanted shape.
fn work_is_in(run: &Finished, wanted: impl Fn(&Line) -> bool) -> Result<()> {
    let profile = run.collapsed("out.collapsed")?;
    tolerance::due_samples(profile.count(wanted), run.cpu_time("total")?, MILLISECOND).showing(&profile)
}

fn has_frame(options: &str, frame: &str) -> Result<()> {
    work_is_in(&shapes(Jdk::newest(), options)?, |line| line.has(frame))
}

#[test]
fn by_default_stacks_are_root_first_with_slashes_and_count_samples() -> Result<()> {
    work_is_in(&shapes(Jdk::newest(), "samples")?, |line| {
        line.frames[0] == "java/lang/Thread.run" && line.has("Shapes.work")
    })
}

#[test]
fn simple_leaves_out_packages() -> Result<()> {
    has_frame("simple", "Thread.run")
}

#[test]
fn dot_formats_packages_with_dots() -> Result<()> {
    has_frame("dot", "java.lang.Thread.run")
}

#[test]
fn sig_adds_signatures_without_breaking_the_line() -> Result<()> {
    has_frame("sig", "Shapes.work(Ljava/lang/String|)V")
}

#[test]
fn lines_adds_line_numbers() -> Result<()> {
    has_frame("lines", &format!("Shapes.work:{}", marked_line("Shapes", "work")?))
}

#[test]
fn threads_puts_the_thread_at_the_root() -> Result<()> {
    let run = shapes(Jdk::newest(), "threads")?;
    let thread = format!("[worker tid={}]", run.reported("tid")?);
    work_is_in(&run, |line| line.frames[0] == thread)
}

#[test]
fn reverse_puts_the_leaf_first() -> Result<()> {
    work_is_in(&shapes(Jdk::newest(), "reverse")?, |line| {
        line.frames[0] == "Cpu.spin" && line.frames.last().is_some_and(|root| root == "java/lang/Thread.run")
    })
}

#[test]
fn total_counts_nanoseconds() -> Result<()> {
    let run = shapes(Jdk::newest(), "total,file=out.jfr")?;
    let (profile, recording) = (run.collapsed("out.collapsed")?, run.recording("out.jfr")?);
    let counted = Duration::from_nanos(profile.count_in("Cpu.burn"));
    ensure!(counted == recording.weight(|sample| sample.stack.has("Cpu.burn")), "{profile}");
    tolerance::within(counted, run.cpu_time("total")?, 0.1)
}

fn norm_takes_the_numbers_out_of_lambdas(jdk: &'static Jdk) -> Result<()> {
    work_is_in(&shapes(jdk, "norm")?, |line| line.has("Shapes$$Lambda.run"))
}

fn ann_tells_how_a_method_was_run(jdk: &'static Jdk) -> Result<()> {
    for (compiler, frame) in
        [("-XX:TieredStopAtLevel=1", "Cpu.spin_[1]"), ("-XX:-TieredCompilation", "Cpu.spin_[j]")]
    {
        let jvm =
            Jvm::new(jdk, "Shapes").flags([compiler, "-Xbatch", "-XX:CompileCommand=dontinline,Cpu::spin"]);
        let run = jvm.agent(&format!("{COLLAPSED},ann")).run()?;
        work_is_in(&run, |line| line.has("Shapes.work_[0]") && line.has(frame)).context(frame)?;
    }
    let run =
        Jvm::new(jdk, "Inlining").agent(&format!("{COLLAPSED},ann")).flag("-Xbatch").arg("200").run()?;
    let profile = run.collapsed("out.collapsed")?;
    ensure!(profile.count_in("Inlining.inner_[i]") > 0, "{profile}");
    Ok(())
}

#[test]
fn include_and_exclude_filter_every_format_but_jfr() -> Result<()> {
    let cases: [(&str, &[&str]); 3] = [
        ("include=Split.large,include=*.small", &["Split.large", "Split.small"]),
        ("exclude=Split.large,exclude=*.small", &["Split.medium"]),
        ("include=Split.*,exclude=*.medi*", &["Split.large", "Split.small"]),
    ];
    for (filters, kept) in cases {
        let options = format!("{EVERY_FORMAT},traces=100000,{filters}");
        let run = Jvm::new(Jdk::newest(), "Split").agent(&options).arg("300").run()?;
        let recording = run.recording("out.jfr")?;
        let profiles: [Collapsed; 2] =
            [run.collapsed("out.collapsed")?, Text::parse(&run.text("out.txt")?)?.traces];
        for method in ["Split.large", "Split.medium", "Split.small"] {
            let all = recording.count_in(method);
            let expected = if kept.contains(&method) { all } else { 0 };
            let counts = profiles.each_ref().map(|profile| profile.count_in(method));
            ensure!(all > 0 && counts == [expected; 2], "{filters} left {counts:?} of {all} in {method}");
        }
    }
    Ok(())
}
