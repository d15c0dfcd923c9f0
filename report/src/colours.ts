// What a frame's colour says. The hues are lighter forms of Okabe and Ito's, which the colour-blind can tell apart.

import type { Box } from "./box";
import type { Kind } from "./data";
import type { Model } from "./model";

type Change = "more" | "new" | "less" | "gone" | "same";

export const INK = "#14171a";

export const COLOURS: Record<Kind | Change, [colour: string, legend: string]> = {
  interpreted: ["#f5ec7a", "interpreted"],
  c1: ["#7cc4ee", "C1"],
  c2: ["#3fbf9a", "C2"],
  compiled: ["#3fbf9a", "compiled"],
  java: ["#8fd9c0", "Java"],
  inlined: ["#c6eee0", "inlined"],
  native: ["#e8834d", "native"],
  vm: ["#dba3c4", "VM"],
  kernel: ["#f0b63f", "kernel"],
  other: ["#c9ced5", "no code"],
  more: ["#f5b26b", "▲ more"],
  new: ["#e8834d", "▲ new"],
  less: ["#a5d5f3", "▼ less"],
  gone: ["#5aa5dc", "▼ gone"],
  same: ["#d5d9df", "within noise"],
};

export const CHANGES: Change[] = ["more", "new", "less", "gone", "same"];

const kinds = new WeakMap<Box, Kind | Change>();

function changeOf(model: Model, box: Box): Change {
  const { base, new: now, change, margin } = model.estimate(box.total);
  if (Math.abs(change) <= margin) return "same";
  return change > 0 ? (base > 0 ? "more" : "new") : now > 0 ? "less" : "gone";
}

/** A method that ran in several ways has the kind of the commonest. */
function commonestKind(model: Model, box: Box): Kind {
  const sums: Partial<Record<Kind, number>> = {};
  let commonest: Kind = "other";
  box.modes().forEach((width, mode) => {
    const { kind } = model.report.calls.modes[mode];
    const sum = (sums[kind] = (sums[kind] ?? 0) + width);
    if (sum > (sums[commonest] ?? 0)) commonest = kind;
  });
  return commonest;
}

export function kindOf(model: Model, box: Box): Kind | Change {
  const kind = kinds.get(box) ?? (model.report.diff ? changeOf(model, box) : commonestKind(model, box));
  kinds.set(box, kind);
  return kind;
}
