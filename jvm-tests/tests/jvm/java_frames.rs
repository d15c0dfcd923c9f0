//! Java frames and the JVM's stubs get the right names.

use anyhow::{Context, Result, ensure};
use jvm_tests::{FrameKind, Jdk, Jvm, Sample, on_every_jdk, tolerance};

use crate::support::text::Text;
use crate::support::{COLLAPSED, EVERY_FORMAT, JFR, Showing, is_burning, marked_line};

on_every_jdk!(inlined_methods_and_their_lines_need_no_jvm_flags);
on_every_jdk!(ends: stubs_have_their_names, unloaded_methods_keep_their_names, a_class_in_reused_memory_has_its_own_samples);
on_every_jdk!(newest: a_very_deep_stack_is_marked_as_truncated_in_every_format);

fn inlined_methods_and_their_lines_need_no_jvm_flags(jdk: &'static Jdk) -> Result<()> {
    // -Xbatch only makes the time until compilation independent of the machine's load.
    let run = Jvm::new(jdk, "Inlining").agent(JFR).flag("-Xbatch").arg("600").run()?;
    let recording = run.recording("out.jfr")?;
    let is_inlined = |sample: &Sample| {
        sample.stack.has_calls(&["Inlining.outer", "Inlining.middle", "Inlining.inner"])
            && sample.stack.frame("inner").is_some_and(|frame| frame.kind == FrameKind::Inlined)
    };
    tolerance::share_at_least(recording.count(is_inlined), recording.count_in("outer"), 0.6)
        .showing(&recording)?;

    for method in ["outer", "middle", "inner"] {
        let line = marked_line("Inlining", method)?;
        for sample in recording.samples.iter().filter(|sample| is_inlined(sample)) {
            let frame = sample.stack.frame(method).context(method)?;
            ensure!(frame.line == line && frame.descriptor == "(J)J", "expected line {line} in {frame:?}");
        }
    }
    Ok(())
}

fn stubs_have_their_names(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Stubs").agent(COLLAPSED).flag("-Xbatch").run()?;
    let profile = run.collapsed("out.collapsed")?;
    // Each stub has a phase of 400 samples. How much of it is in the stub depends on the CPU. On aarch64 the copy's stub
    // calls one more.
    for stub in ["jlong_disjoint_arraycopy", "itable stub"] {
        let count = profile.count(|line| line.frames.iter().rev().take(2).any(|frame| frame.contains(stub)));
        tolerance::share_at_least(count, 400, 0.15).context(stub).showing(&profile)?;
    }
    Ok(())
}

fn unloaded_methods_keep_their_names(jdk: &'static Jdk) -> Result<()> {
    let run = Jvm::new(jdk, "Unloading").agent(JFR).args(["8", "4", "50000"]).run()?;
    ensure!(run.reported("unloaded")? >= 28, "the classes stayed\n{run}");
    let recording = run.recording("out.jfr")?;
    let named = recording.count(|sample| {
        sample.stack.has_calls(&["Throwaway.run", "applyAsLong", "hot", "Cpu.burn"])
            && sample.stack.frame("hot").is_some_and(|frame| frame.class.starts_with("Hot"))
    });
    tolerance::share_at_least(named, recording.count(is_burning), 0.99).showing(&recording)
}

/// Each class is unloaded before the next is defined, so its methods and its code take the place of the last one's.
fn a_class_in_reused_memory_has_its_own_samples(jdk: &'static Jdk) -> Result<()> {
    const CLASSES: usize = 16;
    let compiled = ["-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Hot*::*"];
    for flags in [&["-Xint"][..], &compiled] {
        let jvm = Jvm::new(jdk, "Unloading").agent(JFR).flags(flags).flag("-XX:+UseSerialGC");
        let recording = jvm.args([&CLASSES.to_string(), "1", "30000"]).run()?.recording("out.jfr")?;
        let classes = recording.samples.iter().filter_map(|sample| Some(&sample.stack.frame("hot")?.class));
        let mut in_order = Vec::from_iter(classes.cloned());
        in_order.dedup();
        let expected = Vec::from_iter((1..=CLASSES).map(|round| format!("Hot{round}_0")));
        ensure!(in_order == expected, "with {flags:?} the samples are in {in_order:?}");
    }
    Ok(())
}

fn a_very_deep_stack_is_marked_as_truncated_in_every_format(jdk: &'static Jdk) -> Result<()> {
    let options = format!("{EVERY_FORMAT},interval=5ms");
    let run = Jvm::new(jdk, "Deep").agent(&options).flag("-Xss8m").arg("10000").run()?;

    let recording = run.recording("out.jfr")?;
    for (method, is_cut) in [("bottom", true), ("shallow", false)] {
        let marked = recording.count(|sample| sample.stack.has(method) && sample.stack.truncated == is_cut);
        ensure!(marked > 0 && marked == recording.count_in(method), "{method}\n{recording}");
    }
    for profile in [run.collapsed("out.collapsed")?, Text::parse(&run.text("out.txt")?)?.traces] {
        let marked = profile.count(|line| line.has("Deep.bottom") && line.frames[0] == "[truncated]");
        ensure!(marked == recording.count_in("bottom"), "{profile}");
        ensure!(profile.count(|line| line.has("Deep.shallow") && line.has("[truncated]")) == 0, "{profile}");
    }
    Ok(())
}

#[test]
fn jstackdepth_cuts_only_the_stacks_that_are_deeper() -> Result<()> {
    // Under `main` are 101 frames of `descend`, then `bottom`, `burn` and `spin`: 105 in all.
    for (depth, expected) in [("105", None), ("104", Some(104)), ("50/10", Some(10))] {
        let options = format!("{JFR},cstack=no,alluser,jstackdepth={depth}");
        let recording =
            Jvm::new(Jdk::newest(), "Deep").agent(&options).arg("100").run()?.recording("out.jfr")?;
        let is_deepest =
            |sample: &Sample| sample.stack.depth_of("Cpu.spin") == Some(0) && sample.stack.has("bottom");
        let right = recording.count(|sample| {
            let cut_to = sample.stack.truncated.then_some(sample.stack.frames.len());
            is_deepest(sample) && cut_to == expected
        });
        ensure!(right > 0 && right == recording.count(is_deepest), "jstackdepth={depth}\n{recording}");
    }
    Ok(())
}
