// The frames that the graph shows. Each merges the nodes of one name, and finds its children when they are needed.

import { type Calls, sum } from "./calls";
import { ALL, type Pair } from "./data";

export interface Graph {
  calls: Calls;
  isReversed: boolean;
  widthOf(amount: Pair): number;
}

export class Box {
  readonly nodes: number[] = [];
  /** For each node, the one whose amount it stands for: itself, or in a reversed graph the top of its stack. */
  private readonly ends: number[] = [];
  total: Pair = [0, 0];
  width = 0;
  private known?: Box[];

  private constructor(
    private readonly graph: Graph,
    readonly name: number,
    readonly parent?: Box,
  ) {}

  static root(graph: Graph): Box {
    const root = new Box(graph, ALL);
    root.nodes.push(0);
    root.total = sum(graph.calls.total, root.nodes);
    root.width = graph.widthOf(root.total);
    return root;
  }

  private get amounts(): Pair<Float64Array> {
    return this.graph.isReversed ? this.graph.calls.own : this.graph.calls.total;
  }

  /** With this frame on top of the stack. */
  get own(): Pair {
    if (this.graph.isReversed) return this.parent?.name === ALL ? this.total : [0, 0];
    return sum(this.graph.calls.own, this.nodes);
  }

  /** Calls `add` with each node that follows one of ours, and with its end. */
  private follow(add: (node: number, end: number) => void): void {
    const { parent, own, firstChild, nextSibling } = this.graph.calls;
    if (!this.graph.isReversed) {
      for (const node of this.nodes)
        for (let child = firstChild[node]; child; child = nextSibling[child]) add(child, child);
    } else if (this.parent) {
      this.nodes.forEach((node, index) => parent[node] && add(parent[node], this.ends[index]));
    } else {
      for (let node = 1; node < parent.length; node++) if (own[0][node] + own[1][node] > 0) add(node, node);
    }
  }

  /** Widest first. */
  get children(): Box[] {
    if (this.known) return this.known;
    const [byName, names] = [new Map<number, Box>(), this.graph.calls.name];
    this.follow((node, end) => {
      let child = byName.get(names[node]);
      if (!child) byName.set(names[node], (child = new Box(this.graph, names[node], this)));
      child.nodes.push(node);
      child.ends.push(end);
    });
    for (const child of byName.values()) {
      child.total = sum(this.amounts, child.ends);
      child.width = this.graph.widthOf(child.total);
    }
    return (this.known = [...byName.values()].sort((a, b) => b.width - a.width || a.name - b.name));
  }

  /** How its width divides among the modes in which it ran, widest first. */
  modes(): [mode: number, width: number][] {
    const [widths, [first, second]] = [new Map<number, number>(), this.amounts];
    this.ends.forEach((end, index) => {
      const mode = this.graph.calls.mode[this.nodes[index]];
      widths.set(mode, (widths.get(mode) ?? 0) + this.graph.widthOf([first[end], second[end]]));
    });
    return [...widths].sort((a, b) => b[1] - a[1]);
  }

  /** From the root to itself. */
  lineage(): Box[] {
    const boxes: Box[] = [this];
    for (let box = this.parent; box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  path(): number[] {
    return this.lineage()
      .slice(1)
      .map((box) => box.name);
  }

  /** As far along the path as there are samples. */
  descend(path: number[]): Box {
    const reached: Box[] = [this];
    for (const name of path) {
      const next = reached[reached.length - 1].children.find((child) => child.name === name);
      if (!next) break;
      reached.push(next);
    }
    return reached[reached.length - 1];
  }
}
