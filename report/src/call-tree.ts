// The call tree with the amounts of the selected samples, and its transformations.

import { type CallNodes, NameRole, type Pair, type Report } from "./data";

export interface CallTree extends CallNodes {
  self: Pair<Float64Array>;
  total: Pair<Float64Array>;
  /** The child lists hold only nodes that have samples. Node 0 ends a list. */
  firstChild: Int32Array;
  nextSibling: Int32Array;
}

export function buildCallTree(nodes: CallNodes, self: Pair<Float64Array>): CallTree {
  const { parent } = nodes;
  const [first, second] = [self[0].slice(), self[1].slice()];
  const [firstChild, nextSibling] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = parent.length - 1; node > 0; node--) {
    if (first[node] + second[node] === 0) continue;
    const caller = parent[node];
    first[caller] += first[node];
    second[caller] += second[node];
    nextSibling[node] = firstChild[caller];
    firstChild[caller] = node;
  }
  return { ...nodes, self, total: [first, second], firstChild, nextSibling };
}

/** Removes the frames with these names. Their self amounts and their callees move to their callers. */
export function hideFrames(callTree: CallTree, names: number[]): CallTree {
  const hidden = new Set(names);
  const [parent, visibleNode] = [callTree.parent.slice(), new Int32Array(callTree.parent.length)];
  const self: Pair<Float64Array> = [new Float64Array(parent.length), new Float64Array(parent.length)];
  for (let node = 0; node < parent.length; node++) {
    parent[node] = visibleNode[parent[node]];
    visibleNode[node] = hidden.has(callTree.name[node]) ? parent[node] : node;
    self[0][visibleNode[node]] += callTree.self[0][node];
    self[1][visibleNode[node]] += callTree.self[1][node];
  }
  return buildCallTree({ ...callTree, parent }, self);
}

export function isKeptByFold(role: number): boolean {
  return role === NameRole.application || role === NameRole.class || role === NameRole.grouping;
}

/**
 * Folds every frame that is not the application's into the application frame that called it. Threads, labels and
 * classes stay. A stack without an application frame becomes one frame, which is named `outsideName`.
 */
export function foldLibraries(callTree: CallTree, { roles, outsideName }: Report): CallTree {
  const { length } = callTree.parent;
  const [parent, name] = [callTree.parent.slice(), callTree.name.slice()];
  const self: Pair<Float64Array> = [new Float64Array(length), new Float64Array(length)];
  /** For each node, the node that takes its samples. */
  const target = new Int32Array(length);
  for (let node = 0; node < length; node++) {
    const [role, caller] = [roles[name[node]], target[parent[node]]];
    const isOutside = name[caller] === outsideName;
    parent[node] = role === NameRole.application && isOutside ? parent[caller] : caller;
    if (node === 0 || isKeptByFold(role)) target[node] = node;
    else if (isOutside || roles[name[caller]] === NameRole.application) target[node] = caller;
    else [target[node], name[node]] = [node, outsideName];
    self[0][target[node]] += callTree.self[0][node];
    self[1][target[node]] += callTree.self[1][node];
  }
  return buildCallTree({ ...callTree, parent, name }, self);
}

/** Moves each recursive call up beside the method's outer frame, so that the two merge into one box. */
export function collapseRecursion(callTree: CallTree): CallTree {
  const { name, total } = callTree;
  const parent = callTree.parent.slice();
  for (let node = 1; node < parent.length; node++) {
    if (total[0][node] + total[1][node] === 0) continue;
    let ancestor = parent[node];
    while (ancestor !== 0 && name[ancestor] !== name[node]) ancestor = parent[ancestor];
    if (ancestor !== 0) parent[node] = parent[ancestor];
  }
  return buildCallTree({ ...callTree, parent }, callTree.self);
}

/** The matching nodes that have no matching ancestor, so that no sample is counted twice. */
export function outermostMatches({ parent, name }: CallTree, matches: (name: number) => boolean): number[] {
  const [isInside, found] = [new Uint8Array(parent.length), [] as number[]];
  for (let node = 1; node < parent.length; node++) {
    if (isInside[parent[node]]) isInside[node] = 1;
    else if (matches(name[node])) isInside[node] = Math.sign(found.push(node));
  }
  return found;
}

export function sumOverNodes(amounts: Pair<Float64Array>, nodes: number[]): Pair {
  const result: Pair = [0, 0];
  for (const node of nodes) {
    result[0] += amounts[0][node];
    result[1] += amounts[1][node];
  }
  return result;
}
