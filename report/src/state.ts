// The view state. It is stored in the URL's fragment, so the names of its fields are part of every shared link.

import { ROOT_NAME, type Report } from "./data";

export interface ViewState {
  tab: string;
  /** The selected time range, in milliseconds from the start of the recording. */
  range: number[];
  threads: number[];
  labels: number[];
  hideIdle: boolean;
  hidden: number[];
  /** Whether the graph and the tree show only application frames. */
  appOnly: boolean;
  collapse: boolean;
  reverse: boolean;
  upwards: boolean;
  unfold: boolean;
  tree: boolean;
  /** The frame names from the root to the zoomed box. */
  zoom: number[];
  method: number;
  search: string;
  regex: boolean;
  /** Whether the table ranks all methods, and not the application's alone. For a heap, it lists the findings then. */
  allMethods: boolean;
  kind: string;
  sort: string;
  /**
   * Whether the JIT tab is open. The next fields are its search, its selected method and its selected compilation's id.
   */
  jit: boolean;
  find: string;
  compiled: string;
  compilation: number;
  /**
   * Whether the Latency tab is open. The next fields are its operation, its chosen bars as a half-open range, whether those
   * are compared with typical calls, and the index of the chosen call that has its timeline shown.
   */
  latency: boolean;
  operation: number;
  calls: number[];
  versus: boolean;
  call: number;
  /** Whether the selected method's code is open, which of its versions, and whether cold instructions are shown. */
  code: boolean;
  version: number;
  allCode: boolean;
}

/** The name of the method that `annotate` opens on: the one in which its hottest code is. */
function openingMethod({ opensCode, methods, methodOf }: Report): number {
  return opensCode === null ? ROOT_NAME : methodOf.indexOf(methods.indexOf(opensCode));
}

export function initialState(report: Report): ViewState {
  const filters = { range: [], threads: [], labels: [], hideIdle: false, hidden: [], collapse: false };
  const tab = report.tabs.at(0)?.event ?? "";
  const jitState = { find: "", compiled: "", compilation: 0 };
  const latencyState = { operation: 0, calls: [], versus: false, call: 0 };
  return {
    tab,
    ...filters,
    ...jitState,
    ...latencyState,
    appOnly: false,
    allMethods: !!report.diff,
    unfold: false,
    zoom: [],
    method: openingMethod(report),
    code: report.opensCode !== null,
    version: 0,
    allCode: false,
    kind: "",
    sort: "self",
    ...report.opening,
  };
}

function encodeValue(value: ViewState[keyof ViewState]): string {
  return Array.isArray(value) ? value.join(".") : String(typeof value === "boolean" ? Number(value) : value);
}

/** Encodes the fields that differ from the initial state. */
export function toFragment(state: ViewState, initial: ViewState): string {
  const keys = (Object.keys(state) as (keyof ViewState)[]).filter(
    (key) => encodeValue(state[key]) !== encodeValue(initial[key]),
  );
  return "#" + new URLSearchParams(keys.map((key) => [key, encodeValue(state[key])])).toString();
}

export function fromFragment(fragment: string, initial: ViewState): ViewState {
  const fields = new URLSearchParams(fragment.slice(1));
  const read = ([key, initialValue]: [string, unknown]): [string, unknown] => {
    const text = fields.get(key);
    if (text === null || typeof initialValue === "string") return [key, text ?? initialValue];
    const numbers = (text.match(/\d+/g) ?? []).map(Number);
    if (Array.isArray(initialValue)) return [key, numbers];
    return [key, typeof initialValue === "boolean" ? text === "1" : (numbers.at(0) ?? initialValue)];
  };
  return Object.fromEntries(Object.entries(initial).map(read)) as unknown as ViewState;
}
