// The tree of calls with the amounts of the chosen samples, and what can be done to its shape.

import type { Nodes, Pair } from "./data";

export interface Calls extends Nodes {
  own: Pair<Float64Array>;
  total: Pair<Float64Array>;
  /** These link only nodes that have samples. 0 ends a list. */
  firstChild: Int32Array;
  nextSibling: Int32Array;
}

export function addUp(nodes: Nodes, own: Pair<Float64Array>): Calls {
  const { parent } = nodes;
  const [first, second] = [own[0].slice(), own[1].slice()];
  const [firstChild, nextSibling] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = parent.length - 1; node > 0; node--) {
    if (first[node] + second[node] === 0) continue;
    const above = parent[node];
    first[above] += first[node];
    second[above] += second[node];
    nextSibling[node] = firstChild[above];
    firstChild[above] = node;
  }
  return { ...nodes, own, total: [first, second], firstChild, nextSibling };
}

/** Frames of these names give their own amounts, and their callees, to their callers. */
export function hide(calls: Calls, names: number[]): Calls {
  const hidden = new Set(names);
  const [parent, heir] = [calls.parent.slice(), new Int32Array(calls.parent.length)];
  const own: Pair<Float64Array> = [new Float64Array(parent.length), new Float64Array(parent.length)];
  for (let node = 0; node < parent.length; node++) {
    parent[node] = heir[parent[node]];
    heir[node] = hidden.has(calls.name[node]) ? parent[node] : node;
    own[0][heir[node]] += calls.own[0][node];
    own[1][heir[node]] += calls.own[1][node];
  }
  return addUp({ ...calls, parent }, own);
}

/** A call of a method that is on the stack already takes the place of the earlier one. */
export function collapseRecursion(calls: Calls): Calls {
  const { name, total } = calls;
  const parent = calls.parent.slice();
  for (let node = 1; node < parent.length; node++) {
    if (total[0][node] + total[1][node] === 0) continue;
    let earlier = parent[node];
    while (earlier !== 0 && name[earlier] !== name[node]) earlier = parent[earlier];
    if (earlier !== 0) parent[node] = parent[earlier];
  }
  return addUp({ ...calls, parent }, calls.own);
}

/** The nodes that match and have no match among their callers, so that no sample is under two of them. */
export function outermost({ parent, name }: Calls, matches: (name: number) => boolean): number[] {
  const [isInside, found] = [new Uint8Array(parent.length), [] as number[]];
  for (let node = 1; node < parent.length; node++) {
    if (isInside[parent[node]]) isInside[node] = 1;
    else if (matches(name[node])) isInside[node] = Math.sign(found.push(node));
  }
  return found;
}

export function sum(amounts: Pair<Float64Array>, nodes: number[]): Pair {
  const result: Pair = [0, 0];
  for (const node of nodes) {
    result[0] += amounts[0][node];
    result[1] += amounts[1][node];
  }
  return result;
}
