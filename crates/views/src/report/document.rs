//! Assembles the data of a report: of one profile, of a comparison, of JIT runs, or of a heap dump.

use std::io::{self, Write};

use jvmprof_analysis::application::Application;
use jvmprof_analysis::call_tree::{CallTree, Cell, CellKey};
use jvmprof_analysis::diff::Diff;
use jvmprof_analysis::heap::HeapSummary;
use jvmprof_analysis::latency::{Latency, OperationLatency};
use jvmprof_analysis::summary::Summary;
use jvmprof_analysis::{Account, Profile, View};
use jvmprof_model::Metric;
use jvmprof_options::ViewOptions;
use serde_json::{Value, json};

use super::page::{self, Columns};
use super::{calls, code, heap, jit, latency, sources};
use crate::names::describe_application;
use crate::summary::{
    APPROXIMATE_LINES, describe_blocked, description, has_stuck_thread, holder, pauses, quality,
    safepoint_sentence, title,
};

/// A cell as the page reads it: the key, the slot and two amounts. Those are the weight and the samples or, in a
/// comparison, the base's weight and the new weight.
type PageCell = (CellKey, u64, [u64; 2]);

#[derive(Clone, Copy, PartialEq)]
enum InitialView {
    FlameGraph,
    Tree,
    Jit,
    Latency,
    Code,
}

struct Report<'a> {
    profile: &'a Profile,
    view: View<'a>,
    calls: CallTree<'a>,
    columns: Columns,
    jit: Vec<jit::Run>,
    heap: Value,
    operations: Vec<Value>,
}

impl<'a> Report<'a> {
    fn new(profile: &'a Profile, mut view: View<'a>) -> Self {
        view.options.dotted = true;
        Self {
            profile,
            calls: CallTree::new(profile, view.clone()),
            view,
            columns: Columns::default(),
            jit: Vec::new(),
            heap: Value::Null,
            operations: Vec::new(),
        }
    }

    fn store(&mut self, mut cells: Vec<PageCell>) -> Value {
        cells.sort_unstable();
        let steps =
            cells.iter().scan(0, |last, cell| Some(cell.0.node - std::mem::replace(last, cell.0.node)));
        let nodes = self.columns.add(steps.collect::<Vec<_>>());
        let mut column = |field: fn(&PageCell) -> u64| self.columns.add(cells.iter().map(field));
        json!({
            "nodeSteps": nodes,
            "threads": column(|cell| cell.0.thread),
            "parts": column(|cell| cell.0.part),
            "labels": column(|cell| cell.0.labels),
            "slots": column(|cell| cell.1),
            "amounts": [column(|cell| cell.2[0]), column(|cell| cell.2[1])],
        })
    }

    fn store_account(&mut self, account: &Account, is_timed: bool) -> Value {
        let cells = self.calls.add_account(account, is_timed).into_iter();
        self.store(
            cells.map(|Cell { key, slot, amount }| (key, slot, [amount.weight, amount.samples])).collect(),
        )
    }

    fn store_operation(&mut self, operation: &OperationLatency) {
        let (bars, mut cells) = (latency::Bars::of(operation), Vec::new());
        for stack in &operation.distribution.stacks {
            let key = self.calls.add_cause(&format!("[{}]", crate::latency::title(stack.kind)), stack);
            cells.extend(key.map(|key| (key, bars.index(stack.bar) as u64, [stack.nanos, stack.samples])));
        }
        let cells = self.store(cells);
        self.operations.push(latency::encode(operation, &bars, cells));
    }

    /// The tab of the holders of locks, which are a part of the lock event in the summary.
    fn store_holders(&mut self, account: &Account, is_timed: bool) -> Value {
        let (Metric { name, kind, unit, .. }, counts) = (&account.metric, account.accounting());
        let quality = format!(
            "{} samples, {} dropped. A stack weighs the time that other threads waited for its lock",
            counts.recorded, counts.dropped
        );
        json!({
            "event": name, "title": kind.title(), "kind": kind.name(), "unit": unit,
            "cells": self.store_account(account, is_timed), "quality": quality, "isDoubtful": account.has_many_drops(),
        })
    }

    fn timeline(&self) -> Value {
        let timeline = &self.profile.timeline;
        json!({ "slotMillis": timeline.slot_length().as_millis() as u64, "pauses": timeline.pauses_by_slot() })
    }

