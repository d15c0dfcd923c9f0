// The boxes of the flame graph. A box merges sibling nodes of one name, and finds its children lazily.

import { type CallTree, sumOverNodes } from "./call-tree";
import { ROOT_NAME, type Pair } from "./data";

export interface Graph {
  callTree: CallTree;
  isReversed: boolean;
  widthOf(first: number, second: number): number;
  /** Scratch space for `findChildren`: for each frame name, the index of its box among the children. */
  childIndexByName: Int32Array;
}

export class Box {
  readonly nodes: number[] = [];
  /** For each of `nodes`, the node that supplies its weight: itself, or in a reversed graph the leaf of its stack. */
  private readonly weightNodes: number[] = [];
  total: Pair = [0, 0];
  width = 0;
  private cachedChildren?: Box[];

  private constructor(
    private readonly graph: Graph,
    readonly name: number,
    readonly parent?: Box,
  ) {}

  static root(graph: Graph): Box {
    const root = new Box(graph, ROOT_NAME);
    root.nodes.push(0);
    root.total = sumOverNodes(graph.callTree.total, root.nodes);
    root.width = graph.widthOf(...root.total);
    return root;
  }

  private get amounts(): Pair<Float64Array> {
    return this.graph.isReversed ? this.graph.callTree.self : this.graph.callTree.total;
  }

  /** The self amount: that of the samples which have this frame on top of the stack. */
  get self(): Pair {
    if (this.graph.isReversed) return this.parent?.name === ROOT_NAME ? this.total : [0, 0];
    return sumOverNodes(this.graph.callTree.self, this.nodes);
  }

  /** The child boxes, widest first. */
  get children(): Box[] {
    return (this.cachedChildren ??= this.findChildren());
  }

  /** A zoom calls this for thousands of boxes before the browser has optimised it, so it uses plain loops. */
  private findChildren(): Box[] {
    const { graph, nodes, weightNodes, amounts } = this;
    const { name, parent, self, firstChild, nextSibling } = graph.callTree;
    const children: Box[] = [];
    const add = (node: number, weightNode: number): void => {
      let child = children.at(graph.childIndexByName[name[node]]);
      if (child?.name !== name[node]) {
        graph.childIndexByName[name[node]] = children.length;
        children.push((child = new Box(graph, name[node], this)));
      }
      child.nodes.push(node);
      child.weightNodes.push(weightNode);
      child.total[0] += amounts[0][weightNode];
      child.total[1] += amounts[1][weightNode];
    };
    if (!graph.isReversed) {
      for (const node of nodes) for (let child = firstChild[node]; child; child = nextSibling[child]) add(child, child);
    } else if (this.parent) {
      nodes.forEach((node, index) => parent[node] && add(parent[node], weightNodes[index]));
    } else {
      for (let node = 1; node < parent.length; node++) if (self[0][node] + self[1][node] > 0) add(node, node);
    }
    for (const child of children) child.width = graph.widthOf(child.total[0], child.total[1]);
    return children.length > 1 ? children.sort((a, b) => b.width - a.width || a.name - b.name) : children;
  }

  /** The box's width split by execution mode, such as interpreted or C2. The index is the mode. */
  widthsByMode(): number[] {
    const { nodes, weightNodes, graph, amounts } = this;
    const widths: number[] = [];
    for (let index = 0; index < weightNodes.length; index++) {
      const mode = graph.callTree.mode[nodes[index]];
      while (widths.length <= mode) widths.push(0);
      widths[mode] += graph.widthOf(amounts[0][weightNodes[index]], amounts[1][weightNodes[index]]);
    }
    return widths;
  }

  /** Returns a test for whether a box of this graph has a matching frame anywhere below it. */
  findsBelow(matches: (name: number) => boolean): (box: Box) => boolean {
    const { isReversed, callTree } = this.graph;
    const { name, parent, total } = callTree;
    const isFound = new Uint8Array(parent.length);
    for (let step = 1; step < parent.length; step++) {
      const node = isReversed ? step : parent.length - step;
      const [from, to] = isReversed ? [parent[node], node] : [node, parent[node]];
      if (total[0][node] + total[1][node] === 0) continue;
      if (isFound[from] || (from > 0 && matches(name[from]))) isFound[to] = 1;
    }
    const hasAny = name.some((frame, node) => node > 0 && total[0][node] + total[1][node] > 0 && matches(frame));
    return (box) => (box.parent ? box.nodes.some((node) => isFound[node]) : hasAny);
  }

  /** The boxes from the root down to this one. */
  ancestry(): Box[] {
    const boxes: Box[] = [this];
    for (let box = this.parent; box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  path(): number[] {
    return this.ancestry()
      .slice(1)
      .map((box) => box.name);
  }

  /** Follows a path of frame names, and returns the deepest box on it that has samples. */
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
