// The data that jvmprof embeds in the page. A `ColumnIndex` refers to one of the packed arrays in `Report.columns`.

import type { Code } from "./code/data";
import type { PackedRun } from "./jit/data";
import type { Operation } from "./latency/data";

type ColumnIndex = number;
export type Column = Int32Array | Float64Array;
export type Unit = "nanoseconds" | "bytes" | "events" | "calls" | "counts";
export type FrameKind =
  "interpreted" | "c1" | "c2" | "compiled" | "inlined" | "java" | "native" | "vm" | "kernel" | "other";

/** A weight and a sample count, or in a diff the base weight and the new weight. */
export type Pair<T = number> = [T, T];

/** What a frame's name stands for. `library` includes the JDK, and `grouping` is a thread or a label. */
export const NameRole = { grouping: 0, application: 1, library: 2, native: 3, class: 4, other: 5 };

/** How a frame counts as the callee of an application method. `CalleeRole` in the analysis crate has the same values. */
export const CalleeRole = { skipped: 0, public: 1, internal: 2, runner: 3, native: 4 };

export interface EventTab {
  event: string;
  title: string;
  /** The kind of sample, by the name of its usual event: "cpu", "wall", "alloc", "live", "lock" and so on. */
  kind: string;
  unit: Unit;
  /** How many samples there are, and how many were lost. */
  quality: string;
  /** Whether over 1% of the samples were dropped. */
  isDoubtful: boolean;
  /** For locks, where their holders mostly were. */
  holder?: string | null;
  /** A cell holds the samples of one stack, thread, part, label set and time slot. Cells are sorted by their node. */
  cells: {
    nodeSteps: ColumnIndex;
    threads: ColumnIndex;
    parts: ColumnIndex;
    labels: ColumnIndex;
    slots: ColumnIndex;
    amounts: Pair<ColumnIndex>;
  };
}

export interface Estimate {
  base: number;
  new: number;
  change: number;
  margin: number;
}

export interface Diff {
  total: Estimate;
  /** The methods that have changed beyond noise. */
  methods: { method: string; self: Estimate; total: Estimate }[];
  /** The application methods whose cost has changed beyond noise. */
  byApplication: [method: string, change: Estimate][];
  noise: { usual: Pair; sigmas: number; drift: number };
}

interface ReportData {
  title: string | null;
  description: string;
  startMillis?: number | null;
  pauses?: string | null;
  /** The lines on deadlocks, and on threads that another keeps waiting. */
  blocked?: string[] | null;
  /** The sentence that says which packages count as the application's. */
  application: string;
  /** A sentence for each part of the input that was cut short or damaged. */
  flaws: string[];
  approximateLines?: string | null;
  leastShare: number;
  /** The method on whose code the report opens, if any. */
  opensCode: string | null;
  opening: {
    tree: boolean;
    jit: boolean;
    latency: boolean;
    reverse: boolean;
    upwards: boolean;
    search: string;
    regex: boolean;
  };
  /** `pauses` has the nanoseconds of GC pauses in each time slot. */
  timeline?: { slotMillis: number; pauses: number[] } | null;
  tabs: EventTab[];
  diff?: Diff;
  calls: {
    names: string[];
    nameRoles: ColumnIndex;
    calleeRoles: ColumnIndex;
    /** The summary's name for each frame whose name differs from that, as with `--lines`. */
    summaryNames: Record<number, string | undefined>;
    /** The keys of the parts into which totals are split, and the titles of those that are shown, in their order. */
    parts: (string | null)[];
    partTitles: [key: string, title: string][];
    modes: { kind: FrameKind; words: string }[];
    threads: string[];
    /** `labels` has key-value pairs, and a label set is a list of indices into it. The first set is empty. */
    labels: Pair<string>[];
    labelSets: number[][];
    placeNames: ColumnIndex;
    placeLines: ColumnIndex;
    placeModes: ColumnIndex;
    parentDistances: ColumnIndex;
    nodePlaces: ColumnIndex;
  };
}

export interface ClassRow {
  name: string;
  count: number;
  shallow: number;
  retained: number;
  change?: { shallow: number };
}

export interface HeapSection {
  heading: string;
  findings: { text: string; details: string[] }[];
}

/** The findings about a heap dump, in the words of `jvmprof heap`. */
export interface Heap {
  suspects: HeapSection;
  sections: HeapSection[];
  totals: string;
  /** The largest classes by each column, out of `classCount`. */
  classes: ClassRow[];
  classCount: number;
}

