// What jvmprof tells of the compilers in one run. Times arrive in microseconds and are used in milliseconds.

/** Texts are indices, and -1 is what is not known. */
export interface PackedRun {
  file: string;
  notes: string[];
  texts: string[];
  /** The fields of a `Compilation`, and those of each `Call` in a row. */
  compilations: [fields: number[], calls: number[]][];
  setbacks: [method: number, time: number, text: number][];
  /** Those of C1 and C2. */
  queues: [time: number, length: number][][];
  /** Where CPU time is spent; the first five are the tiers. */
  parts: string[];
  slotMillis: number;
  /** The nanoseconds of each part, in each slot. */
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
  calls(): Call[];
}

export interface Call {
  depth: number;
  bci: number;
  method: string;
  decision: string;
  reason: string;
}

export interface Run extends Omit<PackedRun, "texts" | "compilations" | "setbacks"> {
  /** In the order of their starts. */
  compilations: Compilation[];
  setbacks: { method?: string; time: number; text: string }[];
  end: number;
}

export const REFUSED = "not inlined";
const DECISIONS = ["inlined", "intrinsic", REFUSED];
const CALL_FIELDS = 5;

export function unpackRun({ texts, ...run }: PackedRun): Run {
  const known = (value: number, unit = 1): number | undefined => (value < 0 ? undefined : value / unit);
  const callsOf = (fields: number[]): Call[] =>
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
      duration: known(duration, 1000),
      wait: known(wait, 1000),
      size: known(size),
      thread: texts[thread],
      failure: texts[failure],
      eliminated: [allocations, locks],
      calls: () => callsOf(calls),
    }),
  );
  return {
    ...run,
    compilations,
    setbacks: run.setbacks.map(([method, time, text]) => ({
      method: texts[method],
      time: time / 1000,
      text: texts[text],
    })),
    queues: run.queues.map((lengths) => lengths.map(([time, length]) => [time / 1000, length])),
    end: compilations.reduce(
      (end, it) => Math.max(end, it.start + (it.duration ?? 0) + 1),
      run.cpu.length * run.slotMillis,
    ),
  };
}
