// The table of methods. In a diff it ranks those that have changed beyond noise.

import type { Diff, Estimate } from "./data";
import { byId, fill, link, make, row } from "./dom";
import { CALLS, type Model, type Update } from "./model";
import { withoutPackage } from "./words";

/** A search finds the others. */
const MOST_ROWS = 200;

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

export function renderTable(model: Model, update: Update): void {
  const { sort, method } = model.state;
  const sorted = model.remember("entries", [...CALLS, "search", "sort"], () => entries(model));
  const shown = sorted.filter((entry, rank) => rank < MOST_ROWS || entry.name === method);
  const heading = (key: string, label: string, colSpan: number): HTMLElement => {
    const ariaSort = sort !== key ? "none" : key === "method" ? "ascending" : "descending";
    return make(
      "th",
      { colSpan, ariaSort },
      link(`sort-${key}`, sort === key ? `${label} ▾` : label, () => update({ sort: key })),
    );
  };
  const rows = shown.map((entry) => {
    const name = model.nameOf(entry.name);
    const choose = link(
      `method-${entry.name}`,
      withoutPackage(name) + (entry.note ?? ""),
      () => update({ method: entry.name }),
      name,
    );
    return row([...entry.cells(), choose], { ariaCurrent: String(entry.name === method) });
  });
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
    make("tbody", {}, rows),
  );
  const none = model.report.diff && !model.matches ? "No method has changed beyond noise." : "No method is left.";
  const rest =
    sorted.length === 0
      ? none
      : sorted.length > shown.length && `${sorted.length - shown.length} more; a search finds them.`;
  fill(byId("methods"), table, rest && make("p", { className: "faint" }, `\u2003${rest}`));
}

export function revealChosenRow(model: Model): void {
  model.remember("revealed", ["method"], () =>
    document.querySelector("#methods [aria-current=true]")?.scrollIntoView({ block: "nearest" }),
  );
}
