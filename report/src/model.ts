// Everything that is derived from the report and the view state. Each value is memoized on the state that it uses.

import { Box } from "./box";
import {
  buildCallTree,
  type CallTree,
  collapseRecursion,
  hideFrames,
  outermostMatches,
  sumOverNodes,
} from "./call-tree";
import { ROOT_NAME, type Estimate, type Pair, type Report, type EventTab } from "./data";
import { type MethodRow, methodRows } from "./methods";
import type { ViewState } from "./state";
import { formatAmount, formatPercent } from "./format";

/** Changes the view state. It adds an entry to the browser's history, or with `replace` overwrites the current one. */
export type Update = (change: Partial<ViewState>, replace?: boolean) => void;

const FILTER_KEYS: (keyof ViewState)[] = ["tab", "range", "threads", "labels", "hideIdle"];
export const CALL_TREE_KEYS: (keyof ViewState)[] = [...FILTER_KEYS, "hidden"];
export const GRAPH_KEYS: (keyof ViewState)[] = [...CALL_TREE_KEYS, "collapse", "reverse"];

export class Model {
  private readonly cache = new Map<string, [key: string, value: unknown]>();

  constructor(
    readonly report: Report,
    public state: ViewState,
  ) {}

  memoize<T>(cacheKey: string, fields: (keyof ViewState)[], compute: () => T, width = 0): T {
    const key = JSON.stringify([width, fields.map((field) => this.state[field])]);
    if (this.cache.get(cacheKey)?.[0] !== key) this.cache.set(cacheKey, [key, compute()]);
    return this.cache.get(cacheKey)?.[1] as T;
  }

  get tab(): EventTab {
    return this.report.tabs.find((tab) => tab.event === this.state.tab) ?? this.report.tabs[0];
  }

  /** The selected time slots, as a half-open range. */
  get slotRange(): Pair {
    const [{ timeline }, { range }] = [this.report, this.state];
    if (!timeline || range.length !== 2) return [0, Infinity];
    return [Math.floor(range[0] / timeline.slotMillis), Math.ceil(range[1] / timeline.slotMillis)];
  }

  /** For each label set, whether it matches every selected key with one of that key's selected values. */
  private get matchingLabelSets(): boolean[] {
    return this.memoize("labels", ["labels"], () => {
      const { labels, labelSets } = this.report.calls;
      const selected = new Set(this.state.labels.filter((label) => label < labels.length));
      const keys = new Set([...selected].map((label) => labels[label][0]));
      return labelSets.map((set) => set.filter((label) => selected.has(label)).length === keys.size);
    });
  }

  /** Visits the cells that pass every filter but the `ignored` one. */
  forEachCell(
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
    const [from, to] = ignored === "range" ? [0, Infinity] : this.slotRange;
    const selectedThreads = new Set(ignored === "threads" ? [] : this.state.threads);
    const matchingSets = ignored === "labels" || this.state.labels.length === 0 ? null : this.matchingLabelSets;
    for (let cell = 0, node = 0; cell < steps.length; cell++) {
      node += steps[cell];
      if (slots[cell] < from || slots[cell] >= to || (this.state.hideIdle && idle[cell])) continue;
      if (matchingSets && !matchingSets[labels[cell]]) continue;
      if (selectedThreads.size === 0 || selectedThreads.has(threads[cell]))
        visit(node, threads[cell], slots[cell], [first[cell], second[cell]], labels[cell]);
    }
  }

  get callTree(): CallTree {
    return this.memoize("call tree", CALL_TREE_KEYS, () => {
      const { nodes } = this.report;
      const self: Pair<Float64Array> = [new Float64Array(nodes.name.length), new Float64Array(nodes.name.length)];
      this.forEachCell(null, (node, _thread, _slot, amount) => {
        self[0][node] += amount[0];
        self[1][node] += amount[1];
      });
      return this.state.hidden.length > 0
        ? hideFrames(buildCallTree(nodes, self), this.state.hidden)
        : buildCallTree(nodes, self);
    });
  }

  /** In a diff a frame is as wide as both sides together, so that frames which have disappeared stay visible. */
  readonly widthOf = (first: number, second: number): number => (this.report.diff ? first + second : first);

  get root(): Box {
    return this.memoize("root", GRAPH_KEYS, () => {
      const callTree = this.state.collapse ? collapseRecursion(this.callTree) : this.callTree;
      const childIndexByName = new Int32Array(this.report.calls.names.length);
      return Box.root({ callTree, isReversed: this.state.reverse, widthOf: this.widthOf, childIndexByName });
    });
  }

  get zoomed(): Box {
    return this.root.descend(this.state.zoom);
  }

  get methodRows(): MethodRow[] {
    return this.memoize("rows", CALL_TREE_KEYS, () => methodRows(this.callTree, this.report.calls.names.length));
  }

  /** For each frame name, whether it matches the search as plain text or as a regular expression, ignoring case. */
  get searchMatches(): boolean[] | null {
    return this.memoize("matches", ["search"], () => {
      const text = this.state.search.toLowerCase().replaceAll("/", ".");
      if (text === "") return null;
      let pattern: RegExp | undefined;
      try {
        pattern = new RegExp(this.state.search, "i");
      } catch {
        // The search is not a valid regular expression, so it matches only as plain text.
      }
      return this.report.calls.names.map(
        (name) => name.toLowerCase().replaceAll("/", ".").includes(text) || !!pattern?.test(name),
      );
    });
  }

  get matchedTotal(): Pair | null {
    return this.memoize("matched", [...CALL_TREE_KEYS, "search"], () => {
      const { callTree, searchMatches } = this;
      return (
        searchMatches &&
        sumOverNodes(
          callTree.total,
          outermostMatches(callTree, (name) => searchMatches[name]),
        )
      );
    });
  }

  /** The change between two weights and its noise margin, by the same formula as `jvmprof diff`. */
  estimate([base, now]: Pair): Estimate {
    const { usual, sigmas, drift } = this.report.diff?.noise ?? { usual: [0, 0], sigmas: 0, drift: 0 };
    const variance = Math.max(base, usual[0]) * usual[0] + Math.max(now, usual[1]) * usual[1];
    return { base, new: now, change: now - base, margin: sigmas * Math.sqrt(variance) + drift * Math.min(base, now) };
  }

  stateHiding(name: number): Partial<ViewState> {
    const { hidden, zoom, method } = this.state;
    return {
      hidden: [...hidden, name],
      zoom: zoom.filter((other) => other !== name),
      method: method === name ? ROOT_NAME : method,
    };
  }

  nameOf(name: number): string {
    return name === ROOT_NAME ? "all" : (this.report.calls.names[name] ?? "");
  }

  formatAmount(value: number): string {
    return formatAmount(value, this.tab.unit);
  }

  formatChange(value: number): string {
    return (value > 0 ? "+" : "") + this.formatAmount(value);
  }

  /** Formats two table cells: an amount and its share, or in a diff the base amount and the new amount. */
  formatColumns(pair: Pair): Pair<string> {
    return [
      this.formatAmount(pair[0]),
      this.report.diff ? this.formatAmount(pair[1]) : formatPercent(pair[0], this.root.total[0]),
    ];
  }

  formatPair(pair: Pair): string {
    const [first, second] = this.formatColumns(pair);
    if (this.report.diff) return `${first} → ${second}`;
    const samples = this.tab.unit === "counts" ? "" : `, ${pair[1]} sample${pair[1] === 1 ? "" : "s"}`;
    return `${first} (${second})${samples}`;
  }
}
