//! Each Java frame has the tier that it runs at.

use anyhow::{Result, ensure};
use jvm_tests::{Frame, FrameKind, Jdk, Jvm, Recording, Stack, on_every_jdk, tolerance};

use crate::support::Showing;
use crate::support::census::{Census, all_of, sketch_of};
use crate::support::walking::call_graph;

on_every_jdk!(newest: a_hot_method_has_the_tier_that_the_flags_allow);

const TRUTHS: [(&str, char); 5] = [
    ("-Xint", '0'),
    ("-XX:TieredStopAtLevel=1", '1'),
    ("-XX:TieredStopAtLevel=2", '2'),
    ("-XX:TieredStopAtLevel=3", '3'),
    ("-XX:-TieredCompilation", '4'),
];

/// A stack's frames and their tiers, root first. Without an event, none may be compiled.
fn with_tiers(stack: &Stack) -> impl Iterator<Item = (&Frame, char)> {
    stack.frames.iter().enumerate().rev().map(|(depth, frame)| match &stack.tiers {
        Some(tiers) => (&**frame, tiers.as_bytes()[depth].into()),
        None => (&**frame, if frame.is_java() { '0' } else { '-' }),
    })
}

fn tiers_fit_frame_types(stack: &Stack) -> bool {
    let mut callers_tier = '-';
    let all_fit = with_tiers(stack).all(|(frame, tier)| {
        let fits = match frame.kind {
            FrameKind::Interpreted => tier == '0',
            FrameKind::C1 => matches!(tier, '1'..='3'),
            FrameKind::Compiled => tier == '4' || (frame.is_native && tier == '0'),
            FrameKind::Inlined => matches!(tier, '1'..='4') && tier == callers_tier,
            FrameKind::Native | FrameKind::Cpp | FrameKind::Kernel => tier == '-',
        };
        callers_tier = tier;
        fits
    });
    let is_compiled =
        [FrameKind::C1, FrameKind::Compiled, FrameKind::Inlined].map(|kind| stack.has_kind(kind));
    all_fit && stack.tiers.is_some() == is_compiled.contains(&true)
}

fn all_tiers_fit_frame_types(recording: &Recording) -> Result<()> {
    let mut census = Census::default();
    for stack in recording.samples.iter().map(|sample| &sample.stack) {
        let describe = || format!("tiers {:?} for {}", stack.tiers, sketch_of(stack));
        census.add(1, (!tiers_fit_frame_types(stack)).then(describe));
    }
    census.none_among(100)
}

fn count_at(recording: &Recording, method: &str, tier: char) -> u64 {
    recording.count(|sample| with_tiers(&sample.stack).any(|(frame, at)| frame.is(method) && at == tier))
}

fn a_hot_method_has_the_tier_that_the_flags_allow(jdk: &'static Jdk) -> Result<()> {
    let check = |flag, tier| {
        let jvm = Jvm::new(jdk, "Inlining").agent("start,interval=500us,file=out.jfr");
        let recording = jvm.flags(["-Xbatch", flag]).arg("150").run()?.recording("out.jfr")?;
        all_tiers_fit_frame_types(&recording)?;
        // Until it is compiled, a method is at tier 0; it is never at any other.
        let [all, interpreted] =
            [recording.count_in("Inlining.outer"), count_at(&recording, "Inlining.outer", '0')];
        let right = count_at(&recording, "Inlining.outer", tier);
        let other = all - right - if tier == '0' { 0 } else { interpreted };
        ensure!(other == 0, "{other} of {all} samples are at another tier\n{recording}");
        tolerance::share_at_least(right, all, 0.9).showing(&recording)?;

        let inlined = recording.count(|sample| {
            sample.stack.frame("Inlining.middle").is_some_and(|frame| frame.kind == FrameKind::Inlined)
        });
        ensure!((inlined > 0) == (tier != '0'), "{inlined} samples have an inlined frame\n{recording}");
        Ok(())
    };
    all_of(TRUTHS.map(|(flag, tier)| (flag, check(flag, tier))))
}

/// On the oldest JDK, whose parser carries no stack over from one chunk to the next.
#[test]
fn every_chunk_has_the_tiers_of_a_method_that_moves_between_them() -> Result<()> {
    let jvm = call_graph(&Jdk::all()[0], 3000)?.agent("start,interval=500us,chunksize=20k,file=out.jfr");
    // Each tier is to last for many samples.
    let counts = ["Invocation", "MinInvocation", "Compile"];
    let jvm = jvm.flags(counts.map(|count| format!("-XX:Tier3{count}Threshold=100000")));
    let jvm = jvm.flags(counts.map(|count| format!("-XX:Tier4{count}Threshold=1000000")));
    let recording = jvm.run()?.recording("out.jfr")?;
    ensure!(recording.chunks > 1, "{} chunks", recording.chunks);
    all_tiers_fit_frame_types(&recording)?;
    for tier in ['0', '3', '4'] {
        ensure!(count_at(&recording, "calledFragile", tier) > 0, "no sample at tier {tier}\n{recording}");
    }
    Ok(())
}
