// All that follows from the report and the view. Each part is worked out anew only when what it depends on changes.

import { Box } from "./box";
import { addUp, type Calls, collapseRecursion, hide, outermost, sum } from "./calls";
import { ALL, type Estimate, type Pair, type Report, type Tab } from "./data";
import { type MethodRow, methodRows } from "./methods";
import type { State } from "./state";
import { amount, percent } from "./words";

/** Makes a step of the history, unless it is to `replace` the current one. */
export type Update = (change: Partial<State>, replace?: boolean) => void;

const SELECTION: (keyof State)[] = ["tab", "range", "threads", "labels", "hideIdle"];
export const CALLS: (keyof State)[] = [...SELECTION, "hidden"];
export const GRAPH: (keyof State)[] = [...CALLS, "collapse", "reverse"];

export class Model {
  private readonly known = new Map<string, [key: string, value: unknown]>();

  constructor(
    readonly report: Report,
    public state: State,
  ) {}

  remember<T>(what: string, fields: (keyof State)[], make: () => T, width = 0): T {
    const key = JSON.stringify([width, fields.map((field) => this.state[field])]);
    if (this.known.get(what)?.[0] !== key) this.known.set(what, [key, make()]);
    return this.known.get(what)?.[1] as T;
  }

  get tab(): Tab {
    return this.report.tabs.find((tab) => tab.event === this.state.tab) ?? this.report.tabs[0];
  }

  /** The first chosen slot of time, and the one after the last. */
  get slots(): Pair {
    const [{ timeline }, { range }] = [this.report, this.state];
    if (!timeline || range.length !== 2) return [0, Infinity];
    return [Math.floor(range[0] / timeline.slotMillis), Math.ceil(range[1] / timeline.slotMillis)];
  }

  /** By set: whether it has one of the picked values for each key that has any. */
  private get chosenLabelSets(): boolean[] {
    return this.remember("labels", ["labels"], () => {
      const { labels, labelSets } = this.report.calls;
      const picked = new Set(this.state.labels.filter((label) => label < labels.length));
      const keys = new Set([...picked].map((label) => labels[label][0]));
      return labelSets.map((set) => set.filter((label) => picked.has(label)).length === keys.size);
    });
  }

  /** Visits the cells that pass every filter but the `ignored` one. */
  eachCell(
    ignored: "range" | "threads" | "labels" | null,
    visit: (node: number, thread: number, slot: number, amount: Pair, labelSet: number) => void,
  ): void {
    const [{ cells }, { columns }] = [this.tab, this.report];
    const [steps, threads, idle, labels, slots, first, second] = [
      cells.nodeSteps,
      cells.threads,
      cells.idle,
      cells.labels,
      cells.slots,
      ...cells.amounts,
    ].map((index) => columns[index]);
    const [from, to] = ignored === "range" ? [0, Infinity] : this.slots;
    const chosen = new Set(ignored === "threads" ? [] : this.state.threads);
    const passes = ignored === "labels" || this.state.labels.length === 0 ? null : this.chosenLabelSets;
    for (let cell = 0, node = 0; cell < steps.length; cell++) {
      node += steps[cell];
      if (slots[cell] < from || slots[cell] >= to || (this.state.hideIdle && idle[cell])) continue;
      if (passes && !passes[labels[cell]]) continue;
      if (chosen.size === 0 || chosen.has(threads[cell]))
        visit(node, threads[cell], slots[cell], [first[cell], second[cell]], labels[cell]);
    }
  }

  get calls(): Calls {
    return this.remember("calls", CALLS, () => {
      const { nodes } = this.report;
      const own: Pair<Float64Array> = [new Float64Array(nodes.name.length), new Float64Array(nodes.name.length)];
      this.eachCell(null, (node, _thread, _slot, amount) => {
        own[0][node] += amount[0];
        own[1][node] += amount[1];
      });
      return this.state.hidden.length > 0 ? hide(addUp(nodes, own), this.state.hidden) : addUp(nodes, own);
    });
  }

  /** In a diff a frame is as wide as both sides together, so that what has disappeared is still there. */
  readonly widthOf = (first: number, second: number): number => (this.report.diff ? first + second : first);

  get root(): Box {
    return this.remember("root", GRAPH, () => {
      const calls = this.state.collapse ? collapseRecursion(this.calls) : this.calls;
      const places = new Int32Array(this.report.calls.names.length);
      return Box.root({ calls, isReversed: this.state.reverse, widthOf: this.widthOf, places });
    });
  }

  get zoomed(): Box {
    return this.root.descend(this.state.zoom);
  }

  get rows(): MethodRow[] {
    return this.remember("rows", CALLS, () => methodRows(this.calls, this.report.calls.names.length));
  }

  /** By name. A search is plain text or a regular expression, in any letter case. */
  get matches(): boolean[] | null {
    return this.remember("matches", ["search"], () => {
      const text = this.state.search.toLowerCase().replaceAll("/", ".");
      if (text === "") return null;
      let pattern: RegExp | undefined;
      try {
        pattern = new RegExp(this.state.search, "i");
      } catch {
        // Then it is only text.
      }
      return this.report.calls.names.map(
        (name) => name.toLowerCase().replaceAll("/", ".").includes(text) || !!pattern?.test(name),
      );
    });
  }

  get matched(): Pair | null {
    return this.remember("matched", [...CALLS, "search"], () => {
      const { calls, matches } = this;
      return (
        matches &&
        sum(
          calls.total,
          outermost(calls, (name) => matches[name]),
        )
      );
    });
  }

  /** By the rule of `jvmprof diff`. */
  estimate([base, now]: Pair): Estimate {
    const { usual, sigmas, drift } = this.report.diff?.noise ?? { usual: [0, 0], sigmas: 0, drift: 0 };
    const variance = Math.max(base, usual[0]) * usual[0] + Math.max(now, usual[1]) * usual[1];
    return { base, new: now, change: now - base, margin: sigmas * Math.sqrt(variance) + drift * Math.min(base, now) };
  }

  hiding(name: number): Partial<State> {
    const { hidden, zoom, method } = this.state;
    return {
      hidden: [...hidden, name],
      zoom: zoom.filter((other) => other !== name),
      method: method === name ? ALL : method,
    };
  }

  nameOf(name: number): string {
    return name === ALL ? "all" : (this.report.calls.names[name] ?? "");
  }

  amount(value: number): string {
    return amount(value, this.tab.unit);
  }

  change(value: number): string {
    return (value > 0 ? "+" : "") + this.amount(value);
  }

  /** An amount for two columns: with its share, or in a diff the base's and the new one. */
  columns(pair: Pair): Pair<string> {
    return [this.amount(pair[0]), this.report.diff ? this.amount(pair[1]) : percent(pair[0], this.root.total[0])];
  }

  sentence(pair: Pair): string {
    const [first, second] = this.columns(pair);
    if (this.report.diff) return `${first} → ${second}`;
    const samples = this.tab.unit === "counts" ? "" : `, ${pair[1]} sample${pair[1] === 1 ? "" : "s"}`;
    return `${first} (${second})${samples}`;
  }
}
