// The panel for the selected method: its hot lines, callers and callees.

import { ROOT_NAME, type Pair } from "./data";
import { byId, type Child, setChildren, linkButton, make, tableRow } from "./dom";
import { methodDetails } from "./methods";
import { CALL_TREE_KEYS, type Model, type Update } from "./model";
import { withoutPackage } from "./format";

const MAX_ROWS = 12;

/** The heaviest entries first, without those that have under 1% of the sum. */
function heaviest(model: Model, amounts: Map<number, Pair>): [number, Pair][] {
  const minWidth = [...amounts.values()].reduce((sum, amount) => sum + model.widthOf(...amount), 0) / 100;
  const heavy = [...amounts].filter(([, amount]) => model.widthOf(...amount) >= minWidth);
  return heavy.sort((a, b) => model.widthOf(...b[1]) - model.widthOf(...a[1])).slice(0, MAX_ROWS);
}

function section(model: Model, id: string, title: string, amounts: Map<number, Pair>, rows: HTMLElement[]): Child[] {
  const columns =
    id !== "lines" &&
    make(
      "colgroup",
      {},
      ["amount", "amount", ""].map((className) => make("col", { className })),
    );
  const shown = heaviest(model, amounts).length;
  const heading = make("h3", {}, shown < amounts.size ? `${title}: ${shown} of ${amounts.size}` : title);
  return amounts.size > 0 ? [heading, make("table", { id }, columns, rows)] : [];
}

function lineRows(model: Model, lines: Map<number, Pair>): HTMLElement[] {
  const { files, names } = model.report.excerpts;
  const [hot, source] = [
    heaviest(model, lines),
    files[names[model.state.method] ?? -1] as Record<number, string> | undefined,
  ];
  if (!source) return hot.map(([line, amount]) => tableRow([...model.formatColumns(amount), `line ${line}`]));
  const contextLines = new Set(hot.flatMap(([line]) => [line - 2, line - 1, line, line + 1, line + 2]));
  const numbers = [...contextLines].filter((line) => line in source || lines.has(line)).sort((a, b) => a - b);
  const indents = numbers.map((line) => (source[line] ?? "").search(/\S/)).filter((indent) => indent >= 0);
  return numbers.map((line, index) => {
    const amount = lines.get(line);
    const className = `${amount ? "hot" : "faint"} ${index > 0 && numbers[index - 1] < line - 1 ? "gap" : ""}`;
    return tableRow(
      [
        ...(amount ? model.formatColumns(amount) : ["", ""]),
        String(line),
        (source[line] ?? "").slice(Math.min(...indents)),
      ],
      { className },
    );
  });
}

export function renderDetails(model: Model, update: Update): void {
  const [element, { method }] = [byId("details"), model.state];
  element.hidden = method === ROOT_NAME;
  if (element.hidden) return;
  const { callers, callees, lines } = model.memoize("method details", [...CALL_TREE_KEYS, "method"], () =>
    methodDetails(model.callTree, method),
  );
  const methodLinks = (id: string, amounts: Map<number, Pair>): HTMLElement[] =>
    heaviest(model, amounts).map(([name, amount]) =>
      tableRow([
        ...model.formatColumns(amount),
        linkButton(
          `${id}-${name}`,
          withoutPackage(model.nameOf(name)),
          () => update({ method: name }),
          model.nameOf(name),
        ),
      ]),
    );
  const { self, total } = model.methodRows.find((entry) => entry.name === method) ?? { self: [0, 0], total: [0, 0] };
  setChildren(
    element,
    make("h2", {}, model.nameOf(method)),
    [`total ${model.formatPair(total)}`, `self ${model.formatPair(self)}`].map((line) => make("div", {}, line)),
    make("button", { id: "hide", onclick: () => update(model.stateHiding(method)) }, "Hide this frame"),
    " ",
    make("button", { id: "close", onclick: () => update({ method: ROOT_NAME }) }, "Close"),
    section(model, "lines", "Hot lines, with what they call", lines, lineRows(model, lines)),
    section(model, "callers", "Callers", callers, methodLinks("caller", callers)),
    section(model, "callees", "Callees", callees, methodLinks("callee", callees)),
  );
  model.memoize("details scroll", ["method"], () => element.scrollTo(0, 0));
}
