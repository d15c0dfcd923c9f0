//! Our walker and AsyncGetCallTrace agree on the samples that both can walk.

use std::sync::Arc;

use anyhow::{Context, Result};
use jvm_tests::{Frame, FrameKind, Jdk, Jvm, Stack, on_every_jdk, tolerance};

use crate::support::census::{Census, all_of, sketch};
use crate::support::walking::{call_graph, is_failure, javac};

on_every_jdk!(the_walkers_agree_on_javac, the_walkers_agree_on_a_known_call_graph);

/// The Java frames of two whole walks of one sample, root first.
struct Walks<'a> {
    ours: Vec<&'a Frame>,
    theirs: Vec<&'a Frame>,
}

impl<'a> Walks<'a> {
    fn of(stack: &'a Stack) -> Option<Self> {
        let (ours, theirs) = stack.frames.split_at(stack.depth_of("[AsyncGetCallTrace]")?);
        Some(Self { ours: whole_java_frames(ours)?, theirs: whole_java_frames(theirs)? })
    }

    /// How many frames from the root on have the same method and bytecode index.
    fn common(&self) -> usize {
        let place = |frame: &'a Frame| (&frame.class, &frame.method, &frame.descriptor, frame.bci);
        self.ours.iter().zip(&self.theirs).take_while(|(ours, theirs)| place(ours) == place(theirs)).count()
    }

    /// In prologues and stubs AsyncGetCallTrace omits or misplaces the top frame, with all inlined into it.
    fn agree_below_the_top(&self) -> bool {
        self.common() >= self.ours.iter().rposition(|frame| frame.kind != FrameKind::Inlined).unwrap_or(0)
    }

    fn agree(&self) -> bool {
        self.common() == self.ours.len().max(self.theirs.len())
    }

    /// Both walks from the leaf to the last frame that they have in common.
    fn difference(&self) -> String {
        let shared = self.common().saturating_sub(1);
        let [ours, theirs] = [&self.ours, &self.theirs].map(|walk| sketch(walk[shared..].iter().rev()));
        format!("ours:   {ours}\n       theirs: {theirs}")
    }
}

fn whole_java_frames(frames: &[Arc<Frame>]) -> Option<Vec<&Frame>> {
    let java: Vec<&Frame> =
        frames.iter().rev().map(|frame| &**frame).filter(|frame| frame.is_java()).collect();
    let failed = frames.iter().any(|frame| is_failure(&frame.method));
    (!failed && java.first()?.is("java.lang.Thread.run")).then_some(java)
}

fn walkers_agree(jvm: Jvm, thread: &str) -> Result<()> {
    let run = jvm.agent("start,interval=500us,features=crosscheck,file=out.jfr").run()?;
    let mut recording = run.recording("out.jfr")?;
    recording.samples.retain(|sample| sample.thread.name == thread);

    let (mut below_the_top, mut anywhere) = (Census::default(), Census::default());
    for walks in recording.samples.iter().filter_map(|sample| Walks::of(&sample.stack)) {
        below_the_top.add(1, (!walks.agree_below_the_top()).then(|| walks.difference()));
        anywhere.add(1, (!walks.agree()).then(|| walks.difference()));
    }
    let compared = tolerance::share_at_least(anywhere.total, recording.samples.len() as u64, 0.3);
    all_of([
        ("samples that both walked", compared.with_context(|| recording.to_string())),
        ("differences below the top frame", below_the_top.none_among(500)),
        ("differences anywhere", anywhere.at_most(0.2)),
    ])
}

fn the_walkers_agree_on_javac(jdk: &'static Jdk) -> Result<()> {
    walkers_agree(javac(jdk, 1500)?, "javac")
}

fn the_walkers_agree_on_a_known_call_graph(jdk: &'static Jdk) -> Result<()> {
    walkers_agree(call_graph(jdk, 1000)?, "graph")
}
