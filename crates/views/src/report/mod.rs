//! The HTML report. `report/src/data.ts` describes what the page expects.

mod calls;
mod jit;
mod page;
mod sources;

use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Value, json};

use super::summary::roles;
use super::{Diff, Summary, View};
use calls::Calls;
use jvmprof_analysis::{Account, Amount, Profile};
use page::Columns;

/// A trace as the page knows it: its node, its thread, whether it is idle, and its labels.
type Stack = [u64; 4];

/// What a stack comes to in a slot of time. The amounts are weight and samples, or else the base's and the new weight.
type Cell = (Stack, u64, [u64; 2]);

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    FlameGraph,
    Tree,
    Jit,
}

struct Report<'a> {
    profile: &'a Profile,
    view: View<'a>,
    calls: Calls<'a>,
    columns: Columns,
    jit: Vec<jit::Run>,
}

/// Runs that kept no times may have added to the profile too.
fn has_times(profile: &Profile) -> bool {
    let samples = |amounts: &mut dyn Iterator<Item = Amount>| {
        amounts.map(|amount| u128::from(amount.samples)).sum::<u128>()
    };
    let is_covered = |account: &Account| {
        samples(&mut account.cells.values().copied())
            == samples(&mut account.traces().map(|(_, amount)| amount))
    };
    !profile.timeline.slots().is_empty() && profile.accounts().iter().all(is_covered)
}

fn is_doubtful(account: &Account) -> bool {
    account.accounting().dropped > account.accounting().recorded / 100
}

impl<'a> Report<'a> {
    fn new(profile: &'a Profile, mut view: View<'a>) -> Self {
        view.shape.dotted = true;
        Self {
            profile,
            calls: Calls::new(profile, view.clone()),
            view,
            columns: Columns::default(),
            jit: Vec::new(),
        }
    }

    /// Each trace's stack and amount, by slot if it `is_timed`. Those that the filters refuse are left out.
    fn cells(&mut self, account: &Account, is_timed: bool) -> Vec<(Stack, u64, Amount)> {
        let stack = |(trace, _)| {
            let [node, thread, labels] = self.calls.add(trace)?;
            Some([node, thread, roles::is_idle_wait(self.profile, account, trace).into(), labels])
        };
        let stacks: Vec<_> = account.traces().map(stack).collect();
        if !is_timed {
            return stacks
                .into_iter()
                .zip(account.traces())
                .filter_map(|(stack, (_, amount))| Some((stack?, 0, amount)))
                .collect();
        }
        let first = self.profile.timeline.slots().start;
        let cell = |(&(slot, trace), &amount): (&(i32, u32), _)| {
            Some((stacks[trace as usize]?, (i64::from(slot) - first) as u64, amount))
        };
        account.cells.iter().filter_map(cell).collect()
    }

    fn store(&mut self, mut cells: Vec<Cell>) -> Value {
        cells.sort_unstable();
        let steps = cells.iter().scan(0, |last, cell| Some(cell.0[0] - std::mem::replace(last, cell.0[0])));
        let nodes = self.columns.add(steps.collect::<Vec<_>>());
        let mut column = |field: fn(&Cell) -> u64| self.columns.add(cells.iter().map(field));
        json!({
            "nodeSteps": nodes,
            "threads": column(|cell| cell.0[1]),
            "idle": column(|cell| cell.0[2]),
            "labels": column(|cell| cell.0[3]),
            "slots": column(|cell| cell.1),
            "amounts": [column(|cell| cell.2[0]), column(|cell| cell.2[1])],
        })
    }

    fn timeline(&self) -> Value {
        let timeline = &self.profile.timeline;
        let pauses: HashMap<_, _> =
            timeline.pauses.iter().map(|(&(slot, _), amount)| (i64::from(slot), amount.weight)).collect();
        let pauses: Vec<_> = timeline.slots().map(|slot| pauses.get(&slot).copied().unwrap_or(0)).collect();
        json!({ "slotMillis": timeline.slot_length().as_millis() as u64, "pauses": pauses })
    }

    fn write(mut self, mut data: Value, opening: Opening, out: &mut impl Write) -> io::Result<()> {
        let shape = &self.view.shape;
        data["title"] = json!(shape.title);
        data["leastShare"] = json!(shape.least_share);
        let opening = json!({
            "tree": opening == Opening::Tree,
            "jit": opening == Opening::Jit || data["tabs"] == json!([]) && !self.jit.is_empty(),
            "reverse": shape.reverse,
            "upwards": shape.reverse && shape.inverted,
            "search": self.view.highlight.unwrap_or_default(),
        });
        data["opening"] = opening;
        let excerpts = self.view.sources.map(|sources| sources::excerpts(self.calls.lines(), sources));
        data["calls"] = self.calls.store(&mut self.columns);
        page::write(&data, &self.columns, &(excerpts.unwrap_or_default(), self.jit), out)
    }
}

