// The frames that the graph shows. Each merges the nodes of one name, and finds its children when they are needed.

import { type Calls, sum } from "./calls";
import { ALL, type Pair } from "./data";

export interface Graph {
  calls: Calls;
  isReversed: boolean;
  widthOf(first: number, second: number): number;
  /** Scratch room, by name: a box's place among the children that are being found. */
  places: Int32Array;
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
    root.width = graph.widthOf(...root.total);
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

  /** Widest first. */
  get children(): Box[] {
    return (this.known ??= this.findChildren());
  }

  /** A zoom asks this of thousands of boxes, before the browser has optimised it. */
  private findChildren(): Box[] {
    const { graph, nodes, ends, amounts } = this;
    const { name, parent, own, firstChild, nextSibling } = graph.calls;
    const children: Box[] = [];
    const add = (node: number, end: number): void => {
      let child = children.at(graph.places[name[node]]);
      if (child?.name !== name[node]) {
        graph.places[name[node]] = children.length;
        children.push((child = new Box(graph, name[node], this)));
      }
      child.nodes.push(node);
      child.ends.push(end);
      child.total[0] += amounts[0][end];
      child.total[1] += amounts[1][end];
    };
    if (!graph.isReversed) {
      for (const node of nodes) for (let child = firstChild[node]; child; child = nextSibling[child]) add(child, child);
    } else if (this.parent) {
      nodes.forEach((node, index) => parent[node] && add(parent[node], ends[index]));
    } else {
      for (let node = 1; node < parent.length; node++) if (own[0][node] + own[1][node] > 0) add(node, node);
    }
    for (const child of children) child.width = graph.widthOf(child.total[0], child.total[1]);
    return children.length > 1 ? children.sort((a, b) => b.width - a.width || a.name - b.name) : children;
  }

  /** By mode: how much of its width it ran in that. */
  modes(): number[] {
    const { nodes, ends, graph, amounts } = this;
    const widths: number[] = [];
    for (let index = 0; index < ends.length; index++) {
      const mode = graph.calls.mode[nodes[index]];
      while (widths.length <= mode) widths.push(0);
      widths[mode] += graph.widthOf(amounts[0][ends[index]], amounts[1][ends[index]]);
    }
    return widths;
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
