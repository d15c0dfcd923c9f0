// The JIT tab's lists of methods, and the selected method's history.

import { byId, type Child, setChildren, linkButton, make, tableRow } from "../dom";
import type { Update } from "../model";
import type { ViewState } from "../state";
import { formatAmount } from "../format";
import type { JitRun } from "./data";
import { historyOf, shortName } from "./history";

const [MAX_ROWS, MAX_SEARCH_RESULTS] = [10, 200];

type MethodEntry = [method: string, nanoseconds: number, detail?: string];

/** The methods that match the search, sorted by their total compile time within the range. */
function compileTimesIn(runs: JitRun[], [from, to]: number[], search: string): MethodEntry[] {
  const [times, text] = [new Map<string, number>(), search.toLowerCase().replaceAll("/", ".")];
  for (const { method, start, duration = 0 } of runs.flatMap((run) => run.compilations))
    if (start + duration >= from && start <= to) times.set(method, (times.get(method) ?? 0) + duration * 1e6);
  return [...times].filter(([method]) => method.split("(")[0].toLowerCase().includes(text)).sort((a, b) => b[1] - a[1]);
}

export function renderCompiledMethods(runs: JitRun[], span: number[], state: ViewState, update: Update): void {
  const select = (compiled: string): void => update({ compiled, compilation: 0 });
  const list = (id: string, title: string, all: MethodEntry[]): Child[] => {
    const rows = all.map(([method, time, detail], rank) => {
      const label = [shortName(method), detail && make("span", { className: "faint" }, ` ${detail}`)];
      const cells = [
        formatAmount(time, "nanoseconds"),
        linkButton(`${id}-${rank}`, label, () => select(method), method),
      ];
      return tableRow(cells, { ariaCurrent: String(method === state.compiled) });
    });
    const columns = make("colgroup", {}, make("col", { className: "amount" }), make("col"));
    return all.length === 0 ? [] : [make("h3", {}, title), make("table", { id }, columns, rows)];
  };
  const runSuffix = (run: JitRun): string => (runs.length > 1 ? ` in ${run.file}` : "");
  const stuck = (state.find === "" ? runs : []).flatMap((run, index) =>
    list(
      `stuck-${index}`,
      `Stuck below tier 4${runSuffix(run)}`,
      run.stuck.map((entry) => [entry.method, entry.amount, entry.detail]),
    ),
  );
  const compiled = compileTimesIn(runs, span, state.find).slice(0, state.find === "" ? MAX_ROWS : MAX_SEARCH_RESULTS);
  setChildren(
    byId("jit-lists"),
    stuck,
    list("slowest", "Longest in the compilers", compiled),
    compiled.length === 0 && "No compilation matches.",
  );
  byId("history").hidden = state.compiled === "";
  const histories = runs.flatMap((run) => [
    runs.length > 1 && make("h3", {}, run.file),
    ...historyOf(run, state.compiled, state.compilation, select),
  ]);
  setChildren(byId("history"), make("h2", {}, state.compiled), histories);
}