pub(super) fn write(profile: &Profile, view: View, as_tree: bool, out: &mut impl Write) -> io::Result<()> {
    let jit = (!profile.jit.compilations.is_empty()).then(|| jit::Run::of(profile, view.clone(), ""));
    write_with(
        profile,
        view,
        jit.into_iter().collect(),
        if as_tree { Opening::Tree } else { Opening::FlameGraph },
        out,
    )
}

/// A report that opens on its JIT tab. That of one run has its samples too.
pub fn write_jit_report(runs: &[(&str, &Profile)], view: View, out: &mut impl Write) -> io::Result<()> {
    let jit = runs.iter().map(|(file, profile)| jit::Run::of(profile, view.clone(), file)).collect();
    if let [(_, profile)] = runs {
        return write_with(profile, view, jit, Opening::Jit, out);
    }
    let description = runs.iter().map(|&(file, _)| file).collect::<Vec<_>>().join(" and ");
    Report { jit, ..Report::new(&Profile::empty(), view) }.write(
        json!({ "description": description, "tabs": [] }),
        Opening::Jit,
        out,
    )
}

fn write_with(
    profile: &Profile,
    view: View,
    jit: Vec<jit::Run>,
    opening: Opening,
    out: &mut impl Write,
) -> io::Result<()> {
    let (summary, is_timed) = (Summary::of(profile, view.clone()), has_times(profile));
    let mut report = Report { jit, ..Report::new(profile, view) };
    let mut tabs = Vec::new();
    for (account, event) in profile.accounts().iter().zip(&summary.events) {
        let cells = report.cells(account, is_timed).into_iter();
        let cells = report.store(
            cells.map(|(stack, slot, amount)| (stack, slot, [amount.weight, amount.samples])).collect(),
        );
        let (headline, trust) = (event.headline(), event.trust());
        let hottest = event.by_self.first().map(|hot| json!({ "method": hot.method, "amount": hot.own }));
        let site = event
            .sites
            .first()
            .map(|site| json!({ "method": site.method, "of": site.class, "amount": site.amount }));
        tabs.push(json!({
            "event": event.event, "title": event.title(), "unit": event.unit, "cells": cells,
            "headline": headline, "top": hottest.or(site), "total": event.total, "trust": trust, "isDoubtful": is_doubtful(account),
        }));
    }
    let data = json!({
        "description": summary.description(),
        "startMillis": summary.start_unix_ns.map(|nanos| nanos / 1_000_000),
        "pauses": summary.pauses(),
        "timeline": is_timed.then(|| report.timeline()),
        "tabs": tabs,
    });
    report.write(data, opening, out)
}

/// `names` are those of the base and of the new profile.
pub fn write_comparison(
    profile: &Profile,
    accounts: [&Account; 2],
    names: [&str; 2],
    mut view: View,
    diff: &Diff,
    out: &mut impl Write,
) -> io::Result<()> {
    view.shape.normalize = true;
    let (mut report, mut cells) = (Report::new(profile, view), Vec::new());
    for (side, account) in accounts.into_iter().enumerate() {
        let on_its_side = |(stack, slot, amount): (_, _, Amount)| {
            (stack, slot, [0, 1].map(|which| if which == side { amount.weight } else { 0 }))
        };
        cells.extend(report.cells(account, false).into_iter().map(on_its_side));
    }
    let [base, new] = accounts.map(Account::accounting);
    let trust = format!(
        "{} and {} samples, {} and {} dropped",
        base.recorded, new.recorded, base.dropped, new.dropped
    );
    let tab = json!({
        "event": diff.event, "title": "Change", "unit": diff.unit, "cells": report.store(cells),
        "headline": "", "total": diff.total.base, "trust": trust, "isDoubtful": accounts.into_iter().any(is_doubtful),
    });
    let data = json!({
        "description": format!("{} of {}, compared with {}", diff.event, names[1], names[0]),
        "tabs": [tab],
        "diff": { "total": diff.total, "methods": diff.methods, "noise": diff.noise },
    });
    report.write(data, Opening::FlameGraph, out)
}
