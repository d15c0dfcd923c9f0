// The table of methods: the application's with their library calls, or all. In a diff it ranks the changes.

import type { Attribution } from "./attribution";
import { describeAttribution } from "./attribution-text";
import { type Estimate, ROOT_NAME } from "./data";
import { byId, type Child, setChildren, linkButton, make, tableRow, toggleButton } from "./dom";
import { makeOneTabStop } from "./focus";
import { formatPercent } from "./format";
import { methodLink } from "./method-link";
import { CALL_TREE_KEYS, isBeyondNoise, type Model, SEARCH_KEYS, type Update } from "./model";
import type { ViewState } from "./state";

/** The table shows at most this many methods. A search reaches the others. */
const MAX_ROWS = 200;
const TABLE_KEYS: (keyof ViewState)[] = [...CALL_TREE_KEYS, ...SEARCH_KEYS, "sort", "allMethods"];

interface TableEntry {
  /** A frame name or, in the table of application methods, an index into `Report.methods`. */
  key: number;
  row(): HTMLElement;
}

interface MethodEntry {
  name: number;
  self: number;
  total: number;
  cells(): string[];
  note?: string;
}

function changeCells(model: Model, estimate: Estimate): string[] {
  const { change, margin } = estimate;
  return isBeyondNoise(estimate) ? [model.formatChange(change), `±${model.formatAmount(margin)}`] : ["", ""];
}

function changeNote(estimate: Estimate): string {
  return estimate.new === 0 ? " (gone)" : estimate.base === 0 ? " (new)" : "";
}

function allEntries(model: Model, update: Update): TableEntry[] {
  const [{ searchMatches }, { sort }] = [model, model.state];
  const size = (estimate: Estimate): number => (isBeyondNoise(estimate) ? Math.abs(estimate.change) : 0);
  const all: MethodEntry[] = model.report.diff
    ? model.changedMethods.map(({ name, self, total }) => ({
        name,
        self: size(self),
        total: size(total),
        cells: () => [...changeCells(model, self), ...changeCells(model, total)],
        note: changeNote(total),
      }))
    : model.methodRows.map(({ name, self, total }) => ({
        name,
        self: self[0],
        total: total[0],
        cells: () => [...model.formatColumns(self), ...model.formatColumns(total)],
      }));
  const found = all.filter((entry) => !searchMatches || searchMatches[entry.name]);
  if (sort === "total") found.sort((a, b) => b.total - a.total || b.self - a.self);
  else if (sort !== "method") found.sort((a, b) => b.self - a.self || b.total - a.total);
  else {
    const keys = new Map(found.map(({ name }) => [name, model.shortNameOf(name).toLowerCase()]));
    found.sort((a, b) => ((keys.get(a.name) ?? "") < (keys.get(b.name) ?? "") ? -1 : 1));
  }
  return found.map((entry) => ({
    key: entry.name,
    row: () => {
      const label = model.shortNameOf(entry.name) + (entry.note ?? "");
      return tableRow([...entry.cells(), methodLink(model, update, `method-${entry.name}`, entry.name, label)]);
    },
  }));
}

function applicationEntries(model: Model, update: Update): TableEntry[] {
  const [{ searchMatches }, { diff, methodOf }] = [model, model.report];
  const matching = searchMatches && new Set(methodOf.filter((_, name) => searchMatches[name]));
  const rowOf = (row: Attribution): HTMLElement => {
    const { name, method, remark } = describeAttribution(model, row);
    const total = diff && model.methodRows.find((other) => other.name === name)?.total;
    const amounts = diff
      ? changeCells(model, model.changeOf(row))
      : [model.formatAmount(row.amount[0]), formatPercent(row.amount[0], model.selection.busy)];
    const label = method + (total ? changeNote(model.estimate(total)) : "");
    const link = model.isOutside(row) ? label : methodLink(model, update, `method-${name}${row.state}`, name, label);
    return tableRow([...amounts, make("span", {}, link, make("span", { className: "faint" }, remark))]);
  };
  return model.applicationRows
    .filter((row) => !matching || matching.has(row.method))
    .map((row) => ({ key: row.method, row: () => rowOf(row) }));
}

