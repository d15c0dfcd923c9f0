// One call's timeline, with a row for each thread that has worked for it.

import { type Child, make } from "../dom";
import { formatAmount } from "../format";
import type { CauseKind, ExampleCall, Segment } from "./data";

const COLOURS: Record<CauseKind, string> = {
  cpu: "#3fbf9a",
  lock: "#e8834d",
  io: "#7cc4ee",
  sleep: "#a5d5f3",
  pool: "#f5ec7a",
  gc: "#dba3c4",
  safepoint: "#dba3c4",
  run_queue: "#f0b63f",
  throttling: "#f0b63f",
  unexplained: "#c9ced5",
};

function bar({ from, to, kind, text }: Segment, duration: number): HTMLElement {
  const title = `${text}: about ${formatAmount(to - from, "nanoseconds")}, from ${formatAmount(from, "nanoseconds")}`;
  const element = make("span", { title }, text);
  const [left, width] = [from, to - from].map((time) => `${(100 * time) / duration}%`);
  Object.assign(element.style, { left, width, background: COLOURS[kind] });
  return element;
}

export function callTimeline({ segments, duration }: ExampleCall): Child[] {
  if (segments.length === 0) return [make("p", { className: "faint" }, "No sample fell within this call.")];
  const threads = new Set(segments.toSorted((a, b) => a.from - b.from).map(({ thread }) => thread));
  return [...threads].map((thread) => {
    const bars = segments.filter((segment) => segment.thread === thread).map((segment) => bar(segment, duration));
    const name = thread ?? "whole JVM";
    return make("div", { className: "lane" }, make("span", { title: name }, name), make("div", {}, bars));
  });
}
