//! The ranking of methods for `top`, which is recomputed as samples arrive.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jvmprof_model::{Accounting, Frame, MethodKind, Metric, SampleKind};
use jvmprof_options::ViewOptions;

use crate::application::Application;
use crate::named_stacks::NamedStacks;
use crate::profile::Profile;
use crate::roles;
use crate::tally::Tally;

struct Stack {
    /// Leaf first.
    names: Vec<Rc<str>>,
    weight: u64,
    /// The index of the nearest application frame, and its line.
    own_frame: Option<(usize, u16)>,
}

/// The samples of one metric that arrived between two refreshes.
pub struct Samples {
    metric: Metric,
    accounting: Accounting,
    stacks: Vec<Stack>,
}

/// The stacks of each account of a profile, without those of idle threads. A wall-clock stack starts at its innermost
/// Java frame, because every wait ends in the same few native frames. For the same reason, a native allocation or lock
/// starts at its site.
pub fn samples_of(profile: &Profile, application: &Application) -> Vec<Samples> {
    let view_options = ViewOptions { dotted: true, normalize: true, ..ViewOptions::default() };
    let (mut named, mut texts) = (NamedStacks::new(profile, (&view_options).into()), HashMap::new());
    let mut name_of = |frame: Frame| {
        let name = named.name_of(frame);
        Rc::clone(texts.entry(name).or_insert_with(|| named.text(name).into()))
    };
    let mut all = Vec::new();
    for account in profile.accounts() {
        let mut stacks = Vec::new();
        for (trace, amount) in
            account.traces().filter(|&(trace, _)| !roles::is_idle_wait(profile, account, trace))
        {
            let first_java =
                profile.frames(trace).position(|frame| profile.method(frame).kind == MethodKind::Java);
            let skipped = match account.metric.kind {
                SampleKind::Wall => first_java,
                SampleKind::NativeMemory | SampleKind::NativeLock => {
                    let site = roles::native_site(profile, trace);
                    profile.frames(trace).position(|frame| Some(frame) == site)
                }
                _ => None,
            };
            let skipped = skipped.unwrap_or(0);
            let frames = || profile.frames(trace).skip(skipped);
            let own_frame = frames().enumerate().find(|&(_, frame)| application.owns(profile.method(frame)));
            let own_frame = own_frame.map(|(index, frame)| (index, frame.line));
            stacks.push(Stack {
                names: frames().map(&mut name_of).collect(),
                weight: amount.weight,
                own_frame,
            });
        }
        all.push(Samples { metric: account.metric.clone(), accounting: account.accounting(), stacks });
    }
    all
}

/// Which frame of a stack is charged with its weight.
#[derive(Clone, Copy, PartialEq)]
pub enum Charged<'a> {
    Leaf,
    NearestApplicationFrame,
    CallerOf(&'a str),
}

pub struct Row {
    pub name: Rc<str>,
    /// The weight that the method is [charged](Charged) with.
    pub self_weight: u64,
    pub total: u64,
    /// For an application method, its hottest line.
    pub line: Option<u16>,
    /// For an application method, the leaf or else the direct callee that has over half of its weight.
    pub mostly_in: Option<Rc<str>>,
}

#[derive(Default)]
struct Amounts<'a> {
    charged: u64,
    total: u64,
    lines: Tally<u16>,
    leaves: Tally<&'a Rc<str>>,
    callees: Tally<&'a Rc<str>>,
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
    /// Ranks the methods in the samples of `kind`. Unless leaves are charged, only the charged methods have a row.
    pub fn of<'a>(
        ticks: impl Iterator<Item = &'a Samples>,
        kind: SampleKind,
        charged: Charged,
        by_total: bool,
    ) -> Self {
        let (mut ranking, mut amounts) = (Self::default(), HashMap::<&Rc<str>, Amounts>::new());
        let mut seen = HashSet::new();
        for samples in ticks.filter(|samples| samples.metric.kind == kind) {
            ranking.metric = Some(samples.metric.clone());
            ranking.accounting += samples.accounting;
            for Stack { names, weight, own_frame } in &samples.stacks {
                let add = |sum: &mut u64| *sum = sum.saturating_add(*weight);
                add(&mut ranking.total_weight);
                let own_frame = own_frame.filter(|_| charged == Charged::NearestApplicationFrame);
                let name = match charged {
                    Charged::Leaf => names.first(),
                    Charged::NearestApplicationFrame => own_frame.map(|(index, _)| &names[index]),
                    Charged::CallerOf(callee) => {
                        names.iter().skip_while(|name| ***name != *callee).find(|name| ***name != *callee)
                    }
                };
                name.into_iter().for_each(|name| add(&mut amounts.entry(name).or_default().charged));
                if let Some((index, line)) = own_frame {
                    let amounts = amounts.entry(&names[index]).or_default();
                    amounts.lines.add(line, *weight);
                    names[..index].first().inspect(|leaf| amounts.leaves.add(leaf, *weight));
                    names[..index].last().inspect(|callee| amounts.callees.add(callee, *weight));
                }
                seen.clear();
                let distinct = names.iter().filter(|&name| seen.insert(name));
                distinct.for_each(|name| add(&mut amounts.entry(name).or_default().total));
            }
        }
        let rows =
            amounts.into_iter().map(|(name, Amounts { charged, total, lines, leaves, callees })| Row {
                name: name.clone(),
                self_weight: charged,
                total,
                line: lines.heaviest().map(|(_, line)| line).filter(|&line| line != 0),
                mostly_in: leaves.majority(charged).or(callees.majority(charged)).cloned(),
            });
        ranking.rows = rows.filter(|row| charged == Charged::Leaf || row.self_weight > 0).collect();
        let amount =
            |row: &Row| if by_total { (row.total, row.self_weight) } else { (row.self_weight, row.total) };
        ranking.rows.sort_by_key(|row| (Reverse(amount(row)), row.name.clone()));
        ranking
    }
}
