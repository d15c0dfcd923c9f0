//! All JIT figures of one run, and the rankings over several runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use jvmprof_model::jit::{Compiler, DeoptKind, Source, Text, without_descriptor};
use jvmprof_options::Pattern;

use super::entries::{CompilationEntry, DeoptEntry, deopts};
use super::notes::{Note, notes};
use super::ranking::{Criterion, Ranked, Ranking, rank};
use super::succession::Succession;
use super::tiers::{Parts, Tiers};
use super::totals::{CodeCache, Queue, TierTotals};
use crate::profile::Profile;
use crate::view::View;

/// A ranking shows this many methods.
const TOP: usize = 10;

/// The JIT figures of one run. Times are nanoseconds from the start of the recording or the compile log.
pub struct Findings<'a> {
    pub file: &'a str,
    pub source: Option<Source>,
    pub notes: Vec<Note>,
    /// The totals of the compilations that produced code, for tiers 1 to 4.
    pub by_tier: [TierTotals; 4],
    pub failed: usize,
    pub invalidations: usize,
    pub deoptimisations: usize,
    /// The queues of C1 and C2.
    pub queues: [Queue; 2],
    pub code_cache: CodeCache,
    /// The compilations in the order in which they started.
    pub compilations: Vec<CompilationEntry<'a>>,
    pub deopts: Vec<DeoptEntry>,
    /// The complete ranking for each [`Criterion`].
    rankings: [Ranking; 4],
    tiers: Option<Tiers>,
}

/// One event in the life of a method's compiled code.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Compilation(&'a CompilationEntry<'a>),
    /// The first of `count` events of one compilation that have the same kind and reason.
    Deopt {
        first: &'a DeoptEntry,
        count: usize,
        last_ns: u64,
    },
}

impl Step<'_> {
    /// Orders steps that have the same time: all that concerns a compilation comes before its successor.
    fn compile_id(&self) -> u32 {
        match self {
            Self::Compilation(entry) => entry.id,
            Self::Deopt { first, .. } => first.id.unwrap_or(u32::MAX),
        }
    }
}

/// What happened to one method.
#[derive(Default)]
pub struct History<'a> {
    /// Each step with its time, in the order of time.
    pub steps: Vec<(u64, Step<'a>)>,
    /// The CPU time that the method spent below tier 4.
    pub below_highest_ns: u64,
}

/// Returns a matcher for a pattern that may match any part of a method's name, with `*` for any text.
pub fn method_matcher(pattern: &str) -> impl Fn(&str) -> bool + use<> {
    let plain = |text: &str| text.replace("::", ".").replace('/', ".").to_lowercase();
    let pattern = Pattern(format!("*{}*", plain(pattern.trim())));
    // A descriptor names other classes, so it is matched only if the pattern has one too.
    let has_descriptor = pattern.0.contains('(');
    move |name| pattern.matches(&plain(if has_descriptor { name } else { without_descriptor(name) }))
}

impl<'a> Findings<'a> {
    /// With a `pattern`, all figures but the queues and the CPU time cover only the methods that match it.
    pub fn of(profile: &'a Profile, view: View, file: &'a str, pattern: Option<&str>) -> Self {
        let (jit, origin) = (&profile.jit, profile.timeline.origin());
        let matches = pattern.map(method_matcher);
        let is_chosen = |name: &str| matches.as_ref().is_none_or(|matches| matches(name));
        let chosen = jit.compilations.iter().filter(|compilation| is_chosen(&compilation.method));
        let succession = Succession::of(jit);
        let since_origin = |compilation| succession.start(compilation).saturating_sub(origin);
        let mut compilations: Vec<_> = chosen
            .map(|compilation| {
                CompilationEntry::of(compilation, since_origin(compilation), pattern.is_some())
            })
            .collect();
        compilations.sort_by_key(|entry| (entry.start_ns, entry.id));
        let mut deopts = deopts(jit, &succession, origin);
        deopts.retain(|deopt| is_chosen(deopt.method.as_deref().unwrap_or_default()));
        let mut tiers = Tiers::of(profile, view);
        tiers.iter_mut().for_each(|tiers| tiers.methods.retain(|name, _| is_chosen(name)));
        let count = |kind| deopts.iter().filter(|deopt| deopt.kind == kind).count();
        Self {
            file,
            source: jit.source,
            notes: notes(jit),
            by_tier: [1, 2, 3, 4].map(|tier| TierTotals::of(tier, &compilations)),
            failed: compilations.iter().filter(|entry| entry.code_size.is_none()).count(),
            invalidations: count(DeoptKind::Invalidation),
            deoptimisations: count(DeoptKind::Deoptimisation),
            queues: Compiler::ALL.map(|compiler| Queue::of(jit, compiler, origin)),
            code_cache: CodeCache { min_free: jit.min_free, capacity: jit.capacity },
            rankings: rank(&compilations, &deopts, tiers.as_ref(), jit),
            compilations,
            deopts,
            tiers,
        }
    }

