// The view, which lives in the URL's fragment.

import { ALL, type Report } from "./data";

export interface State {
  tab: string;
  /** Milliseconds from the start. */
  range: number[];
  threads: number[];
  labels: number[];
  hideIdle: boolean;
  hidden: number[];
  collapse: boolean;
  reverse: boolean;
  upwards: boolean;
  unfold: boolean;
  tree: boolean;
  /** The names from the root to the frame that fills the width. */
  zoom: number[];
  method: number;
  search: string;
  kind: string;
  sort: string;
  /** The JIT tab, with its search, its chosen method and the id of one compilation of that. */
  jit: boolean;
  find: string;
  compiled: string;
  compilation: number;
}

export function opening(report: Report): State {
  const filters = { range: [], threads: [], labels: [], hideIdle: false, hidden: [], collapse: false };
  const tab = report.tabs.at(0)?.event ?? "";
  const ofJit = { find: "", compiled: "", compilation: 0 };
  return { tab, ...filters, ...ofJit, unfold: false, zoom: [], method: ALL, kind: "", sort: "self", ...report.opening };
}

function spell(value: State[keyof State]): string {
  return Array.isArray(value) ? value.join(".") : String(typeof value === "boolean" ? Number(value) : value);
}

/** It holds only what differs from the opening view. */
export function toFragment(state: State, start: State): string {
  const keys = (Object.keys(state) as (keyof State)[]).filter((key) => spell(state[key]) !== spell(start[key]));
  return "#" + new URLSearchParams(keys.map((key) => [key, spell(state[key])])).toString();
}

export function fromFragment(fragment: string, start: State): State {
  const fields = new URLSearchParams(fragment.slice(1));
  const read = ([key, usual]: [string, unknown]): [string, unknown] => {
    const text = fields.get(key);
    if (text === null || typeof usual === "string") return [key, text ?? usual];
    const numbers = (text.match(/\d+/g) ?? []).map(Number);
    if (Array.isArray(usual)) return [key, numbers];
    return [key, typeof usual === "boolean" ? text === "1" : (numbers.at(0) ?? usual)];
  };
  return Object.fromEntries(Object.entries(start).map(read)) as unknown as State;
}