export interface SourceExcerpts {
  files: Record<number, string>[];
  names: Record<number, number | undefined>;
}

/** The call tree's structure. Node 0 is the root, whose name is `ROOT_NAME`, and each node comes after its parent. */
export interface CallNodes {
  parent: Int32Array;
  name: Int32Array;
  line: Uint16Array;
  mode: Uint8Array;
}

export interface Report extends ReportData {
  columns: Column[];
  nodes: CallNodes;
  excerpts: SourceExcerpts;
  jit: PackedRun[];
  heap: Heap | null;
  code: Code | null;
  operations: Operation<EventTab["cells"]>[];
  /** The `NameRole` of each frame name. */
  roles: Uint8Array;
  /** The `CalleeRole` of each frame name. */
  calleeRoles: Uint8Array;
  hasApplication: boolean;
  /** The name of the frame that stands for the stacks without an application frame. */
  outsideName: number;
  /** The methods as the text of `summary` or `diff` names them, and the index of each frame name's method. */
  methods: string[];
  methodOf: number[];
}

export const ROOT_NAME = -1;

function textOf(id: string): string {
  return document.getElementById(id)?.textContent ?? "";
}

function decompress(id: string): Response {
  const text = atob(textOf(id));
  const bytes = new Uint8Array(text.length);
  for (let offset = 0; offset < text.length; offset++) bytes[offset] = text.charCodeAt(offset);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** Decodes the varint columns. A column is widened to 64 bits only if it must be, because allocation is slow. */
function readColumns(bytes: Uint8Array): Column[] {
  let offset = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[offset++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  };
  const columns = [];
  while (offset < bytes.length) {
    let column: Column = new Int32Array(varint());
    for (let index = 0; index < column.length; index++) {
      const value = varint();
      if (value >= 2 ** 31 && column instanceof Int32Array) column = Float64Array.from(column);
      column[index] = value;
    }
    columns.push(column);
  }
  return columns;
}

function readNodes({ calls }: ReportData, columns: Column[]): CallNodes {
  const [distances, places] = [columns[calls.parentDistances], columns[calls.nodePlaces]];
  const [names, lines, modes] = [columns[calls.placeNames], columns[calls.placeLines], columns[calls.placeModes]];
  const count = places.length + 1;
  const nodes = {
    parent: new Int32Array(count),
    name: new Int32Array(count),
    line: new Uint16Array(count),
    mode: new Uint8Array(count),
  };
  nodes.name[0] = ROOT_NAME;
  for (let node = 1; node < count; node++) {
    const place = places[node - 1];
    nodes.parent[node] = node - distances[node - 1];
    nodes.name[node] = names[place];
    nodes.line[node] = lines[place];
    nodes.mode[node] = modes[place];
  }
  return nodes;
}

function readNames(
  { calls, diff }: ReportData,
  columns: Column[],
): Pick<Report, "roles" | "calleeRoles" | "hasApplication" | "outsideName" | "methods" | "methodOf"> {
  const outsideName = calls.names.push("(no application frame)") - 1;
  const roles = new Uint8Array(calls.names.length).fill(NameRole.other);
  roles.set(columns[calls.nameRoles]);
  const indices = new Map<string, number>();
  const methodOf = calls.names.map((text, name) => {
    const method = diff ? text : (calls.summaryNames[name] ?? text);
    return indices.get(method) ?? indices.set(method, indices.size).size - 1;
  });
  return {
    roles,
    calleeRoles: Uint8Array.from([...columns[calls.calleeRoles], CalleeRole.skipped]),
    hasApplication: roles.includes(NameRole.application),
    outsideName,
    methods: [...indices.keys()],
    methodOf,
  };
}

export async function loadReport(): Promise<Report> {
  const [bytes, bulk] = [
    decompress("columns").arrayBuffer(),
    decompress("bulk").json() as Promise<[SourceExcerpts, PackedRun[], Heap | null, Report["operations"], Code | null]>,
  ];
  const data = JSON.parse(textOf("data")) as ReportData;
  const columns = readColumns(new Uint8Array(await bytes));
  const [excerpts, jit, heap, operations, code] = await bulk;
  return {
    ...data,
    ...readNames(data, columns),
    columns,
    nodes: readNodes(data, columns),
    excerpts,
    jit,
    heap,
    operations,
    code,
  };
}
