//! The ranking of methods for `top`, which is recomputed as samples arrive.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jvmprof_model::{Accounting, MethodKind, Metric, SampleKind};
use jvmprof_options::ViewOptions;

use crate::named_stacks::NamedStacks;
use crate::profile::{Account, Profile};
use crate::roles;
use crate::view::View;

/// Calls `each` with the names of each stack, leaf first, and its weight. Idle threads are left out. A wall-clock stack
/// starts at its innermost Java frame, because every wait ends in the same few native frames.
fn busy_stacks(profile: &Profile, account: &Account, view: View, mut each: impl FnMut(&[&str], u64)) {
    let (mut named, is_wall) = (NamedStacks::new(profile, view), account.metric.kind == SampleKind::Wall);
    for (trace, amount) in
        account.traces().filter(|&(trace, _)| !roles::is_idle_wait(profile, account, trace))
    {
        let Some(stack) = named.name_stack(trace) else { continue };
        let is_java = |name| named.frame(name).is_some_and(|(method, _)| method.kind == MethodKind::Java);
        let skipped = if is_wall { named.names(stack).position(is_java).unwrap_or(0) } else { 0 };
        each(
            &named.names(stack).skip(skipped).map(|name| named.text(name)).collect::<Vec<_>>(),
            amount.weight,
        );
    }
}

/// The samples of one metric that arrived between two refreshes.
pub struct Samples {
    pub metric: Metric,
    pub accounting: Accounting,
    /// The frame names of each stack, leaf first, with the stack's weight.
    pub stacks: Vec<(Vec<Rc<str>>, u64)>,
}

/// The busy stacks of each account of a profile.
pub fn samples_of(profile: &Profile) -> Vec<Samples> {
    let (view_options, mut names) =
        (ViewOptions { dotted: true, normalize: true, ..ViewOptions::default() }, HashSet::<Rc<str>>::new());
    let mut intern = |&name: &&str| {
        names.get(name).cloned().unwrap_or_else(|| {
            let name: Rc<str> = name.into();
            names.insert(name.clone());
            name
        })
    };
    let mut all = Vec::new();
    for account in profile.accounts() {
        let mut stacks = Vec::new();
        busy_stacks(profile, account, (&view_options).into(), |stack, weight| {
            stacks.push((stack.iter().map(&mut intern).collect(), weight))
        });
        all.push(Samples { metric: account.metric.clone(), accounting: account.accounting(), stacks });
    }
    all
}

pub struct Row {
    pub name: Rc<str>,
    /// The method's self weight or, in a ranking of callers, the weight of the calls from this method.
    pub self_weight: u64,
    pub total: u64,
}

#[derive(Default)]
pub struct Ranking {
    /// The metric, or `None` if the run does not sample this kind.
    pub metric: Option<Metric>,
    pub accounting: Accounting,
    pub total_weight: u64,
    pub rows: Vec<Row>,
}

impl Ranking {
    /// Ranks the methods in the samples of `kind`. With a `callee`, only the direct callers of that method are ranked.
    pub fn of<'a>(
        ticks: impl Iterator<Item = &'a Samples>,
        kind: SampleKind,
        callee: Option<&str>,
        by_total: bool,
    ) -> Self {
        let (mut ranking, mut amounts) = (Self::default(), HashMap::<&Rc<str>, [u64; 2]>::new());
        let mut seen = HashSet::new();
        for samples in ticks.filter(|samples| samples.metric.kind == kind) {
            ranking.metric = Some(samples.metric.clone());
            ranking.accounting += samples.accounting;
            for (stack, weight) in &samples.stacks {
                let add = |sum: &mut u64| *sum = sum.saturating_add(*weight);
                add(&mut ranking.total_weight);
                let self_weight = match callee {
                    Some(callee) => {
                        stack.iter().skip_while(|name| ***name != *callee).find(|name| ***name != *callee)
                    }
                    None => stack.first(),
                };
                self_weight.into_iter().for_each(|name| add(&mut amounts.entry(name).or_default()[0]));
                seen.clear();
                stack
                    .iter()
                    .filter(|&name| seen.insert(name))
                    .for_each(|name| add(&mut amounts.entry(name).or_default()[1]));
            }
        }
        let rows = amounts.into_iter().map(|(name, [self_weight, total])| Row {
            name: name.clone(),
            self_weight,
            total,
        });
        ranking.rows = rows.filter(|row| callee.is_none() || row.self_weight > 0).collect();
        let amount =
            |row: &Row| if by_total { (row.total, row.self_weight) } else { (row.self_weight, row.total) };
        ranking.rows.sort_by_key(|row| (Reverse(amount(row)), row.name.clone()));
        ranking
    }
}