    fn write(mut self, mut data: Value, opening: InitialView, out: &mut impl Write) -> io::Result<()> {
        let view_options = &self.view.options;
        let code = self.view.code.filter(|_| opening == InitialView::Code);
        data["opensCode"] = json!(code.and_then(code::opening_method));
        data["title"] = json!(view_options.title);
        data["leastShare"] = json!(view_options.min_width);
        let opening = json!({
            "tree": opening == InitialView::Tree,
            "jit": opening == InitialView::Jit || data["tabs"] == json!([]) && !self.jit.is_empty(),
            "latency": opening == InitialView::Latency || data["tabs"] == json!([]) && !self.operations.is_empty(),
            "reverse": view_options.reverse,
            "upwards": view_options.reverse && view_options.inverted,
            "search": view_options.highlight.as_deref().unwrap_or_default(),
            "regex": view_options.highlight.is_some(),
        });
        data["opening"] = opening;
        let excerpts = self.view.sources.map(|sources| sources::excerpts(self.calls.lines(), sources));
        let (application, origin) = (Application::of(self.profile, view_options), &self.profile.origin);
        data["application"] = json!(describe_application(&application));
        data["flaws"] = json!(origin.flaws.iter().chain(&origin.limitations).collect::<Vec<_>>());
        data["approximateLines"] = json!(origin.has_approximate_lines.then_some(APPROXIMATE_LINES));
        data["calls"] = calls::encode(&self.calls, &application, view_options, &mut self.columns);
        page::write(
            &data,
            &self.columns,
            &(
                excerpts.unwrap_or_default(),
                self.jit,
                self.heap,
                self.operations,
                self.view.code.map(code::encode),
            ),
            out,
        )
    }
}

fn own_compilations(profile: &Profile, view: &View) -> Vec<jit::Run> {
    profile.has_compilations().then(|| jit::Run::of(profile, view.clone(), "")).into_iter().collect()
}

pub(crate) fn write(profile: &Profile, view: View, as_tree: bool, out: &mut impl Write) -> io::Result<()> {
    write_opening_on(if as_tree { InitialView::Tree } else { InitialView::FlameGraph }, profile, view, out)
}

/// Writes a report that opens on the hottest method of the view's annotated code.
pub fn write_code_report(profile: &Profile, view: View, out: &mut impl Write) -> io::Result<()> {
    write_opening_on(InitialView::Code, profile, view, out)
}

fn write_opening_on(
    opening: InitialView,
    profile: &Profile,
    view: View,
    out: &mut impl Write,
) -> io::Result<()> {
    let (jit, latency) = (own_compilations(profile, &view), Latency::of(profile, &view.options, None));
    write_with(profile, view, jit, &latency, opening, out)
}

/// Writes a report that opens on its Latency tab.
pub fn write_latency_report(
    profile: &Profile,
    latency: &Latency,
    view: View,
    out: &mut impl Write,
) -> io::Result<()> {
    let jit = own_compilations(profile, &view);
    write_with(profile, view, jit, latency, InitialView::Latency, out)
}

/// Writes a report that opens on its JIT tab. The report of a single run also has that run's samples.
pub fn write_jit_report(runs: &[(&str, &Profile)], view: View, out: &mut impl Write) -> io::Result<()> {
    let jit = runs.iter().map(|(file, profile)| jit::Run::of(profile, view.clone(), file)).collect();
    if let [(_, profile)] = runs {
        let latency = Latency::of(profile, &view.options, None);
        return write_with(profile, view, jit, &latency, InitialView::Jit, out);
    }
    let description = runs.iter().map(|&(file, _)| file).collect::<Vec<_>>().join(" and ");
    let mut profile = Profile::empty();
    profile.origin.flaws = runs.iter().flat_map(|(_, run)| run.origin.flaws.clone()).collect();
    Report { jit, ..Report::new(&profile, view) }.write(
        json!({ "description": description, "tabs": [] }),
        InitialView::Jit,
        out,
    )
}

