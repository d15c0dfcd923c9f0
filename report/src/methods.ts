// Amounts by method. A stack counts once for a method, however often that is in it.

import type { Calls } from "./calls";
import type { Pair } from "./data";

const NO_CALL = -1;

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
  const { name, parent, line, total, firstChild, nextSibling } = calls;
  const found: Surroundings = { callers: new Map(), callees: new Map(), lines: new Map() };
  const note = (map: Map<number, Pair>, key: number, node: number, sign: number): void => {
    let sum = map.get(key);
    if (!sum) map.set(key, (sum = [0, 0]));
    sum[0] += sign * total[0][node];
    sum[1] += sign * total[1][node];
  };
  const known = new Int32Array(parent.length);
  /** The call out of the method's nearest frame that a node lies under. */
  const callAbove = (node: number): number => {
    let top = node;
    while (top && !known[top] && name[parent[top]] !== method) top = parent[top];
    const call = top ? known[top] || top : NO_CALL;
    for (; node !== top; node = parent[node]) known[node] = call;
    return call;
  };
  for (let node = name.indexOf(method); node > 0; node = name.indexOf(method, node + 1)) {
    if (total[0][node] + total[1][node] === 0) continue;
    note(found.lines, line[node], node, 1);
    for (let child = firstChild[node]; child; child = nextSibling[child]) note(found.callees, name[child], child, 1);
    const call = callAbove(node);
    if (call !== NO_CALL) {
      note(found.lines, line[parent[call]], node, -1);
      note(found.callees, name[call], node, -1);
    } else if (parent[node]) note(found.callers, name[parent[node]], node, 1);
  }
  found.lines.delete(0);
  for (const map of [found.callees, found.lines])
    for (const [key, [first, second]] of map) if (first + second <= 0) map.delete(key);
  return found;
}
