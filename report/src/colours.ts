// Frame colours. The hues are lighter forms of the Okabe-Ito palette, which colour-blind readers can tell apart.

import type { Box } from "./box";
import type { FrameKind } from "./data";
import type { Model } from "./model";

type DiffKind = "more" | "new" | "less" | "gone" | "same";
type HeapKind = "own" | "jdk" | "root";
type Kind = FrameKind | DiffKind | HeapKind;

export const FRAME_TEXT_COLOUR = "#14171a";

/** The colour of the line under an application frame. */
export const APPLICATION_MARK_COLOUR = "#5b2a86";

export const COLOURS: Record<Kind, [colour: string, legend: string]> = {
  interpreted: ["#f5ec7a", "interpreted"],
  c1: ["#7cc4ee", "C1"],
  c2: ["#3fbf9a", "C2"],
  compiled: ["#3fbf9a", "compiled"],
  java: ["#8fd9c0", "Java"],
  inlined: ["#c6eee0", "inlined"],
  native: ["#e8834d", "native"],
  vm: ["#dba3c4", "JVM"],
  kernel: ["#f0b63f", "kernel"],
  other: ["#c9ced5", "other"],
  more: ["#f5b26b", "▲ more"],
  new: ["#e8834d", "▲ new"],
  less: ["#a5d5f3", "▼ less"],
  gone: ["#5aa5dc", "▼ gone"],
  same: ["#d5d9df", "within noise"],
  own: ["#3fbf9a", "application and libraries"],
  jdk: ["#a5d5f3", "JDK and primitive arrays"],
  root: ["#c9ced5", "classes, threads and other roots"],
};

export const DIFF_KINDS: DiffKind[] = ["more", "new", "less", "gone", "same"];

export const HEAP_KINDS: HeapKind[] = ["own", "jdk", "root"];

const kindCache = new WeakMap<Box, Kind>();

/** A heap's frame starts with its class, unless it is a root: a class, a thread, a stack frame or a heading. */
function heapKindOf(name: string): HeapKind {
  if (/^(all$|\[|class |thread |native code$|\S+:\d+$)/.test(name)) return "root";
  return /^((java|javax|jdk|sun)\.|[a-z]+\[\])/.test(name) ? "jdk" : "own";
}

function diffKindOf(model: Model, box: Box): DiffKind {
  const { base, new: now, change, margin } = model.estimate(box.total);
  if (Math.abs(change) <= margin) return "same";
  return change > 0 ? (base > 0 ? "more" : "new") : now > 0 ? "less" : "gone";
}

/** The frame kind with the most weight in a box, whose method may have run at several tiers. */
function dominantKind(model: Model, box: Box): FrameKind {
  const sums: Partial<Record<FrameKind, number>> = {};
  let dominant: FrameKind = "other";
  if (box.name === model.report.outsideName) return dominant;
  box.widthsByMode().forEach((width, mode) => {
    const { kind } = model.report.calls.modes[mode];
    const sum = (sums[kind] = (sums[kind] ?? 0) + width);
    if (sum > (sums[dominant] ?? 0)) dominant = kind;
  });
  return dominant;
}

export function kindOf(model: Model, box: Box): Kind {
  if (model.report.heap) return heapKindOf(model.nameOf(box.name));
  const kind = kindCache.get(box) ?? (model.report.diff ? diffKindOf(model, box) : dominantKind(model, box));
  kindCache.set(box, kind);
  return kind;
}
