// The history of one method: its compilations with their inlining trees, its deoptimisations and invalidations.

import { formatSeconds } from "../axis";
import { type Child, setChildren, linkButton, make } from "../dom";
import { makeOneTabStop } from "../focus";
import { formatAmount } from "../format";
import { type Compilation, NOT_INLINED, type JitRun } from "./data";

export function describeCompilation(compilation: Compilation): string {
  const time = (millis: number): string => (millis > 0 ? formatAmount(millis * 1e6, "nanoseconds") : "under 1 ms");
  const eliminated = (count: number, noun: string): string | false =>
    count > 0 && `${count} ${noun}${count === 1 ? "" : "s"} eliminated`;
  const parts = [
    `#${compilation.id} at tier ${compilation.tier}`,
    compilation.isOsr && "OSR",
    compilation.wait !== undefined && `queued for ${time(compilation.wait)}`,
    compilation.duration !== undefined && `compiled in ${time(compilation.duration)}`,
    !!compilation.size && `${formatAmount(compilation.size, "bytes")} of code`,
    compilation.failure && `failed: ${compilation.failure}`,
    eliminated(compilation.eliminated[0], "allocation"),
    eliminated(compilation.eliminated[1], "lock"),
  ];
  return parts.filter(Boolean).join(", ");
}

type SelectMethod = (method: string) => void;

function inliningTree(run: JitRun, compilation: Compilation, select: SelectMethod): Child[] {
  return compilation.calls().map(({ depth, bci, method, decision, reason }) => {
    const verdict = make(
      "span",
      { className: decision === NOT_INLINED ? "warning" : "faint" },
      ` ${decision}: ${reason}`,
    );
    const call = make(
      "div",
      { className: "call" },
      `@${bci} `,
      linkButton("", run.names.of(method), () => select(method), method),
      verdict,
    );
    call.style.paddingLeft = `${14 * (depth + 1)}px`;
    return call;
  });
}

function compilationEntry(run: JitRun, compilation: Compilation, isOpen: boolean, select: SelectMethod): HTMLElement {
  const text = `${formatSeconds(compilation.start)}: ${describeCompilation(compilation)}`;
  if (compilation.calls().length === 0) return make("div", {}, text);
  const calls = make("section");
  const ontoggle = (): void => {
    if (calls.childElementCount === 0) setChildren(calls, inliningTree(run, compilation, select));
    makeOneTabStop(calls);
  };
  if (isOpen) ontoggle();
  return make("details", { open: isOpen, ontoggle }, make("summary", {}, text), calls);
}

/** Lists a method's history by time. The compilation `id` is expanded, or the last one if there is no such id. */
export function historyOf(run: JitRun, method: string, id: number, select: SelectMethod): Child[] {
  const compilations = run.compilations.filter((compilation) => compilation.method === method);
  const opened = compilations.find((compilation) => compilation.id === id) ?? compilations.at(-1);
  const entries = [
    ...compilations.map((compilation) => ({
      time: compilation.start,
      id: compilation.id,
      element: compilationEntry(run, compilation, compilation === opened, select),
    })),
    ...run.deopts
      .filter((deopt) => deopt.method === method)
      .map(({ time, text, id }) => ({
        id,
        time,
        element: make("div", { className: "warning" }, `${formatSeconds(time)}: ${text}`),
      })),
  ];
  if (entries.length === 0)
    return [make("div", {}, "No compilation of this method is recorded. It may only have been inlined.")];
  return entries.sort((a, b) => a.time - b.time || a.id - b.id).map(({ element }) => element);
}
