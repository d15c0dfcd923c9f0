// Amounts by method. A stack counts once for a method, however often that is in it.

import { type Calls, outermost } from "./calls";
import type { Pair } from "./data";

export interface MethodRow {
  name: number;
  own: Pair;
  total: Pair;
}

function add(sum: Pair, amounts: Pair<Float64Array>, node: number): void {
  sum[0] += amounts[0][node];
  sum[1] += amounts[1][node];
}

export function methodRows({ name, parent, own, total, firstChild, nextSibling }: Calls, count: number): MethodRow[] {
  const [rows, open] = [new Array<MethodRow | undefined>(count), new Int32Array(count)];
  let node = firstChild[0];
  while (node) {
    const row = (rows[name[node]] ??= { name: name[node], own: [0, 0], total: [0, 0] });
    add(row.own, own, node);
    if (open[name[node]]++ === 0) add(row.total, total, node);
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      open[name[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return rows.filter((row) => row !== undefined);
}

/** Callers are those of its outermost frame in each stack; callees and lines are those of its innermost. */
export interface Surroundings {
  callers: Map<number, Pair>;
  callees: Map<number, Pair>;
  lines: Map<number, Pair>;
}

export function surroundings(calls: Calls, method: number): Surroundings {
  const { name, parent, line } = calls;
  const found: Surroundings = { callers: new Map(), callees: new Map(), lines: new Map() };
  const note = (map: Map<number, Pair>, key: number, amounts: Pair<Float64Array>, node: number): void => {
    if (amounts[0][node] + amounts[1][node] === 0) return;
    const sum = map.get(key) ?? [0, 0];
    add(sum, amounts, node);
    map.set(key, sum);
  };
  for (const node of outermost(calls, (other) => other === method)) {
    if (parent[node]) note(found.callers, name[parent[node]], calls.total, node);
  }
  // What lies under each node without passing through the method again.
  const rest: Pair<Float64Array> = [calls.own[0].slice(), calls.own[1].slice()];
  for (let node = parent.length - 1; node > 0; node--) {
    if (name[node] === method) {
      if (line[node]) note(found.lines, line[node], rest, node);
      continue;
    }
    if (name[parent[node]] === method) note(found.callees, name[node], rest, node);
    rest[0][parent[node]] += rest[0][node];
    rest[1][parent[node]] += rest[1][node];
  }
  return found;
}
