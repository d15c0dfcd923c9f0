// The JIT data of one run. Points in time arrive in microseconds and durations in nanoseconds; both become milliseconds.

import { ShortNames } from "../short-names";

/** A run as jvmprof embeds it. A string is an index into `texts`, and -1 marks an unknown value. */
export interface PackedRun {
  file: string;
  notes: string[];
  texts: string[];
  /** Each entry has the fields of a `Compilation`, and the concatenated fields of its `CallSite`s. */
  compilations: [fields: number[], calls: number[]][];
  deopts: [method: number, time: number, text: number, id: number][];
  /** The lengths of C1's and of C2's compile queue over time. */
  queues: [time: number, length: number][][];
  /** The names of the parts into which CPU time is split. The first five are tiers 0 to 4. */
  parts: string[];
  slotMillis: number;
  /** The sampling interval of CPU time. */
  intervalNanos: number;
  /** For each time slot, the CPU nanoseconds of each part. */
  cpu: number[][];
  stuck: { method: string; amount: number; detail: string }[];
}

export interface Compilation {
  id: number;
  method: string;
  tier: number;
  isOsr: boolean;
  start: number;
  duration?: number;
  wait?: number;
  size?: number;
  thread?: string;
  failure?: string;
  eliminated: [allocations: number, locks: number];
  calls(): CallSite[];
}

export interface CallSite {
  depth: number;
  bci: number;
  method: string;
  decision: string;
  reason: string;
}

export interface JitRun extends Omit<PackedRun, "texts" | "compilations" | "deopts"> {
  /** The compilations, sorted by start time. */
  compilations: Compilation[];
  deopts: { method: string; time: number; text: string; id: number }[];
  end: number;
  /** The short names of the methods of all runs. */
  names: ShortNames;
}

export const NOT_INLINED = "not inlined";
const DECISIONS = ["inlined", "intrinsic", NOT_INLINED];
const CALL_FIELDS = 5;

export function unpackRuns(runs: PackedRun[]): JitRun[] {
  const methods = runs.flatMap((run) => [...run.texts, ...run.stuck.map((entry) => entry.method)]);
  const names = new ShortNames(methods, false);
  return runs.map((run) => unpackRun(run, names));
}

function unpackRun({ texts, ...run }: PackedRun, names: ShortNames): JitRun {
  const optional = (value: number, unit = 1): number | undefined => (value < 0 ? undefined : value / unit);
  const callsOf = (fields: number[]): CallSite[] =>
    Array.from({ length: fields.length / CALL_FIELDS }, (_, index) => {
      const [depth, bci, method, decision, reason] = fields.slice(index * CALL_FIELDS, (index + 1) * CALL_FIELDS);
      return { depth, bci, method: texts[method], decision: DECISIONS[decision], reason: texts[reason] };
    });
  const compilations = run.compilations.map(
    ([
      [id, method, tier, osr, start, duration, wait, size, thread, failure, allocations, locks],
      calls,
    ]): Compilation => ({
      id,
      method: texts[method],
      tier,
      isOsr: osr > 0,
      start: start / 1000,
      duration: optional(duration, 1e6),
      wait: optional(wait, 1e6),
      size: optional(size),
      thread: texts[thread],
      failure: texts[failure],
      eliminated: [allocations, locks],
      calls: () => callsOf(calls),
    }),
  );
  return {
    ...run,
    names,
    compilations,
    deopts: run.deopts.map(([method, time, text, id]) => ({
      id,
      method: texts[method],
      time: time / 1000,
      text: texts[text],
    })),
    queues: run.queues.map((lengths) => lengths.map(([time, length]) => [time / 1000, length])),
    end: compilations.reduce(
      (end, compilation) => Math.max(end, compilation.start + (compilation.duration ?? 0) + 1),
      run.cpu.length * run.slotMillis,
    ),
  };
}
