// Everything that is derived from the report and the view state. Each value is memoized on the state that it uses.

import { type Attribution, Attributor, type Leaf, type ThreadState } from "./attribution";
import { Box } from "./box";
import {
  buildCallTree,
  type CallTree,
  collapseRecursion,
  foldLibraries,
  hideFrames,
  outermostMatches,
  sumOverNodes,
} from "./call-tree";
import { NameRole, ROOT_NAME, type Estimate, type Pair, type Report, type EventTab } from "./data";
import { sumOfBars } from "./latency/data";
import { type MethodRow, methodRows } from "./methods";
import { RegexSearch, type SearchResult } from "./regex-search";
import { ShortNames } from "./short-names";
import type { ViewState } from "./state";
import { formatAmount, formatPercent } from "./format";

/** Changes the view state and adds an entry to the browser's history. Consecutive `isTyping` changes share one. */
export type Update = (change: Partial<ViewState>, isTyping?: boolean) => void;

/** The figures of the samples that pass the filters. */
interface Selection {
  total: Pair;
  /** The weight without the waits of idle threads. */
  busy: number;
  /** The weight of each part that has samples, at its index in `calls.parts`. */
  byPart: (number | undefined)[];
  /** The stacks that are not idle. */
  leaves: Leaf[];
}

export interface MethodChange {
  name: number;
  self: Estimate;
  total: Estimate;
}

export function isBeyondNoise({ change, margin }: Estimate): boolean {
  return Math.abs(change) > margin;
}

const TAB_KEYS: (keyof ViewState)[] = ["tab", "latency", "operation", "versus"];
const FILTER_KEYS: (keyof ViewState)[] = [...TAB_KEYS, "range", "threads", "labels", "hideIdle", "calls"];
export const CALL_TREE_KEYS: (keyof ViewState)[] = [...FILTER_KEYS, "hidden"];
export const GRAPH_KEYS: (keyof ViewState)[] = [...CALL_TREE_KEYS, "appOnly", "collapse", "reverse"];
export const SEARCH_KEYS: (keyof ViewState)[] = ["search", "regex"];

export class Model {
  private readonly cache = new Map<string, [key: string, value: unknown]>();

  private readonly regexSearch: RegexSearch;
  /** How many regular expression searches have ended. Values that depend on the search are computed anew after each. */
  private searchesEnded = 0;
  readonly shortNames: ShortNames;

  constructor(
    private readonly loaded: Report,
    public state: ViewState,
    onSearchResult: () => void,
  ) {
    this.shortNames = new ShortNames([...loaded.calls.names, ...loaded.methods], true);
    this.regexSearch = new RegexSearch(loaded.calls.names, () => {
      this.searchesEnded++;
      onSearchResult();
    });
  }

  memoize<T>(cacheKey: string, fields: (keyof ViewState)[], compute: () => T, width = 0): T {
    const values = fields.map((field) => this.state[field]);
    const key = JSON.stringify([width, fields.includes("search") && this.searchesEnded, values]);
    if (this.cache.get(cacheKey)?.[0] !== key) this.cache.set(cacheKey, [key, compute()]);
    return this.cache.get(cacheKey)?.[1] as T;
  }

  /** When the Latency tab compares calls with typical ones, the report is a diff. */
  get report(): Report {
    if (!this.showsLatency || !this.state.versus) return this.loaded;
    return this.memoize("comparison", FILTER_KEYS, () => {
      const { interval } = this.operation;
      const noise = { usual: [interval * this.typicalScale, interval] as Pair, sigmas: 3, drift: 0.15 };
      const total = { base: 0, new: 0, change: 0, margin: 0 };
      return { ...this.loaded, diff: { total, methods: [], byApplication: [], noise } };
    });
  }

  get showsLatency(): boolean {
    return this.loaded.operations.length > 0 && (this.state.latency || this.loaded.tabs.length === 0);
  }

  get operation(): Report["operations"][number] {
    return this.loaded.operations.at(this.state.operation) ?? this.loaded.operations[0];
  }

  /** The chosen bars of the operation's histogram, as a half-open range. At first they are those of the slow calls. */
  get chosenBars(): Pair {
    const [{ firstSlowBar, counts }, [from, to]] = [this.operation, this.state.calls];
    return from < to && to <= counts.length ? [from, to] : [firstSlowBar, counts.length];
  }

