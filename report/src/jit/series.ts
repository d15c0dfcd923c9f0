// The three charts' lines.

import { amount } from "../words";
import type { Run } from "./data";

/** Those of the parts, of which the first five are the tiers. They are Okabe and Ito's. */
export const PART_COLOURS = [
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
/** With fewer slots in a step, the time at each tier shows only chance. */
const MOST_STEPS = 80;

export interface Series {
  label: string;
  colour: string;
  /** Each value holds from its time on. */
  points: [time: number, value: number][];
}

export interface Chart {
  id: string;
  title: string;
  isStacked?: boolean;
  words(value: number): string;
  series(run: Run, span: number[]): Series[];
}

function compiled(run: Run): Series[] {
  return TIERS.map((tier) => {
    const done = run.compilations.filter((it) => it.tier === tier && it.size !== undefined);
    const ends = done.map((it) => it.start + (it.duration ?? 0)).sort((a, b) => a - b);
    return { label: run.parts[tier], colour: PART_COLOURS[tier], points: ends.map((end, index) => [end, index + 1]) };
  });
}

function running({ cpu, parts, slotMillis }: Run, [from, to]: number[]): Series[] {
  const slots = Math.max(1, Math.round((to - from) / slotMillis / MOST_STEPS));
  const steps = Array.from({ length: Math.ceil(cpu.length / slots) }, (_, step) =>
    cpu.slice(step * slots, (step + 1) * slots),
  );
  return parts.map((label, part) => ({
    label,
    colour: PART_COLOURS[part],
    points: steps.map((inStep, step) => [
      step * slots * slotMillis,
      inStep.reduce((sum, slot) => sum + slot[part], 0) / (slots * slotMillis * 1e6),
    ]),
  }));
}

function spent({ cpu, parts, slotMillis }: Run): Series[] {
  return parts.slice(0, FIRST_OTHER_PART).map((label, part) => {
    let sum = 0;
    return {
      label,
      colour: PART_COLOURS[part],
      points: cpu.map((slot, index) => [index * slotMillis, (sum += slot[part])]),
    };
  });
}

function queued({ queues }: Run): Series[] {
  return queues.map((points, index) => ({ label: `C${index + 1}`, colour: PART_COLOURS[3 + index], points }));
}

/** Sums are easier to compare between two runs than rates. */
export function chartsFor(runs: Run[]): Chart[] {
  const cores = (value: number): string => `${value.toFixed(2)} cores`;
  return [
    { id: "compiled", title: "Compilations so far", words: String, series: compiled },
    runs.length === 1
      ? { id: "running", title: "CPU time by tier", isStacked: true, words: cores, series: running }
      : { id: "running", title: "CPU time so far", words: (value) => amount(value, "nanoseconds"), series: spent },
    { id: "queued", title: "Queue lengths", words: String, series: queued },
  ];
}

export function valueAt({ points }: Series, time: number): number {
  return points.findLast((point) => point[0] <= time)?.[1] ?? 0;
}

/** The series must have the same times. The highest comes first, so that the others are drawn over it. */
export function stack(all: Series[]): Series[] {
  const sums: number[] = [];
  const raise = ({ points }: Series): Series["points"] =>
    points.map(([time, value], step) => [time, (sums[step] = (sums.at(step) ?? 0) + value)]);
  return all.map((series) => ({ ...series, points: raise(series) })).reverse();
}
