// What happened to one method, with the calls that each of its compilations has inlined.

import { seconds } from "../axis";
import { type Child, fill, link, make } from "../dom";
import { amount, withoutPackage } from "../words";
import { type Compilation, REFUSED, type Run } from "./data";

export function shortName(method: string): string {
  return withoutPackage(method.split("(")[0]);
}

export function describe(it: Compilation): string {
  const time = (millis: number): string => (millis > 0 ? amount(millis * 1e6, "nanoseconds") : "under 1 ms");
  const parts = [
    `#${it.id} at tier ${it.tier}`,
    it.isOsr && "OSR",
    it.wait !== undefined && `queued for ${time(it.wait)}`,
    it.duration !== undefined && `compiled in ${time(it.duration)}`,
    it.size !== undefined && `${amount(it.size, "bytes")} of code`,
    it.failure && `no code: ${it.failure}`,
    it.eliminated[0] > 0 && `${it.eliminated[0]} allocation(s) eliminated`,
    it.eliminated[1] > 0 && `${it.eliminated[1]} lock(s) eliminated`,
  ];
  return parts.filter(Boolean).join(", ");
}

type Choose = (method: string) => void;

function inlining(it: Compilation, choose: Choose): Child[] {
  return it.calls().map(({ depth, bci, method, decision, reason }) => {
    const verdict = make("span", { className: decision === REFUSED ? "warning" : "faint" }, ` ${decision}: ${reason}`);
    const call = make(
      "div",
      { className: "call" },
      `@${bci} `,
      link("", shortName(method), () => choose(method), method),
      verdict,
    );
    call.style.paddingLeft = `${14 * (depth + 1)}px`;
    return call;
  });
}

function step(it: Compilation, isOpen: boolean, choose: Choose): HTMLElement {
  const words = `${seconds(it.start)}: ${describe(it)}`;
  if (it.calls().length === 0) return make("div", {}, words);
  const calls = make("section", {}, isOpen && inlining(it, choose));
  const ontoggle = (): void => fill(calls, inlining(it, choose));
  return make("details", { open: isOpen, ontoggle }, make("summary", {}, words), calls);
}

/** The inlining of the compilation `id` is unfolded, or else that of the last. */
export function historyOf(run: Run, method: string, id: number, choose: Choose): Child[] {
  const own = run.compilations.filter((it) => it.method === method);
  const opened = own.find((it) => it.id === id) ?? own.at(-1);
  const steps = [
    ...own.map((it) => ({ time: it.start, element: step(it, it === opened, choose) })),
    ...run.setbacks
      .filter((setback) => setback.method === method)
      .map(({ time, text }) => ({ time, element: make("div", { className: "warning" }, `${seconds(time)}: ${text}`) })),
  ];
  if (steps.length === 0) return [make("div", {}, "No compilation of its own is recorded.")];
  return steps.sort((a, b) => a.time - b.time).map(({ element }) => element);
}
