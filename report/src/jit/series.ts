// The data series of the JIT tab's three charts.

import { formatAmount } from "../format";
import type { JitRun } from "./data";

/**
 * The colour of each part of the CPU time, mostly from the Okabe-Ito palette. The first five parts are tiers 0 to 4.
 */
export const CPU_PART_COLOURS = [
  "#e6c619",
  "#cc79a7",
  "#56b4e9",
  "#0072b2",
  "#009e73",
  "#8a6fd1",
  "#8fd9c0",
  "#d55e00",
  "#9da7b3",
];
const FIRST_OTHER_PART = 7;
const TIERS = [1, 2, 3, 4];
/** The CPU chart has at most about this many steps. Shorter steps would mostly show sampling noise. */
const MAX_STEPS = 80;
/** A sample stands for a whole interval, so a step that is not much longer would show more cores than there are. */
const MIN_INTERVALS_PER_STEP = 20;

export interface Series {
  label: string;
  colour: string;
  /** The points of a step function: each value holds until the time of the next point. */
  points: [time: number, value: number][];
}

export interface Chart {
  id: string;
  title: string;
  isStacked?: boolean;
  format(value: number): string;
  series(run: JitRun, span: number[]): Series[];
}

function compilationCounts(run: JitRun): Series[] {
  return TIERS.map((tier) => {
    const succeeded = run.compilations.filter(
      (compilation) => compilation.tier === tier && compilation.size !== undefined,
    );
    const ends = succeeded.map((compilation) => compilation.start + (compilation.duration ?? 0)).sort((a, b) => a - b);
    return {
      label: run.parts[tier],
      colour: CPU_PART_COLOURS[tier],
      points: ends.map((end, index) => [end, index + 1]),
    };
  });
}

function cpuRates({ cpu, parts, slotMillis, intervalNanos }: JitRun, [from, to]: number[]): Series[] {
  const minSlots = Math.ceil((MIN_INTERVALS_PER_STEP * intervalNanos) / 1e6 / slotMillis);
  const slots = Math.max(1, minSlots, Math.round((to - from) / slotMillis / MAX_STEPS));
  const steps = Array.from({ length: Math.ceil(cpu.length / slots) }, (_, step) =>
    cpu.slice(step * slots, (step + 1) * slots),
  );
  return parts.map((label, part) => ({
    label,
    colour: CPU_PART_COLOURS[part],
    points: steps.map((inStep, step) => [
      step * slots * slotMillis,
      inStep.reduce((sum, slot) => sum + slot[part], 0) / (slots * slotMillis * 1e6),
    ]),
  }));
}

function cumulativeCpu({ cpu, parts, slotMillis }: JitRun): Series[] {
  return parts.slice(0, FIRST_OTHER_PART).map((label, part) => {
    let sum = 0;
    return {
      label,
      colour: CPU_PART_COLOURS[part],
      points: cpu.map((slot, index) => [index * slotMillis, (sum += slot[part])]),
    };
  });
}

function queueLengths({ queues }: JitRun): Series[] {
  return queues.map((points, index) => ({ label: `C${index + 1}`, colour: CPU_PART_COLOURS[3 + index], points }));
}

/** With two runs the CPU chart is cumulative, because sums are easier to compare than rates. */
export function chartsFor(runs: JitRun[]): Chart[] {
  const cores = (value: number): string => `${value.toFixed(2)} cores`;
  return [
    { id: "compiled", title: "Compilations so far", format: String, series: compilationCounts },
    runs.length === 1
      ? { id: "running", title: "CPU time by tier", isStacked: true, format: cores, series: cpuRates }
      : {
          id: "running",
          title: "CPU time so far",
          format: (value) => formatAmount(value, "nanoseconds"),
          series: cumulativeCpu,
        },
    { id: "queued", title: "Compile queue lengths", format: String, series: queueLengths },
  ];
}

export function valueAt({ points }: Series, time: number): number {
  return points.findLast((point) => point[0] <= time)?.[1] ?? 0;
}

/** Stacks series that have the same times. The top one comes first, so that the others are drawn over it. */
export function stackSeries(all: Series[]): Series[] {
  const sums: number[] = [];
  const raise = ({ points }: Series): Series["points"] =>
    points.map(([time, value], step) => [time, (sums[step] = (sums.at(step) ?? 0) + value)]);
  return all.map((series) => ({ ...series, points: raise(series) })).reverse();
}
