// Self and total amounts by method. A sample counts once for a method, even if the method recurses.

import type { CallTree } from "./call-tree";
import type { Pair } from "./data";

const NO_CALL = -1;

export interface MethodRow {
  name: number;
  self: Pair;
  total: Pair;
}

function add(sum: Pair, amounts: Pair<Float64Array>, node: number): void {
  sum[0] += amounts[0][node];
  sum[1] += amounts[1][node];
}

export function methodRows(
  { name, parent, self, total, firstChild, nextSibling }: CallTree,
  count: number,
): MethodRow[] {
  const [rows, framesOnStack] = [new Array<MethodRow | undefined>(count), new Int32Array(count)];
  let node = firstChild[0];
  while (node) {
    const row = (rows[name[node]] ??= { name: name[node], self: [0, 0], total: [0, 0] });
    add(row.self, self, node);
    if (framesOnStack[name[node]]++ === 0) add(row.total, total, node);
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      framesOnStack[name[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return rows.filter((row) => row !== undefined);
}

/** Under recursion, callers come from the method's outermost frame, and callees and lines from its innermost. */
export interface MethodDetails {
  callers: Map<number, Pair>;
  callees: Map<number, Pair>;
  lines: Map<number, Pair>;
}

export function methodDetails(callTree: CallTree, method: number): MethodDetails {
  const { name, parent, line, total, firstChild, nextSibling } = callTree;
  const found: MethodDetails = { callers: new Map(), callees: new Map(), lines: new Map() };
  const addTotal = (map: Map<number, Pair>, key: number, node: number, sign: number): void => {
    let sum = map.get(key);
    if (!sum) map.set(key, (sum = [0, 0]));
    sum[0] += sign * total[0][node];
    sum[1] += sign * total[1][node];
  };
  const callAboveCache = new Int32Array(parent.length);
  /** Finds the nearest frame of the method above `node`, and returns that frame's child on the way to `node`. */
  const callAbove = (node: number): number => {
    let top = node;
    while (top && !callAboveCache[top] && name[parent[top]] !== method) top = parent[top];
    const call = top ? callAboveCache[top] || top : NO_CALL;
    for (; node !== top; node = parent[node]) callAboveCache[node] = call;
    return call;
  };
  for (let node = name.indexOf(method); node > 0; node = name.indexOf(method, node + 1)) {
    if (total[0][node] + total[1][node] === 0) continue;
    addTotal(found.lines, line[node], node, 1);
    for (let child = firstChild[node]; child; child = nextSibling[child])
      addTotal(found.callees, name[child], child, 1);
    const call = callAbove(node);
    if (call !== NO_CALL) {
      addTotal(found.lines, line[parent[call]], node, -1);
      addTotal(found.callees, name[call], node, -1);
    } else if (parent[node]) addTotal(found.callers, name[parent[node]], node, 1);
  }
  found.lines.delete(0);
  for (const map of [found.callees, found.lines])
    for (const [key, [first, second]] of map) if (first + second <= 0) map.delete(key);
  return found;
}
