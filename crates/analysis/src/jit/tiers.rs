//! Splits CPU time by the tier of the code that was running.

use foldhash::HashMap;
use jvmprof_model::jit::{HIGHEST_TIER, Source, Text, method_name};
use jvmprof_model::{Execution, Frame, MethodKind};

use crate::named_stacks::NamedStacks;
use crate::profile::{Profile, Trace};
use crate::roles::Role;
use crate::view::View;

pub const PART_COUNT: usize = 9;
const C1_PART: usize = 5;
const JAVA_PART: usize = 6;
const COMPILERS_PART: usize = 7;
const OTHER_PART: usize = 8;

/// CPU nanoseconds by where they were spent: tiers 0 to 4, C1 code of an unknown tier, Java code of an unknown tier,
/// the compilers, and everything else.
pub type Parts = [u64; PART_COUNT];

/// The self time of a method's compiled or interpreted code, including the methods that are inlined into it.
#[derive(Clone, Copy, Default)]
pub struct TierUsage {
    pub below_highest: u64,
    /// The last slot in which the method ran below tier 4 and, next, the last in which it ran at tier 4, inlined or
    /// not.
    last_below: Option<i32>,
    last_at_highest: Option<i32>,
    last_at_tier_1: Option<i32>,
}

impl TierUsage {
    pub fn ends_below_highest(&self) -> bool {
        self.last_below.is_some() && self.last_below >= self.last_at_highest
    }

    pub fn ends_at_tier_1(&self) -> bool {
        self.last_at_tier_1 >= self.last_below
    }

    fn add(&mut self, other: Self) {
        self.below_highest = self.below_highest.saturating_add(other.below_highest);
        self.last_below = self.last_below.max(other.last_below);
        self.last_at_highest = self.last_at_highest.max(other.last_at_highest);
        self.last_at_tier_1 = self.last_at_tier_1.max(other.last_at_tier_1);
    }
}

#[derive(Default)]
pub struct Tiers {
    pub total: Parts,
    /// The CPU time in each slot, from the timeline's first slot on.
    pub by_slot: Vec<Parts>,
    pub methods: HashMap<Text, TierUsage>,
}

/// Returns the index of the part that a trace belongs to, and the frames that share its topmost physical frame, leaf
/// first.
fn classify(profile: &Profile, trace: Trace) -> (usize, Vec<Frame>) {
    let mut frames = Vec::new();
    for frame in profile
        .frames(trace)
        .skip_while(|&frame| profile.method(frame).kind == MethodKind::Stub || is_stub(profile, frame))
    {
        frames.push(frame);
        match frame.execution {
            _ if profile.method(frame).kind != MethodKind::Java => break,
            Execution::Inlined { .. } | Execution::InlinedAtAnyTier => {}
            Execution::Compiled { tier: 0 } => break,
            Execution::Interpreted => return (0, frames),
            Execution::Compiled { tier } => return (tier.min(HIGHEST_TIER).into(), frames),
            Execution::CompiledByC1 => return (C1_PART, frames),
            Execution::CompiledAtAnyTier | Execution::Unknown => return (JAVA_PART, frames),
        }
    }
    let role = Role::of(profile.frames(trace).map(|frame| profile.method(frame)));
    (if role == Role::Jit { COMPILERS_PART } else { OTHER_PART }, Vec::new())
}

/// In a recording, a stub is a native function without a library.
fn is_stub(profile: &Profile, frame: Frame) -> bool {
    let method = profile.method(frame);
    method.kind == MethodKind::Native && method.owner.is_empty()
}

impl Tiers {
    /// Returns `None` unless the profile has samples of CPU time and keeps their times.
    pub fn of(profile: &Profile, view: View) -> Option<Self> {
        let account = profile
            .accounts()
            .iter()
            .find(|account| account.metric.is_cpu_time() && !account.cells.is_empty())?;
        let mut named = NamedStacks::new(profile, view);
        let classified: Vec<_> = account
            .traces()
            .map(|(trace, _)| named.name_stack(trace).map(|_| classify(profile, trace)))
            .collect();
        let slots = profile.timeline.slots();
        let mut tiers = Self { by_slot: vec![Parts::default(); slots.clone().count()], ..Self::default() };
        let mut methods = HashMap::<_, TierUsage>::default();
        for (&(slot, trace), amount) in &account.cells {
            let Some((part, frames)) = &classified[trace as usize] else { continue };
            for parts in [&mut tiers.total, &mut tiers.by_slot[(i64::from(slot) - slots.start) as usize]] {
                parts[*part] = parts[*part].saturating_add(amount.weight);
            }
            if *part == usize::from(HIGHEST_TIER) {
                for frame in frames {
                    let last = &mut methods.entry(frame.method).or_default().last_at_highest;
                    *last = (*last).max(Some(slot));
                }
            } else if let Some(outermost) = frames.last().filter(|_| *part != JAVA_PART) {
                let usage = methods.entry(outermost.method).or_default();
                usage.below_highest = usage.below_highest.saturating_add(amount.weight);
                usage.last_below = usage.last_below.max(Some(slot));
                usage.last_at_tier_1 = usage.last_at_tier_1.max((*part == 1).then_some(slot));
            }
        }
        // Printed compilations have no descriptors, so there a method's overloads share one name.
        let has_descriptors = profile.jit.source != Some(Source::Printed);
        for (id, usage) in methods {
            let method = profile.method(Frame::of(id));
            let descriptor = if has_descriptors { &*method.signature } else { "" };
            tiers.methods.entry(method_name(&method.owner, &method.name, descriptor)).or_default().add(usage);
        }
        Some(tiers)
    }
}
