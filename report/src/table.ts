// The table of methods. In a diff it ranks those that have changed beyond noise.

import type { Diff, Estimate } from "./data";
import { byId, fill, link, make, row } from "./dom";
import { CALLS, type Model, type Update } from "./model";
import type { State } from "./state";
import { withoutPackage } from "./words";

/** A search finds the others. */
const MOST_ROWS = 200;
const ORDER: (keyof State)[] = [...CALLS, "search", "sort"];

interface Entry {
  name: number;
  self: number;
  total: number;
  cells(): string[];
  note?: string;
}

function changes(model: Model, diff: Diff): Entry[] {
  const names = new Map(model.report.calls.names.map((text, name) => [text, name]));
  const size = ({ change, margin }: Estimate): number => (Math.abs(change) > margin ? Math.abs(change) : 0);
  const cells = (estimate: Estimate): string[] =>
    size(estimate) ? [model.change(estimate.change), `±${model.amount(estimate.margin)}`] : ["", ""];
  return diff.methods.map(({ method, self, total }) => ({
    name: names.get(method) ?? -1,
    self: size(self),
    total: size(total),
    cells: () => [...cells(self), ...cells(total)],
    note: total.new === 0 ? " (gone)" : total.base === 0 ? " (new)" : "",
  }));
}

function entries(model: Model): Entry[] {
  const [{ diff }, { matches }, { sort }] = [model.report, model, model.state];
  const all: Entry[] = diff
    ? changes(model, diff)
    : model.rows.map(({ name, own, total }) => ({
        name,
        self: own[0],
        total: total[0],
        cells: () => [...model.columns(own), ...model.columns(total)],
      }));
  const found = all.filter((entry) => !matches || matches[entry.name]);
  if (sort === "total") return found.sort((a, b) => b.total - a.total || b.self - a.self);
  if (sort !== "method") return found.sort((a, b) => b.self - a.self || b.total - a.total);
  const keyed = found.map((entry) => ({ entry, key: withoutPackage(model.nameOf(entry.name)).toLowerCase() }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ entry }) => entry);
}

function rowOf(model: Model, update: Update, entry: Entry): HTMLElement {
  const name = model.nameOf(entry.name);
  const label = withoutPackage(name) + (entry.note ?? "");
  return row([...entry.cells(), link(`method-${entry.name}`, label, () => update({ method: entry.name }), name)]);
}

/** Returns the table's body, and the note below it. */
function buildTable(model: Model, update: Update, shown: Entry[]): [HTMLTableSectionElement, HTMLElement] {
  const { sort } = model.state;
  const heading = (key: string, label: string, colSpan: number): HTMLElement => {
    const ariaSort = sort !== key ? "none" : key === "method" ? "ascending" : "descending";
    return make(
      "th",
      { colSpan, ariaSort },
      link(`sort-${key}`, sort === key ? `${label} ▾` : label, () => update({ sort: key })),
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
  fill(byId("methods"), table, note);
  return [body, note];
}

/** The rows stay when only the chosen method changes: laying them out would take half of a zoom's time. */
export function renderTable(model: Model, update: Update): void {
  const sorted = model.remember("entries", ORDER, () => entries(model));
  const [body, note] = model.remember("table", ORDER, () => buildTable(model, update, sorted.slice(0, MOST_ROWS)));
  model.remember("chosen row", [...ORDER, "method"], () => {
    body.rows.item(MOST_ROWS)?.remove();
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const rank = sorted.findIndex((entry) => entry.name === model.state.method);
    if (rank >= MOST_ROWS) body.append(rowOf(model, update, sorted[rank]));
    if (rank >= 0) body.rows[Math.min(rank, MOST_ROWS)].ariaCurrent = "true";
  });
  const none = model.report.diff && !model.matches ? "No method has changed beyond noise." : "No method is left.";
  const more = sorted.length - body.rows.length;
  note.hidden = sorted.length > 0 && more === 0;
  note.textContent = note.hidden ? "" : `\u2003${more > 0 ? `${more} more; a search finds them.` : none}`;
}

export function revealChosenRow(model: Model): void {
  model.remember("revealed", ["method"], () =>
    document.querySelector("#methods [aria-current=true]")?.scrollIntoView({ block: "nearest" }),
  );
}
