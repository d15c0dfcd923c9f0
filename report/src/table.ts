// The table of methods. In a diff it ranks the methods that have changed beyond noise.

import type { Diff, Estimate } from "./data";
import { byId, setChildren, linkButton, make, tableRow } from "./dom";
import { CALL_TREE_KEYS, type Model, type Update } from "./model";
import type { ViewState } from "./state";
import { withoutPackage } from "./format";

/** The table shows at most this many methods. A search reaches the others. */
const MAX_ROWS = 200;
const TABLE_KEYS: (keyof ViewState)[] = [...CALL_TREE_KEYS, "search", "sort"];

interface TableEntry {
  name: number;
  self: number;
  total: number;
  cells(): string[];
  note?: string;
}

function diffEntries(model: Model, diff: Diff): TableEntry[] {
  const names = new Map(model.report.calls.names.map((text, name) => [text, name]));
  const size = ({ change, margin }: Estimate): number => (Math.abs(change) > margin ? Math.abs(change) : 0);
  const cells = (estimate: Estimate): string[] =>
    size(estimate) ? [model.formatChange(estimate.change), `±${model.formatAmount(estimate.margin)}`] : ["", ""];
  return diff.methods.map(({ method, self, total }) => ({
    name: names.get(method) ?? -1,
    self: size(self),
    total: size(total),
    cells: () => [...cells(self), ...cells(total)],
    note: total.new === 0 ? " (gone)" : total.base === 0 ? " (new)" : "",
  }));
}

function entries(model: Model): TableEntry[] {
  const [{ diff }, { searchMatches }, { sort }] = [model.report, model, model.state];
  const all: TableEntry[] = diff
    ? diffEntries(model, diff)
    : model.methodRows.map(({ name, self, total }) => ({
        name,
        self: self[0],
        total: total[0],
        cells: () => [...model.formatColumns(self), ...model.formatColumns(total)],
      }));
  const found = all.filter((entry) => !searchMatches || searchMatches[entry.name]);
  if (sort === "total") return found.sort((a, b) => b.total - a.total || b.self - a.self);
  if (sort !== "method") return found.sort((a, b) => b.self - a.self || b.total - a.total);
  const keyed = found.map((entry) => ({ entry, key: withoutPackage(model.nameOf(entry.name)).toLowerCase() }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ entry }) => entry);
}

function rowOf(model: Model, update: Update, entry: TableEntry): HTMLElement {
  const name = model.nameOf(entry.name);
  const label = withoutPackage(name) + (entry.note ?? "");
  return tableRow([
    ...entry.cells(),
    linkButton(`method-${entry.name}`, label, () => update({ method: entry.name }), name),
  ]);
}

/** Returns the table's body, and the note below it. */
function buildTable(model: Model, update: Update, shown: TableEntry[]): [HTMLTableSectionElement, HTMLElement] {
  const { sort } = model.state;
  const heading = (key: string, label: string, colSpan: number): HTMLElement => {
    const ariaSort = sort !== key ? "none" : key === "method" ? "ascending" : "descending";
    return make(
      "th",
      { colSpan, ariaSort },
      linkButton(`sort-${key}`, sort === key ? `${label} ▾` : label, () => update({ sort: key })),
    );
  };
  const body = make(
    "tbody",
    {},
    shown.map((entry) => rowOf(model, update, entry)),
  );
  const second = model.report.diff ? "amount" : "share";
  const table = make(
    "table",
    {},
    make(
      "colgroup",
      {},
      ["amount", second, "amount", second, ""].map((className) => make("col", { className })),
    ),
    make(
      "thead",
      {},
      make("tr", {}, heading("self", "Self", 2), heading("total", "Total", 2), heading("method", "Method", 1)),
    ),
    body,
  );
  const note = make("p", { className: "faint" });
  setChildren(byId("methods"), table, note);
  return [body, note];
}

/** The rows are kept when only the selected method changes, because their layout would take half of a zoom's time. */
export function renderTable(model: Model, update: Update): void {
  const sorted = model.memoize("entries", TABLE_KEYS, () => entries(model));
  const [body, note] = model.memoize("table", TABLE_KEYS, () => buildTable(model, update, sorted.slice(0, MAX_ROWS)));
  model.memoize("selected row", [...TABLE_KEYS, "method"], () => {
    body.rows.item(MAX_ROWS)?.remove();
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const rank = sorted.findIndex((entry) => entry.name === model.state.method);
    if (rank >= MAX_ROWS) body.append(rowOf(model, update, sorted[rank]));
    if (rank >= 0) body.rows[Math.min(rank, MAX_ROWS)].ariaCurrent = "true";
  });
  const none = model.report.diff && !model.searchMatches ? "No method has changed beyond noise." : "No method is left.";
  const more = sorted.length - body.rows.length;
  note.hidden = sorted.length > 0 && more === 0;
  note.textContent = note.hidden ? "" : `\u2003${more > 0 ? `${more} more; a search finds them.` : none}`;
}

export function scrollToSelectedRow(model: Model): void {
  model.memoize("revealed", ["method"], () =>
    document.querySelector("#methods [aria-current=true]")?.scrollIntoView({ block: "nearest" }),
  );
}