  /** The factor that turns the time of all typical calls into that of as many as are chosen. */
  private get typicalScale(): number {
    const { represented, lastTypicalBar } = this.operation;
    return sumOfBars(represented, this.chosenBars) / (sumOfBars(represented, [0, lastTypicalBar + 1]) || Infinity);
  }

  get tab(): EventTab {
    if (this.showsLatency) {
      const { cells } = this.operation;
      return {
        event: "",
        title: "Latency",
        kind: "latency",
        unit: "nanoseconds",
        quality: "",
        isDoubtful: false,
        cells,
      };
    }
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
    visit: (node: number, thread: number, slot: number, amount: Pair, labelSet: number, part: number) => void,
  ): void {
    const [{ cells }, { columns }] = [this.tab, this.report];
    const [steps, threads, parts, labels, slots, first, second] = [
      cells.nodeSteps,
      cells.threads,
      cells.parts,
      cells.labels,
      cells.slots,
      ...cells.amounts,
    ].map((index) => columns[index]);
    if (this.showsLatency) {
      const [[from, to], { lastTypicalBar }, scale] = [this.chosenBars, this.operation, this.typicalScale];
      for (let cell = 0, node = 0; cell < steps.length; cell++) {
        node += steps[cell];
        const [bar, time] = [slots[cell], first[cell]];
        const [typical, chosen] = [bar <= lastTypicalBar ? time * scale : 0, bar >= from && bar < to ? time : 0];
        if (this.state.versus && typical + chosen > 0) visit(node, 0, bar, [typical, chosen], 0, 0);
        else if (chosen > 0) visit(node, 0, bar, [chosen, second[cell]], 0, 0);
      }
      return;
    }
    const [from, to] = ignored === "range" ? [0, Infinity] : this.slotRange;
    const selectedThreads = new Set(ignored === "threads" ? [] : this.state.threads);
    const matchingSets = ignored === "labels" || this.state.labels.length === 0 ? null : this.matchingLabelSets;
    const hiddenPart = this.state.hideIdle ? this.idlePart : -1;
    for (let cell = 0, node = 0; cell < steps.length; cell++) {
      node += steps[cell];
      if (slots[cell] < from || slots[cell] >= to || parts[cell] === hiddenPart) continue;
      if (matchingSets && !matchingSets[labels[cell]]) continue;
      if (selectedThreads.size === 0 || selectedThreads.has(threads[cell]))
        visit(node, threads[cell], slots[cell], [first[cell], second[cell]], labels[cell], parts[cell]);
    }
  }

  private get idlePart(): number {
    return this.report.calls.parts.indexOf("idle");
  }

  get hasIdleWaits(): boolean {
    return this.memoize("has idle", TAB_KEYS, () => this.report.columns[this.tab.cells.parts].includes(this.idlePart));
  }

  get selection(): Selection {
    return this.memoize("selection", FILTER_KEYS, () => {
      // Unlike the summary, `jvmprof diff` neither leaves idle threads out nor tells thread states apart.
      const [idlePart, isWall] = this.report.diff ? [-1, false] : [this.idlePart, this.tab.kind === "wall"];
      const selection: Selection = { total: [0, 0], busy: 0, byPart: [], leaves: [] };
      // Cells are sorted by node, so the cells of a leaf follow each other, apart from those of the other state.
      const last: Partial<Record<ThreadState, Leaf>> = {};
      this.forEachCell(null, (node, _thread, _slot, amount, _labelSet, part) => {
        selection.total[0] += amount[0];
        selection.total[1] += amount[1];
        selection.byPart[part] = (selection.byPart[part] ?? 0) + amount[0];
        if (part === idlePart) return;
        selection.busy += amount[0];
        const state = isWall ? (this.report.calls.parts[part] as ThreadState) : "";
        let leaf = last[state];
        if (leaf?.node !== node) selection.leaves.push((leaf = last[state] = { node, state, amount: [0, 0] }));
        leaf.amount[0] += amount[0];
        leaf.amount[1] += amount[1];
      });
      return selection;
    });
  }

  get attributor(): Attributor {
    const create = (): Attributor =>
      new Attributor(this.report, this.tab.kind, new Set(this.state.hidden), this.widthOf);
    return this.memoize("attributor", [...TAB_KEYS, "hidden"], create);
  }