    /// Whether the run has neither JIT events nor CPU samples.
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.tiers.is_none()
    }

    /// The number of on-stack replacements that produced code.
    pub fn osr_count(&self) -> u64 {
        self.by_tier.iter().map(|tier| tier.osr).sum()
    }

    /// The CPU time by where it was spent, or `None` if the run has no CPU samples.
    pub fn cpu(&self) -> Option<Parts> {
        self.tiers.as_ref().map(|tiers| tiers.total)
    }

    pub fn total_cpu_ns(&self) -> u64 {
        self.cpu().into_iter().flatten().fold(0, u64::saturating_add)
    }

    /// The CPU time by where it was spent, for each slot of the timeline.
    pub fn cpu_by_slot(&self) -> &[Parts] {
        self.tiers.as_ref().map_or(&[], |tiers| &tiers.by_slot)
    }

    /// The methods that rank highest by `criterion`.
    pub fn top(&self, criterion: Criterion) -> Vec<&Ranked> {
        ranked_across(std::slice::from_ref(self), criterion)
            .into_iter()
            .filter_map(|(_, in_runs)| in_runs[0])
            .collect()
    }

    /// The history of each method that was compiled, deoptimised or sampled.
    pub fn histories(&self) -> BTreeMap<&Text, History<'_>> {
        let mut methods = BTreeMap::<_, History>::new();
        for entry in &self.compilations {
            methods.entry(entry.method).or_default().steps.push((entry.start_ns, Step::Compilation(entry)));
        }
        let mut step_indices = HashMap::default();
        for (method, entry) in self.deopts.iter().filter_map(|entry| Some((entry.method.as_ref()?, entry))) {
            let steps = &mut methods.entry(method).or_default().steps;
            let index = *step_indices
                .entry((method, entry.id, entry.kind as u8, &entry.reason))
                .or_insert(steps.len());
            match steps.get_mut(index) {
                Some((_, Step::Deopt { count, last_ns, .. })) => {
                    (*count, *last_ns) = (*count + 1, entry.time_ns)
                }
                _ => steps
                    .push((entry.time_ns, Step::Deopt { first: entry, count: 1, last_ns: entry.time_ns })),
            }
        }
        for (method, usage) in self.tiers.iter().flat_map(|tiers| &tiers.methods) {
            methods.entry(method).or_default().below_highest_ns = usage.below_highest;
        }
        methods
            .values_mut()
            .for_each(|history| history.steps.sort_by_key(|&(time, step)| (time, step.compile_id())));
        methods
    }
}

/// The methods that rank highest by `criterion` in any of the runs, each with its entry in every run.
pub fn ranked_across<'a>(
    runs: &'a [Findings],
    criterion: Criterion,
) -> Vec<(&'a Text, Vec<Option<&'a Ranked>>)> {
    let rankings = || runs.iter().map(|run| &run.rankings[criterion as usize]);
    let in_runs = |method| rankings().map(move |ranking| ranking.get::<Text>(method));
    let mut methods: Vec<_> = rankings().flat_map(Ranking::keys).collect();
    methods.sort_by_cached_key(|&method| {
        (Reverse(in_runs(method).flatten().map(|ranked| ranked.amount).max()), method)
    });
    methods.dedup();
    methods.into_iter().take(TOP).map(|method| (method, in_runs(method).collect())).collect()
}
