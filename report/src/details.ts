// The chosen method: its hot lines, callers and callees.

import { ALL, type Pair } from "./data";
import { byId, type Child, fill, link, make, row } from "./dom";
import { surroundings } from "./methods";
import { CALLS, type Model, type Update } from "./model";
import { withoutPackage } from "./words";

const MOST_ROWS = 12;

/** Without those that have under 1% of the sum. */
function heaviest(model: Model, amounts: Map<number, Pair>): [number, Pair][] {
  const least = [...amounts.values()].reduce((sum, amount) => sum + model.widthOf(...amount), 0) / 100;
  const heavy = [...amounts].filter(([, amount]) => model.widthOf(...amount) >= least);
  return heavy.sort((a, b) => model.widthOf(...b[1]) - model.widthOf(...a[1])).slice(0, MOST_ROWS);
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
  if (!source) return hot.map(([line, amount]) => row([...model.columns(amount), `line ${line}`]));
  const near = new Set(hot.flatMap(([line]) => [line - 2, line - 1, line, line + 1, line + 2]));
  const numbers = [...near].filter((line) => line in source || lines.has(line)).sort((a, b) => a - b);
  const indents = numbers.map((line) => (source[line] ?? "").search(/\S/)).filter((indent) => indent >= 0);
  return numbers.map((line, index) => {
    const amount = lines.get(line);
    const className = `${amount ? "hot" : "faint"} ${index > 0 && numbers[index - 1] < line - 1 ? "gap" : ""}`;
    return row(
      [...(amount ? model.columns(amount) : ["", ""]), String(line), (source[line] ?? "").slice(Math.min(...indents))],
      { className },
    );
  });
}

export function renderDetails(model: Model, update: Update): void {
  const [element, { method }] = [byId("details"), model.state];
  element.hidden = method === ALL;
  if (element.hidden) return;
  const { callers, callees, lines } = model.remember("surroundings", [...CALLS, "method"], () =>
    surroundings(model.calls, method),
  );
  const others = (id: string, amounts: Map<number, Pair>): HTMLElement[] =>
    heaviest(model, amounts).map(([name, amount]) =>
      row([
        ...model.columns(amount),
        link(`${id}-${name}`, withoutPackage(model.nameOf(name)), () => update({ method: name }), model.nameOf(name)),
      ]),
    );
  const { own, total } = model.rows.find((entry) => entry.name === method) ?? { own: [0, 0], total: [0, 0] };
  fill(
    element,
    make("h2", {}, model.nameOf(method)),
    [`total ${model.sentence(total)}`, `self ${model.sentence(own)}`].map((line) => make("div", {}, line)),
    make("button", { id: "hide", onclick: () => update(model.hiding(method)) }, "Hide this frame"),
    " ",
    make("button", { id: "close", onclick: () => update({ method: ALL }) }, "Close"),
    section(model, "lines", "Hot lines, with what they call", lines, lineRows(model, lines)),
    section(model, "callers", "Callers", callers, others("caller", callers)),
    section(model, "callees", "Callees", callees, others("callee", callees)),
  );
  model.remember("details scroll", ["method"], () => element.scrollTo(0, 0));
}