  /** The application's methods by their cost, or in a diff those that have changed beyond noise by their change. */
  get applicationRows(): Attribution[] {
    return this.memoize("application rows", CALL_TREE_KEYS, () => {
      let rows = this.attributor.rank(this.selection.leaves);
      if (this.report.diff) {
        const size = ({ amount }: Attribution): number => Math.abs(amount[1] - amount[0]);
        rows = rows.filter((row) => isBeyondNoise(this.changeOf(row))).sort((a, b) => size(b) - size(a));
      }
      return rows.sort((a, b) => Number(this.isOutside(a)) - Number(this.isOutside(b)));
    });
  }

  private get isFiltered(): boolean {
    const { hideIdle, hidden, threads, labels } = this.state;
    return this.showsLatency || (hideIdle && this.hasIdleWaits) || hidden.length + threads.length + labels.length > 0;
  }

  /** The change in an application method's cost. Until a filter applies, it is what `jvmprof diff` found. */
  changeOf(row: Attribution): Estimate {
    const estimate = this.estimate(row.amount);
    if (this.isFiltered || this.isOutside(row)) return estimate;
    const found = this.memoize("application changes", [], () => new Map(this.report.diff?.byApplication));
    return found.get(this.report.methods[row.method]) ?? { ...estimate, margin: Infinity };
  }

  /** Whether the row is that of the samples without an application frame. */
  isOutside({ method }: Attribution): boolean {
    return method === this.report.methodOf[this.report.outsideName];
  }

  get ranksApplication(): boolean {
    return this.report.hasApplication && !this.state.allMethods;
  }

  /** The methods that have changed beyond noise. Until a filter applies, they are those that `jvmprof diff` found. */
  get changedMethods(): MethodChange[] {
    return this.memoize("changes", CALL_TREE_KEYS, () => {
      const { diff, calls } = this.report;
      if (this.isFiltered) {
        return this.methodRows
          .map(({ name, self, total }) => ({ name, self: this.estimate(self), total: this.estimate(total) }))
          .filter(({ self, total }) => isBeyondNoise(self) || isBeyondNoise(total));
      }
      const names = new Map(calls.names.map((text, name) => [text, name]));
      return (diff?.methods ?? []).map(({ method, self, total }) => ({ name: names.get(method) ?? -1, self, total }));
    });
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
      const folded = this.state.appOnly ? foldLibraries(this.callTree, this.report) : this.callTree;
      const callTree = this.state.collapse ? collapseRecursion(folded) : folded;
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

  /** The search ignores case. As plain text, it also takes slashes for the dots in class names. */
  get searchResult(): SearchResult {
    return this.memoize("matches", SEARCH_KEYS, () => {
      const { search, regex } = this.state;
      if (search === "") return { matches: null };
      if (regex) return this.regexSearch.find(search);
      const plain = (text: string): string => text.toLowerCase().replaceAll("/", ".");
      const text = plain(search);
      return { matches: this.report.calls.names.map((name) => plain(name).includes(text)) };
    });
  }

  get searchMatches(): boolean[] | null {
    return this.searchResult.matches;
  }

  get matchedTotal(): Pair | null {
    return this.memoize("matched", [...CALL_TREE_KEYS, ...SEARCH_KEYS], () => {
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

  shortNameOf(name: number): string {
    return this.shortNames.of(this.nameOf(name));
  }

  isApplication(name: number): boolean {
    return this.report.roles[name] === NameRole.application;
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

  /** The lines for a frame's total and self amounts. */
  describeAmounts({ total, self }: { total: Pair; self: Pair }): string[] {
    const [all, own] = this.report.heap ? ["retained", "shallow"] : ["total", "self"];
    return [`${all} ${this.formatPair(total)}`, `${own} ${this.formatPair(self)}`];
  }

  formatPair(pair: Pair): string {
    const [first, second] = this.formatColumns(pair);
    if (this.report.diff) return `${first} → ${second}`;
    // A wait that began before the selected range has weight in the range, but no sample.
    const noun = this.report.heap ? "object" : "sample";
    const samples =
      this.tab.unit === "counts" || (pair[0] > 0 && pair[1] === 0)
        ? ""
        : `, ${pair[1]} ${noun}${pair[1] === 1 ? "" : "s"}`;
    return `${first} (${second})${samples}`;
  }
}
