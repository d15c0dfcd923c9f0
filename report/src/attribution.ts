// Charges each sample to its nearest application frame, by the same rules as `jvmprof summary`.

import { CalleeRole, type EventTab, NameRole, type Pair, type Report } from "./data";

/** The thread state, which only wall-clock samples have. */
export type ThreadState = "" | "running" | "waiting";

/** The samples that end in one node of the call tree. */
export interface Leaf {
  node: number;
  state: ThreadState;
  amount: Pair;
}

/** The cost of an application method, including its calls into the JDK and into libraries. */
export interface Attribution {
  /** An index into `Report.methods`. The samples without an application frame have that of `Report.outsideName`. */
  method: number;
  state: ThreadState;
  amount: Pair;
  leaves: Leaf[];
}

/** What an application method's cost is mostly spent in. Callees and classes are indices into `Report.methods`. */
export interface Explanation {
  /** The method's heaviest frame name. With `--lines` a method has a name for each line. */
  name: number;
  line?: number;
  /** The leaf, or else the innermost public callee, that has over half of the cost. */
  mostlyIn?: number;
  /** The direct callee that has over half of the cost. */
  through?: number;
  /** The class of object or lock that has over half of the cost. */
  objectClass?: number;
}

export class Tally {
  private readonly weights = new Map<number, number>();

  add(key: number, weight: number): void {
    this.weights.set(key, (this.weights.get(key) ?? 0) + weight);
  }

  /** The key with the most weight, if that is over `threshold`. Of equal ones, the greatest key wins. */
  heaviest(threshold = -1): number | undefined {
    let [best, most]: [number | undefined, number] = [undefined, threshold];
    for (const [key, weight] of this.weights)
      if (weight > most || (weight === most && best !== undefined && key > best)) [best, most] = [key, weight];
    return best;
  }
}

export class Attributor {
  /** For each node, the nearest application frame at or above it, or 0. */
  private readonly ownerOf: Int32Array;
  /** Scratch space for `explain`, indexed by method. */
  private readonly callees: { weight: Float64Array; depth: Int32Array; lastLeaf: Int32Array };
  private leafCount = 0;

  constructor(
    private readonly report: Report,
    private readonly kind: EventTab["kind"],
    private readonly hidden: Set<number>,
    private readonly weightOf: (first: number, second: number) => number,
  ) {
    const [{ parent, name }, { length }] = [report.nodes, report.methods];
    this.ownerOf = new Int32Array(parent.length);
    for (let node = 1; node < parent.length; node++) {
      const isOwn = report.roles[name[node]] === NameRole.application && !hidden.has(name[node]);
      this.ownerOf[node] = isOwn ? node : this.ownerOf[parent[node]];
    }
    this.callees = {
      weight: new Float64Array(length),
      depth: new Int32Array(length),
      lastLeaf: new Int32Array(length),
    };
  }

  /** Returns a row for each application method and thread state, heaviest first. */
  rank(leaves: Leaf[]): Attribution[] {
    const { nodes, methods, methodOf, outsideName } = this.report;
    const rows = { "": new Map<number, Attribution>(), running: new Map(), waiting: new Map() };
    const found: Attribution[] = [];
    for (const leaf of leaves) {
      const [owner, { state }] = [this.ownerOf[leaf.node], leaf];
      const method = methodOf[owner ? nodes.name[owner] : outsideName];
      let row = rows[state].get(method) as Attribution | undefined;
      if (!row) {
        rows[state].set(method, (row = { method, state, amount: [0, 0], leaves: [] }));
        found.push(row);
      }
      row.amount[0] += leaf.amount[0];
      row.amount[1] += leaf.amount[1];
      row.leaves.push(leaf);
    }
    const key = (row: Attribution): string => `${methods[row.method]} ${row.state}`;
    return found.sort((a, b) => this.weightOf(...b.amount) - this.weightOf(...a.amount) || (key(a) < key(b) ? -1 : 1));
  }

  isRunning({ state }: Attribution): boolean {
    return this.kind === "cpu" || state === "running";
  }

  /** Native callees count only for running threads, because every wait and every allocation ends in the same few. */
  explain(row: Attribution): Explanation {
    const { nodes, roles, calleeRoles, methodOf, outsideName } = this.report;
    const [{ weight, depth, lastLeaf }, isRunning] = [this.callees, this.isRunning(row)];
    const [names, lines, classes, directCallees] = [new Tally(), new Tally(), new Tally(), new Tally()];
    const [leaves, publicMethods] = [new Tally(), new Set<number>()];
    const [seen, firstLeaf] = [[] as number[], this.leafCount + 1];
    for (const leaf of row.leaves) {
      const [owner, amount, id] = [this.ownerOf[leaf.node], this.weightOf(...leaf.amount), ++this.leafCount];
      let [height, outermost] = [0, -1];
      for (let node = leaf.node; node !== owner; node = nodes.parent[node]) height++;
      for (let node = leaf.node; node !== owner; node = nodes.parent[node], height--) {
        const [role, method] = [roles[nodes.name[node]], methodOf[nodes.name[node]]];
        if (this.hidden.has(nodes.name[node])) continue;
        if (role === NameRole.class) classes.add(method, amount);
        const calleeRole = calleeRoles[nodes.name[node]];
        if (calleeRole === CalleeRole.skipped || (calleeRole === CalleeRole.native && !isRunning)) continue;
        if (calleeRole === CalleeRole.runner && !owner) continue;
        if (calleeRole === CalleeRole.public) publicMethods.add(method);
        if (outermost < 0) leaves.add(method, amount);
        outermost = method;
        if (lastLeaf[method] === id) continue;
        if (lastLeaf[method] < firstLeaf) {
          seen.push(method);
          weight[method] = depth[method] = 0;
        }
        weight[method] += amount;
        [depth[method], lastLeaf[method]] = [Math.max(depth[method], height), id];
      }
      if (!owner) continue;
      names.add(nodes.name[owner], amount);
      lines.add(nodes.line[owner], amount);
      if (outermost >= 0) directCallees.add(outermost, amount);
    }
    const half = this.weightOf(...row.amount) / 2;
    const majorities = seen.filter((method) => weight[method] > half);
    const publicFirst = (a: number, b: number): number => Number(publicMethods.has(b)) - Number(publicMethods.has(a));
    majorities.sort((a, b) => publicFirst(a, b) || weight[a] - weight[b] || depth[b] - depth[a] || b - a);
    return {
      name: names.heaviest() ?? outsideName,
      line: lines.heaviest() || undefined,
      mostlyIn: leaves.heaviest(half) ?? majorities.at(0),
      through: directCallees.heaviest(half),
      objectClass: classes.heaviest(half),
    };
  }
}
