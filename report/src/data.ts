// What jvmprof puts into the page. A `Column` is the index of a long list of numbers.

import type { PackedRun } from "./jit/data";

type Column = number;
export type Numbers = Int32Array | Float64Array;
export type Unit = "nanoseconds" | "bytes" | "events" | "calls" | "counts";
export type Kind = "interpreted" | "c1" | "c2" | "compiled" | "inlined" | "java" | "native" | "vm" | "kernel" | "other";

/** Weight and samples, or in a diff the base's weight and the new one. */
export type Pair<T = number> = [T, T];

export interface Tab {
  event: string;
  title: string;
  unit: Unit;
  headline: string;
  top?: { method: string; of?: string | null; amount: number } | null;
  total: number;
  trust: string;
  /** Whether over 1% of the samples were dropped. */
  isDoubtful: boolean;
  /** Each is one stack of one thread, with one set of labels, in one slot of time. They are in the order of their nodes. */
  cells: { nodeSteps: Column; threads: Column; idle: Column; labels: Column; slots: Column; amounts: Pair<Column> };
}

export interface Estimate {
  base: number;
  new: number;
  change: number;
  margin: number;
}

export interface Diff {
  total: Estimate;
  /** Those that have changed beyond noise. */
  methods: { method: string; self: Estimate; total: Estimate }[];
  noise: { usual: Pair; sigmas: number; drift: number };
}

interface Data {
  title: string | null;
  description: string;
  startMillis?: number | null;
  pauses?: string | null;
  leastShare: number;
  opening: { tree: boolean; jit: boolean; reverse: boolean; upwards: boolean; search: string };
  /** With the nanoseconds of GC pauses in each slot. */
  timeline?: { slotMillis: number; pauses: number[] } | null;
  tabs: Tab[];
  diff?: Diff;
  calls: {
    names: string[];
    modes: { kind: Kind; words: string }[];
    threads: string[];
    /** Keys with their values, and sets of indices into those. The first set is empty. */
    labels: Pair<string>[];
    labelSets: number[][];
    placeNames: Column;
    placeLines: Column;
    placeModes: Column;
    parentDistances: Column;
    nodePlaces: Column;
  };
}

export interface Excerpts {
  files: Record<number, string>[];
  names: Record<number, number | undefined>;
}

/** The tree of calls. Node 0 is the root, whose name is `ALL`, and each node comes after its parent. */
export interface Nodes {
  parent: Int32Array;
  name: Int32Array;
  line: Uint16Array;
  mode: Uint8Array;
}

export interface Report extends Data {
  columns: Numbers[];
  nodes: Nodes;
  excerpts: Excerpts;
  jit: PackedRun[];
}

export const ALL = -1;

function textOf(id: string): string {
  return document.getElementById(id)?.textContent ?? "";
}

function unpack(id: string): Response {
  const text = atob(textOf(id));
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

/** Most columns are small numbers, and memory is slow to get. */
function readColumns(bytes: Uint8Array): Numbers[] {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  };
  const columns = [];
  while (at < bytes.length) {
    let column: Numbers = new Int32Array(varint());
    for (let index = 0; index < column.length; index++) {
      const value = varint();
      if (value >= 2 ** 31 && column instanceof Int32Array) column = Float64Array.from(column);
      column[index] = value;
    }
    columns.push(column);
  }
  return columns;
}

function readNodes({ calls }: Data, columns: Numbers[]): Nodes {
  const [distances, places] = [columns[calls.parentDistances], columns[calls.nodePlaces]];
  const [names, lines, modes] = [columns[calls.placeNames], columns[calls.placeLines], columns[calls.placeModes]];
  const count = places.length + 1;
  const nodes = {
    parent: new Int32Array(count),
    name: new Int32Array(count),
    line: new Uint16Array(count),
    mode: new Uint8Array(count),
  };
  nodes.name[0] = ALL;
  for (let node = 1; node < count; node++) {
    const place = places[node - 1];
    nodes.parent[node] = node - distances[node - 1];
    nodes.name[node] = names[place];
    nodes.line[node] = lines[place];
    nodes.mode[node] = modes[place];
  }
  return nodes;
}

export async function load(): Promise<Report> {
  const [bytes, bulk] = [unpack("columns").arrayBuffer(), unpack("bulk").json() as Promise<[Excerpts, PackedRun[]]>];
  const data = JSON.parse(textOf("data")) as Data;
  const columns = readColumns(new Uint8Array(await bytes));
  const [excerpts, jit] = await bulk;
  return { ...data, columns, nodes: readNodes(data, columns), excerpts, jit };
}
