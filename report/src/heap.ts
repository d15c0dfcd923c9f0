// The findings and the class table of a heap dump. Its dominator tree is the flame graph of an ordinary tab.

import type { ClassRow, Heap, HeapSection } from "./data";
import { byId, linkButton, make, setChildren, tableRow, toggleButton } from "./dom";
import { makeOneTabStop } from "./focus";
import type { Model, Update } from "./model";
import { withoutPackage } from "./short-names";

/** The table shows at most this many classes. A search reaches the others. */
const MAX_ROWS = 200;
/** So many suspects are shown above the graph, and all of them beside it. */
const HEADLINE_SUSPECTS = 3;

interface ClassColumn {
  key: string;
  title: string;
  value(row: ClassRow): number;
  format(value: number): string;
}

function columnsOf(model: Model, heap: Heap): ClassColumn[] {
  const size = (value: number): string => model.formatAmount(value);
  const change: ClassColumn = {
    key: "change",
    title: "Change",
    value: (row) => row.change?.shallow ?? 0,
    format: (value) => model.formatChange(value),
  };
  return [
    ...(heap.classes.some((row) => row.change) ? [change] : []),
    { key: "count", title: "Objects", value: (row) => row.count, format: (value) => value.toLocaleString("en") },
    { key: "shallow", title: "Shallow", value: (row) => row.shallow, format: size },
    { key: "retained", title: "Retained", value: (row) => row.retained, format: size },
  ];
}

function classTable(model: Model, heap: Heap, update: Update): HTMLElement[] {
  const [columns, { sort, search, regex }] = [columnsOf(model, heap), model.state];
  const sorted = columns.find(({ key }) => key === sort) ?? columns[columns.length > 3 ? 0 : 2];
  const matching = heap.classes.filter(({ name }) => regex || name.toLowerCase().includes(search.toLowerCase()));
  const shown = matching.sort((a, b) => sorted.value(b) - sorted.value(a)).slice(0, MAX_ROWS);
  const heading = ({ key, title }: ClassColumn): HTMLElement =>
    make(
      "th",
      { ariaSort: key === sorted.key ? "descending" : "none" },
      linkButton(`sort-${key}`, key === sorted.key ? `${title} ▾` : title, () => update({ sort: key })),
    );
  const rowOf = (row: ClassRow): HTMLElement =>
    tableRow([
      ...columns.map((column) => column.format(column.value(row))),
      linkButton(
        `class-${row.name}`,
        withoutPackage(row.name),
        () => update({ search: row.name, regex: false }),
        row.name,
      ),
    ]);
  const body = make("tbody", {}, shown.map(rowOf));
  makeOneTabStop(body);
  const head = make("thead", {}, make("tr", {}, columns.map(heading), make("th", {}, "Class")));
  const note = `${shown.length} of ${heap.classCount} classes. A click finds a class in the graph.`;
  return [make("table", { id: "classes" }, head, body), make("p", { className: "faint" }, note)];
}

function sectionOf({ heading, findings }: HeapSection): HTMLElement {
  return make(
    "div",
    { className: "heap-section" },
    make("h3", {}, heading),
    findings.flatMap(({ text, details }) => [
      make("div", {}, text),
      ...details.map((detail) => make("div", { className: "detail" }, detail)),
    ]),
  );
}

export function renderHeap(model: Model, heap: Heap, update: Update): void {
  const { heading, findings } = heap.suspects;
  model.memoize("heap findings", [], () =>
    setChildren(
      byId("findings"),
      make("div", { className: "faint" }, heading),
      findings
        .slice(0, HEADLINE_SUSPECTS)
        .map(({ text }, rank) => make("div", { className: "suspect" }, rank ? text : make("strong", {}, text))),
      make("div", { id: "totals", className: "faint" }, heap.totals),
    ),
  );
  const showsClasses = !model.state.allMethods;
  model.memoize("heap table", ["allMethods", "sort", "search", "regex"], () =>
    setChildren(
      byId("methods"),
      make(
        "nav",
        { ariaLabel: "List" },
        toggleButton("list-classes", "Classes", showsClasses, () => update({ allMethods: false })),
        toggleButton("list-findings", "Suspects and waste", !showsClasses, () => update({ allMethods: true })),
      ),
      showsClasses ? classTable(model, heap, update) : [heap.suspects, ...heap.sections].map(sectionOf),
    ),
  );
}
