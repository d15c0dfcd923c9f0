// The panel for the selected method: its hot lines, callers and callees.

import { codeChoices } from "./code/view";
import { ROOT_NAME, type Pair } from "./data";
import { byId, type Child, setChildren, make, tableRow } from "./dom";
import { makeOneTabStop } from "./focus";
import { methodLink } from "./method-link";
import { methodDetails } from "./methods";
import { CALL_TREE_KEYS, type Model, type Update } from "./model";

const MAX_ROWS = 12;

type Amounts = Map<number, Pair>;

/** The heaviest entries first, without those that have under 1% of the sum. */
function heaviest(model: Model, amounts: Amounts): [number, Pair][] {
  const minWidth = [...amounts.values()].reduce((sum, amount) => sum + model.widthOf(...amount), 0) / 100;
  const heavy = [...amounts].filter(([, amount]) => model.widthOf(...amount) >= minWidth);
  return heavy.sort((a, b) => model.widthOf(...b[1]) - model.widthOf(...a[1])).slice(0, MAX_ROWS);
}

function section(model: Model, id: string, title: string, amounts: Amounts, rows: HTMLElement[]): Child[] {
  const shown = heaviest(model, amounts).length;
  const heading = make("h3", {}, shown < amounts.size ? `${title}: ${shown} of ${amounts.size}` : title);
  const table = make("table", { id }, rows);
  makeOneTabStop(table);
  return amounts.size > 0 ? [heading, table] : [];
}

function lineRows(
  model: Model,
  lines: Amounts,
  format: (amount: Pair) => string[],
  source?: Record<number, string>,
): HTMLElement[] {
  const hot = heaviest(model, lines);
  if (!source) return hot.map(([line, amount]) => tableRow([...format(amount), `line ${line}`]));
  const contextLines = new Set(hot.flatMap(([line]) => [line - 2, line - 1, line, line + 1, line + 2]));
  const numbers = [...contextLines].filter((line) => line in source || lines.has(line)).sort((a, b) => a - b);
  const indents = numbers.map((line) => (source[line] ?? "").search(/\S/)).filter((indent) => indent >= 0);
  return numbers.map((line, index) => {
    const amount = lines.get(line);
    const className = `${amount ? "hot" : "faint"} ${index > 0 && numbers[index - 1] < line - 1 ? "gap" : ""}`;
    const amounts = amount ? format(amount) : format([0, 0]).fill("");
    return tableRow([...amounts, String(line), (source[line] ?? "").slice(Math.min(...indents))], { className });
  });
}

/** A diff lists the lines of each run apart, because code moves between versions. The source is the new run's. */
function lineSections(model: Model, lines: Amounts): Child[] {
  const { excerpts, diff, approximateLines } = model.report;
  const source = excerpts.files[excerpts.names[model.state.method] ?? -1] as Record<number, string> | undefined;
  const ofSide = (side: number, id: string, title: string, text?: typeof source): Child[] => {
    const own: Amounts = new Map(
      [...lines].filter(([, pair]) => pair[side] > 0).map(([line, pair]) => [line, [pair[side], 0]]),
    );
    return section(
      model,
      id,
      title,
      own,
      lineRows(model, own, ([weight]) => [model.formatAmount(weight)], text),
    );
  };
  const title = `Hot lines, by ${model.tab.unit === "nanoseconds" ? "total time" : "total"}`;
  const [base, now] = model.showsLatency ? ["typical calls", "the chosen calls"] : ["the base", "the new run"];
  const sections = diff
    ? [...ofSide(1, "lines", `Hot lines of ${now}`, source), ...ofSide(0, "base-lines", `Hot lines of ${base}`)]
    : section(
        model,
        "lines",
        title,
        lines,
        lineRows(model, lines, (pair) => model.formatColumns(pair), source),
      );
  return [...sections, lines.size > 0 && approximateLines && make("p", { className: "warning" }, approximateLines)];
}

export function renderDetails(model: Model, update: Update): void {
  const [element, { method }] = [byId("details"), model.state];
  element.hidden = method === ROOT_NAME || method === model.report.outsideName;
  if (element.hidden) return;
  const { callers, callees, lines } = model.memoize("method details", [...CALL_TREE_KEYS, "method"], () =>
    methodDetails(model.callTree, method),
  );
  const methodLinks = (id: string, amounts: Amounts): HTMLElement[] =>
    heaviest(model, amounts).map(([name, amount]) =>
      tableRow([...model.formatColumns(amount), methodLink(model, update, `${id}-${name}`, name)]),
    );
  const { self, total } = model.methodRows.find((entry) => entry.name === method) ?? { self: [0, 0], total: [0, 0] };
  const heading = make("h2", { id: "details-heading", tabIndex: -1 }, model.nameOf(method));
  heading.dataset.takesFocus = "";
  setChildren(
    element,
    heading,
    model.describeAmounts({ total, self }).map((line) => make("div", {}, line)),
    codeChoices(model).length > 0 &&
      make("button", { id: "show-code", onclick: () => update({ code: true, version: 0 }) }, "Source and machine code"),
    " ",
    make("button", { id: "hide", onclick: () => update(model.stateHiding(method)) }, "Hide this frame"),
    " ",
    make("button", { id: "close", onclick: () => update({ method: ROOT_NAME }) }, "Close"),
    lineSections(model, lines),
    section(model, "callers", model.report.heap ? "Held by" : "Callers", callers, methodLinks("caller", callers)),
    section(model, "callees", model.report.heap ? "Holds" : "Callees", callees, methodLinks("callee", callees)),
  );
  model.memoize("details scroll", ["method"], () => element.scrollTo(0, 0));
}
