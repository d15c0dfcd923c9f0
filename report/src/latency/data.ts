// The data of the Latency tab. Times are in nanoseconds, and the sentences are those of `jvmprof slow`.

export type CauseKind =
  "cpu" | "lock" | "io" | "sleep" | "pool" | "gc" | "safepoint" | "run_queue" | "throttling" | "unexplained";

export interface Segment {
  /** `null` for a pause or a stall of the whole JVM. */
  thread: string | null;
  from: number;
  to: number;
  kind: CauseKind;
  text: string;
}

export interface ExampleCall {
  duration: number;
  bar: number;
  text: string;
  /** The longest come first. */
  segments: Segment[];
}

export interface Operation<Cells> {
  name: string;
  distribution: string;
  verdict: string;
  causes: [share: string, time: string, text: string][];
  caveats: string[];
  /** Bar `i` of the histogram has the calls from `edges[i]` up to `edges[i + 1]`. */
  edges: number[];
  counts: number[];
  /** How many calls the recorded calls of each bar stand for. */
  represented: number[];
  firstSlowBar: number;
  lastTypicalBar: number;
  /** The longest sampling interval. */
  interval: number;
  /** The time of the calls by stack. A cell's slot is its bar. */
  cells: Cells;
  /** The calls that have a timeline, longest first. */
  examples: ExampleCall[];
}

/** The sum of a half-open range of bars. */
export function sumOfBars(values: number[], [from, to]: number[]): number {
  return values.slice(from, to).reduce((sum, value) => sum + value, 0);
}
