// The JIT tab's lists of methods, and the chosen method's history.

import { byId, type Child, fill, link, make, row } from "../dom";
import type { Update } from "../model";
import type { State } from "../state";
import { amount } from "../words";
import type { Run } from "./data";
import { historyOf, shortName } from "./history";

const [TOP, MOST_FOUND] = [10, 200];

type Listed = [method: string, nanoseconds: number, detail?: string];

/** By the time that their compilations in the range took. */
function compiledIn(runs: Run[], [from, to]: number[], search: string): Listed[] {
  const [times, text] = [new Map<string, number>(), search.toLowerCase().replaceAll("/", ".")];
  for (const { method, start, duration = 0 } of runs.flatMap((run) => run.compilations))
    if (start + duration >= from && start <= to) times.set(method, (times.get(method) ?? 0) + duration * 1e6);
  return [...times].filter(([method]) => method.split("(")[0].toLowerCase().includes(text)).sort((a, b) => b[1] - a[1]);
}

export function renderMethods(runs: Run[], span: number[], state: State, update: Update): void {
  const choose = (compiled: string): void => update({ compiled, compilation: 0 });
  const list = (id: string, title: string, all: Listed[]): Child[] => {
    const rows = all.map(([method, time, detail], rank) => {
      const label = [shortName(method), detail && make("span", { className: "faint" }, ` ${detail}`)];
      const cells = [amount(time, "nanoseconds"), link(`${id}-${rank}`, label, () => choose(method), method)];
      return row(cells, { ariaCurrent: String(method === state.compiled) });
    });
    const columns = make("colgroup", {}, make("col", { className: "amount" }), make("col"));
    return all.length === 0 ? [] : [make("h3", {}, title), make("table", { id }, columns, rows)];
  };
  const ofRun = (run: Run): string => (runs.length > 1 ? ` in ${run.file}` : "");
  const stuck = (state.find === "" ? runs : []).flatMap((run, index) =>
    list(
      `stuck-${index}`,
      `Stuck below tier 4${ofRun(run)}`,
      run.stuck.map((it) => [it.method, it.amount, it.detail]),
    ),
  );
  const compiled = compiledIn(runs, span, state.find).slice(0, state.find === "" ? TOP : MOST_FOUND);
  fill(
    byId("jit-lists"),
    stuck,
    list("slowest", "Longest in the compilers", compiled),
    compiled.length === 0 && "No compilation matches.",
  );
  byId("history").hidden = state.compiled === "";
  const histories = runs.flatMap((run) => [
    runs.length > 1 && make("h3", {}, run.file),
    ...historyOf(run, state.compiled, state.compilation, choose),
  ]);
  fill(byId("history"), make("h2", {}, state.compiled), histories);
}
