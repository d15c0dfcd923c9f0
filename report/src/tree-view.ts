// The call tree view, which shows the flame graph's boxes as expandable rows.

import type { Box } from "./box";
import { COLOURS, kindOf } from "./colours";
import { byId, setChildren, linkButton, make, swatch } from "./dom";
import { keepingFocus, makeOneTabStop } from "./focus";
import { methodLink } from "./method-link";
import { GRAPH_KEYS, type Model, SEARCH_KEYS, type Update } from "./model";

/** The tree starts expanded along its heaviest path, down to the last call that has this share of the zoomed box. */
const MIN_EXPANDED_SHARE = 0.05;
/** A call shows this many callees at first, and as many more with each click on the row below them. */
const CHILDREN_PER_STEP = 300;
/** The tree expands by itself until it has about this many rows. */
const MAX_INITIAL_ROWS = 3000;
const INDENT = 9;

interface Expansion {
  /** For each expanded box, how many of its children are shown. */
  shown: Map<Box, number>;
  /** The boxes that match the search or lead to a match. They are shown however many siblings precede them. */
  towardsMatches: Set<Box>;
  /** Whether some matches were left unexpanded. */
  isPartial: boolean;
}

/** Expands the paths to the search's matches, heaviest first, or without any match the heaviest path. */
function initialExpansion({ zoomed, searchMatches }: Model): Expansion {
  const [shown, towardsMatches] = [new Map<Box, number>(), new Set<Box>()];
  const leadsToMatch = searchMatches && zoomed.findsBelow((name) => searchMatches[name]);
  const isSearching = leadsToMatch?.(zoomed);
  const pending = [zoomed];
  for (let rows = 0; rows < MAX_INITIAL_ROWS;) {
    const box = pending.pop();
    if (!box) break;
    shown.set(box, CHILDREN_PER_STEP);
    rows += Math.min(box.children.length, CHILDREN_PER_STEP);
    if (!isSearching) {
      pending.push(...box.children.slice(0, 1).filter((child) => child.width >= zoomed.width * MIN_EXPANDED_SHARE));
      continue;
    }
    const found = box.children.filter((child) => searchMatches?.[child.name] || leadsToMatch?.(child));
    found.slice(0, CHILDREN_PER_STEP).forEach((child) => towardsMatches.add(child));
    pending.push(
      ...found
        .slice(0, CHILDREN_PER_STEP)
        .filter((child) => !searchMatches?.[child.name])
        .reverse(),
    );
  }
  return { shown, towardsMatches, isPartial: !!isSearching && pending.length > 0 };
}

export function renderTree(model: Model, update: Update): void {
  const element = byId("tree");
  element.hidden = !model.state.tree;
  if (element.hidden) return;
  const keys = [...GRAPH_KEYS, ...SEARCH_KEYS, "zoom" as const];
  const { shown, towardsMatches, isPartial } = model.memoize("expansion", keys, () => initialExpansion(model));
  byId("status").textContent = isPartial
    ? "Only the heaviest matches are expanded. A narrower search reaches the others."
    : `${model.report.diff ? "Totals of the base and of the new run" : "Total and its share"} · ← and → collapse and expand · Enter selects the method`;
  const show = (box: Box, count: number): void => {
    if (count > 0) shown.set(box, count);
    else shown.delete(box);
    keepingFocus(() => renderTree(model, update));
  };
  const rows: HTMLElement[] = [];
  const addRow = (amounts: string[], depth: number, toggle: HTMLElement, label: HTMLElement): HTMLElement => {
    toggle.style.marginLeft = `${depth * INDENT}px`;
    toggle.classList.add("toggle");
    label.classList.add("call");
    const cells = amounts.map((text) => make("span", { className: "amount" }, text));
    rows.push(make("div", {}, make("span", { className: "amounts" }, cells), toggle, label));
    return rows[rows.length - 1];
  };
  const addCall = (box: Box, depth: number): void => {
    const isExpanded = shown.has(box);
    const toggle = linkButton("", isExpanded ? "▾" : "▸", () => {
      label.focus({ preventScroll: true });
      show(box, isExpanded ? 0 : CHILDREN_PER_STEP);
    });
    Object.assign(toggle, { tabIndex: -1, ariaExpanded: String(isExpanded), ariaLabel: model.nameOf(box.name) });
    toggle.disabled = box.children.length === 0;
    const label = methodLink(model, update, `call-${rows.length}`, box.name);
    label.prepend(swatch(COLOURS[kindOf(model, box)][0]));
    label.onkeydown = (event) => {
      if (event.altKey || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
      event.preventDefault();
      show(box, event.key === "ArrowLeft" ? 0 : (shown.get(box) ?? CHILDREN_PER_STEP));
    };
    const row = addRow(model.formatColumns(box.total), depth, toggle, label);
    row.ariaCurrent = String(depth > 0 && box.name === model.state.method);
    row.classList.toggle("match", !!model.searchMatches?.[box.name]);
  };
  const addOmitted = (box: Box, omitted: Box[], depth: number): void => {
    const sum = (side: number): number => omitted.reduce((sum, child) => sum + child.total[side], 0);
    const text = `${omitted.length} more; show ${omitted.length > CHILDREN_PER_STEP ? CHILDREN_PER_STEP : "them"}`;
    const label = linkButton(`call-${rows.length}`, text, () => show(box, (shown.get(box) ?? 0) + CHILDREN_PER_STEP));
    addRow(model.formatColumns([sum(0), sum(1)]), depth, make("span", {}, "⋯"), label);
  };
  const pending: [box: Box, depth: number, omitted?: Box[]][] = [[model.zoomed, 0]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [box, depth, omitted] = next;
    if (omitted) addOmitted(box, omitted, depth);
    else addCall(box, depth);
    const count = shown.get(box);
    if (omitted || !count) continue;
    const isShown = (child: Box, rank: number): boolean => rank < count || towardsMatches.has(child);
    const rest = box.children.filter((child, rank) => !isShown(child, rank));
    if (rest.length > 0) pending.push([box, depth + 1, rest]);
    for (const child of box.children.filter(isShown).reverse()) pending.push([child, depth + 1]);
  }
  const widest = Math.max(7, ...model.formatColumns(model.zoomed.total).map((text) => text.length));
  element.style.setProperty("--amount-width", `${widest + 2}ch`);
  setChildren(element, rows);
  makeOneTabStop(element, ".call");
  model.memoize("revealed match", keys, () =>
    element.querySelector(".match .call")?.scrollIntoView({ block: "nearest", inline: "nearest" }),
  );
}