function headings(model: Model, update: Update): HTMLElement[] {
  const [{ sort }, { diff }] = [model.state, model.report];
  const noun = model.tab.unit === "nanoseconds" ? " time" : "";
  if (model.ranksApplication) {
    const isOfBusy = !diff && model.selection.busy < model.selection.total[0];
    const title = isOfBusy ? "Shares are of the time that is not idle" : "";
    return [
      make("th", { colSpan: 2, title }, diff ? "Change" : isOfBusy ? "Cost, not idle" : "Cost"),
      make("th", {}, "Method, with its JDK and library calls"),
    ];
  }
  const heading = (key: string, label: string, colSpan: number): HTMLElement => {
    const ariaSort = sort !== key ? "none" : key === "method" ? "ascending" : "descending";
    const link = linkButton(`sort-${key}`, sort === key ? `${label} ▾` : label, () => update({ sort: key }));
    return make("th", { colSpan, ariaSort }, link);
  };
  return [heading("self", `Self${noun}`, 2), heading("total", `Total${noun}`, 2), heading("method", "Method", 1)];
}

function rankingSwitch(model: Model, update: Update): Child {
  const button = (id: string, label: string, allMethods: boolean): HTMLElement =>
    toggleButton(id, label, model.ranksApplication !== allMethods, () => update({ allMethods }));
  return (
    model.report.hasApplication &&
    make(
      "nav",
      { ariaLabel: "Ranking" },
      button("rank-application", "Application methods", false),
      button("rank-all", "All methods", true),
    )
  );
}

/** Returns the table's body, and the note below it. */
function buildTable(model: Model, update: Update, shown: TableEntry[]): [HTMLTableSectionElement, HTMLElement] {
  const body = make(
    "tbody",
    {},
    shown.map((entry) => entry.row()),
  );
  const head = make("thead", {}, make("tr", {}, headings(model, update)));
  const table = make("table", { className: model.ranksApplication ? "wraps" : "" }, head, body);
  const note = make("p", { className: "faint" });
  setChildren(byId("methods"), rankingSwitch(model, update), table, note);
  return [body, note];
}

function noteOnEmptyTable(model: Model): string {
  const noun = model.ranksApplication ? "application method" : "method";
  const hint = model.ranksApplication ? " “All methods” has the JDK's and the libraries' too." : "";
  if (model.searchMatches) return `No ${model.report.diff ? "changed " : ""}${noun} matches the search.${hint}`;
  return model.report.diff ? `No ${noun} has changed beyond noise.` : `No ${noun} has samples.`;
}

/** The rows are kept when only the selected method changes, because their layout would take half of a zoom's time. */
export function renderTable(model: Model, update: Update): void {
  const entries = model.ranksApplication ? applicationEntries : allEntries;
  const sorted = model.memoize("entries", TABLE_KEYS, () => entries(model, update));
  const [body, note] = model.memoize("table", TABLE_KEYS, () => buildTable(model, update, sorted.slice(0, MAX_ROWS)));
  model.memoize("selected row", [...TABLE_KEYS, "method"], () => {
    body.rows.item(MAX_ROWS)?.remove();
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const { method } = model.state;
    const key = model.ranksApplication && method !== ROOT_NAME ? model.report.methodOf[method] : method;
    const rank = sorted.findIndex((entry) => entry.key === key);
    if (rank >= MAX_ROWS) body.append(sorted[rank].row());
    if (rank >= 0) body.rows[Math.min(rank, MAX_ROWS)].ariaCurrent = "true";
    makeOneTabStop(body);
  });
  const more = sorted.length - body.rows.length;
  note.hidden = sorted.length > 0 && more === 0;
  note.textContent = note.hidden ? "" : more > 0 ? `${more} more; a search finds them.` : noteOnEmptyTable(model);
}

export function scrollToSelectedRow(model: Model): void {
  model.memoize("revealed", ["method"], () => {
    // Only the table scrolls. In a small window, `scrollIntoView` would move the graph away from under the pointer.
    const list = byId("methods");
    const row = list.querySelector("[aria-current=true]")?.getBoundingClientRect();
    if (!row) return;
    const { top, bottom } = list.getBoundingClientRect();
    const headingHeight = list.querySelector("thead")?.offsetHeight ?? 0;
    list.scrollTop += Math.min(0, row.top - top - headingHeight) + Math.max(0, row.bottom - bottom);
  });
}
