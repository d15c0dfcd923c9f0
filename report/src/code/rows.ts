// The rows of the three panes. Each row says which line and which bytecode of the chosen method it belongs to.

import { make, tableRow } from "../dom";
import { scopeChain, type CodeMethod, type Compilation, type Instruction, type Version } from "./data";

/** Formats a number of samples as a share of all. */
export type Share = (samples: number) => string;

/** A long listing ends after this many rows, which browsers still lay out quickly. */
const MAX_ROWS = 5000;

function row(share: Share, samples: number, cells: (Node | string)[], line?: number | null, bci?: number): HTMLElement {
  const element = tableRow([samples > 0 ? share(samples) : "", ...cells], { className: samples > 0 ? "hot" : "" });
  element.cells[0].title = samples > 0 ? `${samples} ${samples === 1 ? "sample" : "samples"}` : "";
  element.dataset.line = String(line ?? "");
  if (bci !== undefined) element.dataset.bci = String(bci);
  return element;
}

export function noteRow(text: string, className = "faint"): HTMLElement {
  return make("tr", { className }, make("td"), make("td", { colSpan: 3 }, text));
}

export function sourceRows({ source, file }: CodeMethod, { byLine }: Version, share: Share): HTMLElement[] {
  const samples = new Map(byLine);
  const indent = Math.min(...source.map(([, text]) => text.search(/\S/)).filter((indent) => indent >= 0));
  const texts = new Map(source);
  const lines = [...new Set([...texts.keys(), ...samples.keys()])].sort((a, b) => a - b);
  const rows = lines.map((line) =>
    row(share, samples.get(line) ?? 0, [String(line), texts.get(line)?.slice(indent) ?? ""], line),
  );
  const lack = `The report has no source for ${file || "this method"}. Name its folder or archive with --source.`;
  return source.length > 0 ? rows : [noteRow(lack), ...rows];
}

export function bytecodeRows({ bytecode }: CodeMethod, { byBci, decisions }: Version, share: Share): HTMLElement[] {
  if (bytecode.length === 0) return [noteRow("The method is native, or its bytecode could not be read.")];
  const samples = new Map(byBci);
  return bytecode.flatMap(([bci, line, text]) => [
    row(share, samples.get(bci) ?? 0, [String(bci), text], line, bci),
    ...decisions.filter(([at]) => at === bci).map(([, decision]) => noteRow(decision, "mark")),
  ]);
}

export interface MachineCodeView {
  compilation: Compilation;
  method: CodeMethod;
  /** The method's index in `Code.methods`. */
  methodIndex: number;
  isInlined: boolean;
  showsAll: boolean;
}

export function machineCodeRows(view: MachineCodeView, share: Share): HTMLElement[] {
  const { compilation, method, methodIndex, isInlined, showsAll } = view;
  const lineOf = new Map(method.bytecode.map(([bci, line]) => [bci, line]));
  const [rows, headed] = [[] as HTMLElement[], new Set<number>()];
  let [folded, lastChain] = [0, ""];
  const endFold = (): void => {
    if (folded > 0)
      rows.push(noteRow(`… ${folded} ${isInlined ? "cold or other" : "cold"} instructions`, "faint fold"));
    if (folded > 0) [folded, lastChain] = [0, ""];
  };
  const add = ([offset, label, text, mark, samples, scope, loop, isCold]: Instruction): void => {
    const chain = scopeChain(compilation, scope);
    const bci = chain.find(([, index]) => index === methodIndex)?.[2];
    if (!showsAll && (isCold || (isInlined && bci === undefined))) {
      folded++;
      return;
    }
    endFold();
    if (loop !== null && !headed.has(loop)) rows.push(noteRow(compilation.loops[loop][1], "loop"));
    if (loop !== null) headed.add(loop);
    const places = chain.map(([, , , place]) => place).join(", inlined at ");
    if (places !== lastChain) rows.push(noteRow(places || "no debug information"));
    lastChain = places;
    const bars = "│".repeat(loop === null ? 0 : compilation.loops[loop][0]);
    const cells = [
      `0x${offset.toString(16).padStart(4, "0")}`,
      `${bars} ${label}`,
      make("span", {}, text, mark && make("span", { className: "mark" }, `  ${mark}`)),
    ];
    rows.push(row(share, samples, cells, bci === undefined ? null : lineOf.get(bci), bci));
  };
  for (const instruction of compilation.instructions) {
    if (rows.length >= MAX_ROWS) return [...rows, noteRow("The listing ends here; jvmprof annotate prints all of it.")];
    add(instruction);
  }
  endFold();
  return rows;
}
