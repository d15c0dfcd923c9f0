//! Whole also means right: no stack shows a call that the bytecode does not make.

use anyhow::{Result, ensure};
use jvm_tests::{Frame, FrameKind, Jdk, Jvm, Recording, Stack, on_every_jdk};

use crate::support::bytecode::Bytecode;
use crate::support::census::{Census, all_of, sketch_of};
use crate::support::walking::{THREAD_FUNCTIONS, call_graph, compile_only, is_failure, is_whole};

on_every_jdk!(every_call_in_a_stack_exists);
on_every_jdk!(ends: a_sample_in_a_prologue_has_its_interpreted_caller);

fn record(jdk: &'static Jdk, cstack: &str) -> Result<Recording> {
    let options = format!("start,interval=200us,cstack={cstack},file=out.jfr");
    let mut recording = call_graph(jdk, 1000)?.agent(&options).run()?.recording("out.jfr")?;
    recording.samples.retain(|sample| sample.thread.name == "graph");
    Ok(recording)
}

fn is_listed(frame: &Frame) -> bool {
    frame.class.starts_with("CallGraph") && !frame.class.contains("$$Lambda")
}

/// Describes the first frame of `CallGraph.java` that is where it cannot be.
fn impossibility(bytecode: &Bytecode, stack: &Stack) -> Option<String> {
    let frames = stack.frames.iter().filter(|frame| frame.is_java() || is_failure(&frame.method));
    let frames: Vec<&Frame> = frames.map(|frame| &**frame).collect();
    if let Some(frame) = frames.iter().find(|frame| is_listed(frame) && !bytecode.has_instruction(frame)) {
        return Some(format!("no instruction at {frame}"));
    }
    let exists = |caller: &Frame, callee: &Frame| match callee.method.as_str() {
        "applyAsLong" => caller.is("Upcall.through"),
        "lambda$main$0" => caller.class.starts_with("CallGraph$$Lambda"),
        name => bytecode.called_at(caller) == Some(name),
    };
    let mut calls = frames
        .windows(2)
        .map(|pair| (pair[1], pair[0]))
        .filter(|(caller, callee)| caller.is_java() && (is_listed(callee) || callee.is("Upcall.through")));
    let (caller, callee) = calls.find(|(caller, callee)| !exists(caller, callee))?;
    Some(format!("{caller} does not call {callee}"))
}

fn calls_exist(recording: &Recording) -> Result<()> {
    let frames = recording.samples.iter().flat_map(|sample| &sample.stack.frames).map(|frame| &**frame);
    let bytecode = Bytecode::of(&Jdk::all()[0], frames.filter(|frame| is_listed(frame)))?;
    let mut census = Census::default();
    for stack in recording.samples.iter().map(|sample| &sample.stack) {
        let fault = impossibility(&bytecode, stack);
        census.add(1, fault.map(|fault| format!("{fault}, in {}", sketch_of(stack))));
    }
    census.none_among(2000)
}

fn stacks_are_whole(recording: &Recording) -> Result<()> {
    let mut census = Census::default();
    for sample in &recording.samples {
        let stack = &sample.stack;
        let is_outside_java = THREAD_FUNCTIONS.iter().any(|function| stack.has(function));
        let is_in_java =
            ["java.lang.Thread.run", "java.lang.Thread.exit"].iter().any(|entry| is_whole(stack, entry));
        census.add_stack(stack, is_outside_java || is_in_java);
    }
    census.at_most(0.01)
}

/// Checks that the samples fell in each sort of code that the workload is there for.
fn hard_cases_were_met(recording: &Recording) -> Result<()> {
    let frames = || recording.samples.iter().flat_map(|sample| &sample.stack.frames);
    for (method, kind) in [
        ("drive", FrameKind::Compiled),
        ("inlinedInner", FrameKind::Inlined),
        ("calledWider", FrameKind::Compiled),
        ("calledLocked", FrameKind::Compiled),
        ("calledBack", FrameKind::Compiled),
        ("calledFragile", FrameKind::Compiled),
        ("calledFragile", FrameKind::Interpreted),
    ] {
        ensure!(
            frames().any(|frame| frame.is(method) && frame.kind == kind),
            "no {kind:?} frame of {method}"
        );
    }
    ensure!(frames().any(|frame| frame.method.starts_with("Deoptimization::")), "no deoptimisation");
    Ok(())
}

fn every_call_in_a_stack_exists(jdk: &'static Jdk) -> Result<()> {
    let recording = record(jdk, "vm")?;
    all_of([
        ("false calls", calls_exist(&recording)),
        ("broken stacks", stacks_are_whole(&recording)),
        ("coverage", hard_cases_were_met(&recording)),
    ])
}

fn a_sample_in_a_prologue_has_its_interpreted_caller(jdk: &'static Jdk) -> Result<()> {
    let jvm = Jvm::new(jdk, "Prologues").flags(compile_only("Prologues::tiny")).flag("-Xbatch").arg("2000");
    let recording = jvm.agent("start,interval=100us,file=out.jfr").run()?.recording("out.jfr")?;
    let mut census = Census::default();
    for stack in recording.samples.iter().map(|sample| &sample.stack).filter(|stack| stack.has("tiny")) {
        census.add_stack(stack, stack.has("Prologues.drive") && is_whole(stack, "Prologues.main"));
    }
    census.none_among(50)
}

#[test]
fn every_call_exists_among_native_frames_too() -> Result<()> {
    calls_exist(&record(Jdk::newest(), "vmx")?)
}

#[test]
#[ignore = "for --thorough"]
fn every_call_exists_without_native_frames_too() -> Result<()> {
    let recording = record(Jdk::newest(), "no")?;
    let frames = || recording.samples.iter().flat_map(|sample| &sample.stack.frames);
    ensure!(frames().any(|frame| frame.method == "vtable stub"), "no stubs\n{recording}");
    let native = frames().find(|frame| frame.class.contains(".so") || frame.kind == FrameKind::Kernel);
    ensure!(native.is_none(), "a native frame: {native:?}");
    all_of([("false calls", calls_exist(&recording)), ("broken stacks", stacks_are_whole(&recording))])
}
