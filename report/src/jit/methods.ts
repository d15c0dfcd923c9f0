// The JIT tab's lists of methods, and the selected method's history.

import { byId, type Child, setChildren, linkButton, make, tableRow } from "../dom";
import { makeOneTabStop } from "../focus";
import type { Update } from "../model";
import type { ViewState } from "../state";
import { formatAmount } from "../format";
import { withoutDescriptor } from "../short-names";
import type { JitRun } from "./data";
import { historyOf } from "./history";

const [MAX_ROWS, MAX_SEARCH_RESULTS] = [10, 200];

/** A method and its nanoseconds in each run that has any. */
type MethodEntry = [method: string, nanoseconds: (number | undefined)[], detail?: string];

/** The methods that match the search, ranked as `jvmprof jit` does: by their longest compilation in any run. */
function slowestIn(runs: JitRun[], range: number[], search: string): MethodEntry[] {
  const [longest, text] = [new Map<string, MethodEntry[1]>(), search.toLowerCase().replaceAll("/", ".")];
  const [from, to] = range[0] < range[1] ? range : [-Infinity, Infinity];
  runs.forEach((run, index) => {
    for (const { method, start, duration } of run.compilations) {
      if (start + (duration ?? 0) < from || start > to || (duration === undefined && text === "")) continue;
      const times = longest.get(method) ?? runs.map(() => undefined);
      if (duration !== undefined) times[index] = Math.max(times[index] ?? 0, Math.round(duration * 1e6));
      longest.set(method, times);
    }
  });
  const greatest = ([, times]: MethodEntry): number => Math.max(...times.map((time) => time ?? -1));
  return [...longest]
    .filter(([method]) => withoutDescriptor(method).toLowerCase().includes(text))
    .sort((a, b) => greatest(b) - greatest(a) || (a[0] < b[0] ? -1 : 1));
}

export function renderCompiledMethods(runs: JitRun[], state: ViewState, update: Update): void {
  const select = (compiled: string): void => update({ compiled, compilation: 0 });
  const list = (id: string, title: string, all: MethodEntry[]): Child[] => {
    const rows = all.map(([method, times, detail], rank) => {
      const label = [runs[0].names.of(method), detail && make("span", { className: "faint" }, ` ${detail}`)];
      const cells = [
        ...times.map((time) => (time === undefined ? "-" : formatAmount(time, "nanoseconds"))),
        linkButton(`${id}-${rank}`, label, () => select(method), method),
      ];
      return tableRow(cells, { ariaCurrent: String(method === state.compiled) });
    });
    const table = make("table", { id }, rows);
    makeOneTabStop(table);
    return all.length === 0 ? [] : [make("h3", {}, title), table];
  };
  const inFiles = (...some: JitRun[]): string =>
    runs.length > 1 ? `, in ${some.map((run) => run.file).join(" and in ")}` : "";
  const stuck = (state.find === "" ? runs : []).flatMap((run, index) =>
    list(
      `stuck-${index}`,
      `Stuck below tier 4, by CPU time${inFiles(run)}`,
      run.stuck.map((entry) => [entry.method, [entry.amount], entry.detail]),
    ),
  );
  const slowest = slowestIn(runs, state.range, state.find).slice(0, state.find === "" ? MAX_ROWS : MAX_SEARCH_RESULTS);
  setChildren(
    byId("jit-lists"),
    stuck,
    list("slowest", `Slowest to compile${inFiles(...runs)}`, slowest),
    slowest.length === 0 && make("p", {}, "No compilation matches."),
  );
  byId("history").hidden = state.compiled === "";
  const histories = runs.flatMap((run) => [
    runs.length > 1 && make("h3", {}, run.file),
    ...historyOf(run, state.compiled, state.compilation, select),
  ]);
  const heading = make("h2", { id: "history-heading", tabIndex: -1 }, state.compiled);
  heading.dataset.takesFocus = "";
  const close = make("button", { id: "close-history", onclick: () => select("") }, "Close");
  setChildren(byId("history"), heading, close, histories);
}
