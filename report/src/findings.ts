// The findings under the header. They describe the selected samples, in the words of `jvmprof summary`.

import { Tally } from "./attribution";
import { describeAttribution } from "./attribution-text";
import { formatSeconds } from "./axis";
import type { Estimate } from "./data";
import { byId, type Child, setChildren, linkButton, make, swatch } from "./dom";
import { formatPercent } from "./format";
import { CALL_TREE_KEYS, isBeyondNoise, type Model, type Update } from "./model";

const LEAF_CAPTIONS: Record<string, string> = {
  alloc: "Most allocated class",
  live: "Largest class",
  lock: "Lock with the longest waits",
};

function formatEstimate(model: Model, { change, margin }: Estimate): string {
  return `${model.formatChange(change)} ± ${model.formatAmount(margin)}`;
}

function applicationFinding(model: Model, update: Update): Child {
  const { diff } = model.report;
  const row = model.applicationRows.find((row) => !model.isOutside(row));
  if (!row) return null;
  const { name, method, remark } = describeAttribution(model, row);
  const { total, busy } = model.selection;
  const share = formatPercent(row.amount[0], busy) + (busy < total[0] ? " of the time not idle" : "");
  return make(
    "strong",
    { id: "costliest", title: "The method's cost includes its calls into the JDK and into libraries" },
    diff ? "Largest change in the application: " : "Costliest application method: ",
    linkButton("top", method, () => update({ method: name }), model.report.methods[row.method]),
    `, ${diff ? formatEstimate(model, model.changeOf(row)) : share}${remark}`,
  );
}

/** The method with the most self time or, for allocations and locks, the class with the most weight. */
function hottestFinding(model: Model, update: Update): Child {
  const [{ nodes, methods, methodOf }, { leaves, busy }] = [model.report, model.selection];
  const [hidden, selfWeights, names] = [new Set(model.state.hidden), new Map<number, number>(), new Tally()];
  const topNames = leaves.map(({ node }) => {
    while (node && hidden.has(nodes.name[node])) node = nodes.parent[node];
    return nodes.name[node];
  });
  topNames.forEach((name, leaf) => {
    if (name >= 0) selfWeights.set(methodOf[name], (selfWeights.get(methodOf[name]) ?? 0) + leaves[leaf].amount[0]);
  });
  if (selfWeights.size === 0) return null;
  const [method, weight] = [...selfWeights].reduce((a, b) =>
    b[1] > a[1] || (b[1] === a[1] && methods[b[0]] < methods[a[0]]) ? b : a,
  );
  topNames.forEach((name, leaf) => methodOf[name] === method && names.add(name, leaves[leaf].amount[0]));
  const label = model.shortNames.of(methods[method]).replace(/_\[k\]$/, " (kernel)");
  return make(
    "span",
    { id: "hottest" },
    `${LEAF_CAPTIONS[model.tab.kind] ?? "Hottest method"}: `,
    linkButton("top-self", label, () => update({ method: names.heaviest() }), methods[method]),
    `, ${formatPercent(weight, busy)}`,
  );
}

/** The event's total and its split. */
function totals(model: Model): string {
  const [{ parts, partTitles }, { total, byPart }] = [model.report.calls, model.selection];
  const shares = partTitles.flatMap(([key, title]) => {
    const weight = byPart[parts.indexOf(key)];
    return weight === undefined ? [] : [`${title} ${formatPercent(weight, total[0])}`];
  });
  return `${model.tab.title} ${model.formatAmount(total[0])}${shares.length > 0 ? ": " : ""}${shares.join(", ")}`;
}

function diffTotals(model: Model): string {
  const [{ total }, changed] = [model.selection, model.changedMethods.length];
  const estimate = model.estimate(total);
  const change = formatEstimate(model, estimate) + (isBeyondNoise(estimate) ? "" : ", within noise");
  const count = changed === 1 ? "1 method has" : `${changed} methods have`;
  return `Total ${model.formatPair(total)} (${change}); ${count} changed beyond noise`;
}

/** Says which filters are on and how much they select, or returns `null` if none is. */
function selectionNote(model: Model): Child {
  const [{ range, threads, labels, hideIdle }, { timeline, diff }] = [model.state, model.report];
  const count = (items: number[], noun: string): string | false =>
    items.length > 0 && `${items.length} ${noun}${items.length === 1 ? "" : "s"}`;
  const filters = [
    timeline && range.length === 2 && range.map(formatSeconds).join(" to "),
    count(threads, "thread"),
    count(labels, "label"),
    hideIdle && model.hasIdleWaits && "without idle waits",
  ].filter(Boolean);
  if (filters.length === 0) return null;
  let whole = 0;
  for (const weight of model.report.columns[model.tab.cells.amounts[0]]) whole += weight;
  const [selected] = model.selection.total;
  const amounts = `: ${model.formatAmount(selected)} of ${model.formatAmount(whole)} (${formatPercent(selected, whole)})`;
  return make("span", { id: "selection" }, `Selection (${filters.join(", ")})${diff ? "" : amounts}`);
}

export function renderFindings(model: Model, update: Update): void {
  const { tab, report } = model;
  const findings = model.memoize("findings", CALL_TREE_KEYS, () => {
    const application = applicationFinding(model, update);
    // Every wait ends in the same few native functions, so the wall clock's top frame is only a last resort.
    const showsHottest = !report.diff && !(application && tab.kind === "wall");
    const selection = selectionNote(model);
    const total = make(
      application ? "span" : "strong",
      { id: "totals" },
      report.diff ? diffTotals(model) : totals(model),
    );
    const holder = tab.holder && make("span", { id: "holder" }, `Holders were mostly in ${tab.holder}`);
    const pauses = report.pauses && make("span", { id: "pauses" }, swatch("var(--warning)"), report.pauses);
    const quality = make("span", { id: "quality", className: tab.isDoubtful ? "warning" : "" }, tab.quality);
    return [
      make("div", {}, application, showsHottest && hottestFinding(model, update), holder),
      make("div", {}, selection, total, make("span", { id: "application", className: "faint" }, report.application)),
      make("div", { className: "faint" }, selection && make("span", {}, "In the whole recording:"), quality, pauses),
    ];
  });
  if (!findings[0].isConnected) setChildren(byId("findings"), findings);
}
