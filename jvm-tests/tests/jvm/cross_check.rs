//! Our walker and AsyncGetCallTrace agree on the samples that both can walk. In half-built frames
//! AsyncGetCallTrace skips callers or takes leftovers for them, so where they differ, the bytecode decides.

use std::sync::Arc;

use anyhow::{Context, Result};
use jvm_tests::{Frame, FrameKind, Jdk, Jvm, Stack, on_every_jdk, tolerance};

use crate::support::bytecode::Bytecode;
use crate::support::census::{Census, all_of, sketch};
use crate::support::walking::{call_graph, is_failure, javac};

on_every_jdk!(newest: the_walkers_agree_on_a_known_call_graph, the_walkers_agree_on_javac);

/// The Java frames of two whole walks of one sample, root first.
struct Walks<'a> {
    stack: &'a Stack,
    ours: Vec<&'a Frame>,
    theirs: Vec<&'a Frame>,
}

impl<'a> Walks<'a> {
    fn of(stack: &'a Stack) -> Option<Self> {
        let (ours, theirs) = stack.frames.split_at(stack.depth_of("[AsyncGetCallTrace]")?);
        Some(Self { stack, ours: whole_java_frames(ours)?, theirs: whole_java_frames(theirs)? })
    }

    /// How many frames from the root on have the same method and bytecode index.
    fn common(&self) -> usize {
        let pairs = self.ours.iter().zip(&self.theirs);
        pairs.take_while(|(ours, theirs)| method(ours) == method(theirs) && ours.bci == theirs.bci).count()
    }

    /// Our frames from the last one that both walks have.
    fn disputed(&self) -> &[&'a Frame] {
        &self.ours[self.common().saturating_sub(1)..]
    }

    /// Whether we show a call there that the caller's instruction does not make.
    fn has_false_call(&self, bytecode: &Bytecode) -> bool {
        // The JVM itself calls these, from instructions that name other methods or none.
        let is_implicit = |caller: &Frame, callee: &Frame| {
            [caller, callee].iter().any(|frame| frame.class.starts_with("java.lang.invoke."))
                || ["<clinit>", "loadClass"].contains(&&*callee.method)
        };
        let mut calls = self.disputed().windows(2).map(|pair| (pair[0], pair[1]));
        calls.any(|(caller, callee)| {
            bytecode.has_class(caller)
                && !caller.is_native
                && !is_implicit(caller, callee)
                && bytecode.called_at(caller) != Some(&callee.method)
        })
    }

    /// In prologues and stubs AsyncGetCallTrace omits or misplaces the top frame, with all inlined into it.
    fn agree_below_the_top(&self) -> bool {
        self.common() >= self.ours.iter().rposition(|frame| frame.kind != FrameKind::Inlined).unwrap_or(0)
    }

    /// For a running interpreter frame AsyncGetCallTrace has the index of the last call, not of this moment.
    fn agree(&self) -> bool {
        let is_stale = self.ours.last().zip(self.theirs.last()).is_some_and(|(ours, theirs)| {
            ours.kind == FrameKind::Interpreted && method(ours) == method(theirs)
        });
        self.ours.len() == self.theirs.len() && self.common() + usize::from(is_stale) >= self.ours.len()
    }

    /// Both walks from the leaf to the last frame that they have in common.
    fn difference(&self) -> String {
        let shared = self.common().saturating_sub(1);
        let [ours, theirs] = [&self.ours, &self.theirs].map(|walk| sketch(walk[shared..].iter().rev()));
        let on_top = self.stack.frames.iter().take_while(|frame| !frame.is_java());
        let on_top = sketch(on_top.filter(|frame| frame.kind != FrameKind::Kernel));
        format!("under:  {on_top}\n       ours:   {ours}\n       theirs: {theirs}")
    }
}

/// On JDK 8 and 11 JVMTI adds a hash code to the name of an anonymous class.
fn method(frame: &Frame) -> (&str, &str, &str) {
    let plain = frame.class.rsplit_once('.').filter(|(_, suffix)| suffix.parse::<u32>().is_ok());
    (plain.map_or(&frame.class, |(class, _)| class), &frame.method, &frame.descriptor)
}

fn whole_java_frames(frames: &[Arc<Frame>]) -> Option<Vec<&Frame>> {
    let java: Vec<&Frame> =
        frames.iter().rev().map(|frame| &**frame).filter(|frame| frame.is_java()).collect();
    let failed = frames.iter().any(|frame| is_failure(&frame.method));
    (!failed && java.first()?.is("java.lang.Thread.run")).then_some(java)
}

fn walkers_agree(jdk: &Jdk, jvm: Jvm, thread: &str) -> Result<()> {
    let run = jvm.agent("start,interval=500us,features=crosscheck,file=out.jfr").run()?;
    let mut recording = run.recording("out.jfr")?;
    recording.samples.retain(|sample| sample.thread.name == thread);

    let all: Vec<Walks> = recording.samples.iter().filter_map(|sample| Walks::of(&sample.stack)).collect();
    let disputed = all.iter().filter(|walks| !walks.agree_below_the_top()).flat_map(Walks::disputed);
    let bytecode = Bytecode::of(jdk, disputed.copied())?;
    let [mut ours_wrong, mut below_the_top, mut anywhere] = [(); 3].map(|()| Census::default());
    for walks in &all {
        let differs_below = !walks.agree_below_the_top();
        ours_wrong.add(1, (differs_below && walks.has_false_call(&bytecode)).then(|| walks.difference()));
        below_the_top.add(1, differs_below.then(|| walks.difference()));
        anywhere.add(1, (!walks.agree()).then(|| walks.difference()));
    }
    let compared = tolerance::share_at_least(anywhere.total, recording.samples.len() as u64, 0.3);
    all_of([
        ("samples that both walked", compared.with_context(|| recording.to_string())),
        ("differences in which ours has a false call", ours_wrong.none_among(500)),
        ("differences below the top frame", below_the_top.at_most(0.05)),
        ("differences anywhere", anywhere.at_most(0.2)),
    ])
}

fn the_walkers_agree_on_javac(jdk: &'static Jdk) -> Result<()> {
    walkers_agree(jdk, javac(jdk, 1500)?, "javac")
}

fn the_walkers_agree_on_a_known_call_graph(jdk: &'static Jdk) -> Result<()> {
    walkers_agree(jdk, call_graph(jdk, 1000)?, "graph")
}
