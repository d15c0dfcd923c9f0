// The annotated code of a recording that was made with `code`. The tuples keep a large listing small.

type Counts = [position: number, samples: number][];

/** One form in which a method ran: in the interpreter, in its own compilation, or inlined into a caller's. */
export interface Version {
  title: string;
  compilation: number | null;
  isInlined: boolean;
  samples: number;
  byBci: Counts;
  byLine: Counts;
  decisions: [bci: number, text: string][];
}

export interface CodeMethod {
  name: string;
  descriptor: string;
  file: string;
  source: [line: number, text: string][];
  bytecode: [bci: number, line: number | null, text: string][];
  versions: Version[];
}

export type Instruction = [
  offset: number,
  label: string,
  text: string,
  mark: string,
  samples: number,
  scope: number | null,
  loop: number | null,
  isCold: boolean,
];

export interface Compilation {
  /** `method` is an index into `Code.methods`, if that has the method. */
  scopes: [caller: number | null, method: number | null, bci: number, place: string][];
  loops: [depth: number, heading: string][];
  instructions: Instruction[];
}

export interface Code {
  event: string;
  samples: number;
  skid: string;
  notes: string[];
  /** The hottest method comes first. */
  methods: CodeMethod[];
  compilations: Compilation[];
}

/** A scope and the scopes that it is inlined into, innermost first. */
export function scopeChain({ scopes }: Compilation, scope: number | null): Compilation["scopes"] {
  const chain = [];
  for (let index = scope; index !== null; index = scopes[index][0]) chain.push(scopes[index]);
  return chain;
}