fn write_with(
    profile: &Profile,
    view: View,
    jit: Vec<jit::Run>,
    latency: &Latency,
    opening: InitialView,
    out: &mut impl Write,
) -> io::Result<()> {
    let (summary, is_timed) = (Summary::of(profile, view.clone()), profile.is_fully_timed());
    let accounts = view.accounts(profile);
    let mut report = Report { jit, ..Report::new(profile, view) };
    let mut tabs = Vec::new();
    for (account, event) in accounts.into_iter().zip(&summary.events) {
        let cells = report.store_account(account, is_timed);
        tabs.push(json!({
            "event": event.event, "title": title(event), "kind": event.kind.name(), "unit": event.unit,
            "cells": cells, "quality": quality(event), "isDoubtful": account.has_many_drops(),
            "holder": event.holders.first().map(holder),
        }));
    }
    let holders =
        profile.lock_holders().filter(|_| summary.events.iter().any(|event| !event.holders.is_empty()));
    tabs.extend(holders.map(|holders| report.store_holders(holders, is_timed)));
    latency
        .operations
        .iter()
        .take(latency::MAX_OPERATIONS)
        .for_each(|operation| report.store_operation(operation));
    let pauses = [pauses(&summary), safepoint_sentence(&summary)].into_iter().flatten();
    let data = json!({
        "description": description(&summary),
        "startMillis": summary.start_unix_ns.map(|nanos| nanos / 1_000_000),
        "pauses": pauses.reduce(|a, b| format!("{a}. {b}")),
        "timeline": is_timed.then(|| report.timeline()),
        "blocked": has_stuck_thread(&summary.blocked).then(|| describe_blocked(&summary.blocked, None)),
        "tabs": tabs,
    });
    report.write(data, opening, out)
}

/// Writes the report of a comparison. `names` are the names of the base and of the new profile.
pub fn write_comparison(
    profile: &Profile,
    accounts: [&Account; 2],
    names: [&str; 2],
    mut view: View,
    diff: &Diff,
    out: &mut impl Write,
) -> io::Result<()> {
    view.options.normalize = true;
    let (mut report, mut cells) = (Report::new(profile, view), Vec::new());
    for (side, account) in accounts.into_iter().enumerate() {
        let on_its_side = |Cell { key, slot, amount }| {
            (key, slot, [0, 1].map(|which| if which == side { amount.weight } else { 0 }))
        };
        cells.extend(report.calls.add_account(account, false).into_iter().map(on_its_side));
    }
    let [base, new] = accounts.map(Account::accounting);
    let quality = format!(
        "Base: {} samples, {} dropped. New: {} samples, {} dropped",
        base.recorded, base.dropped, new.recorded, new.dropped
    );
    let tab = json!({
        "event": diff.event, "title": "Change", "kind": accounts[0].metric.kind.name(), "unit": diff.unit, "cells": report.store(cells),
        "quality": quality, "isDoubtful": accounts.into_iter().any(Account::has_many_drops),
    });
    let by_application: Vec<_> = diff.by_application.iter().map(|row| (&row.method, row.charged)).collect();
    let data = json!({
        "description": format!("Event: {}. Base: {}. New: {}", diff.event, names[0], names[1]),
        "tabs": [tab],
        "diff": { "total": diff.total, "methods": diff.methods, "byApplication": by_application, "noise": diff.noise },
    });
    report.write(data, InitialView::FlameGraph, out)
}

/// Writes a report whose one tab has the dominator tree of the dump with this `name`.
pub fn write_heap_report(summary: &HeapSummary, name: &str, out: &mut impl Write) -> io::Result<()> {
    let profile = crate::heap::profile::of(summary, heap::FLAME_GRAPH_BYTES);
    let mut report =
        Report { heap: heap::encode(summary), ..Report::new(&profile, View::from(&ViewOptions::default())) };
    let Metric { name: event, kind, unit, .. } = &profile.accounts()[0].metric;
    let cells = report.store_account(&profile.accounts()[0], false);
    let graph = match (summary.selection, summary.base) {
        (Some(_), _) => "the paths to the matching classes",
        (_, Some(_)) => "the growth of the dominator tree",
        _ => "the dominator tree",
    };
    let data = json!({
        "description": format!("{name}. The graph is {graph}, merged by class and field"),
        "tabs": [{ "event": event, "title": "Heap", "kind": kind.name(), "unit": unit, "cells": cells, "quality": "", "isDoubtful": false }],
    });
    report.write(data, InitialView::FlameGraph, out)
}
