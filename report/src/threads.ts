// The list from which threads are picked.

import { fill, make } from "./dom";
import type { Model, Update } from "./model";

const MOST_ROWS = 200;

export class ThreadPicker {
  private readonly summary = make("summary", { id: "threads" });
  private readonly filter = make("input", { type: "search", placeholder: "Thread name", ariaLabel: "Thread name" });
  private readonly list = make("div");
  readonly element: HTMLDetailsElement;

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    const pickListed = make(
      "button",
      { onclick: () => update({ threads: this.listed().map(([thread]) => thread) }) },
      "Pick these",
    );
    const pickAll = make("button", { onclick: () => update({ threads: [] }) }, "All threads");
    const element = (this.element = make(
      "details",
      {},
      this.summary,
      make("div", {}, this.filter, " ", pickListed, " ", pickAll, this.list),
    ));
    element.ontoggle = this.filter.oninput = () => this.render();
    element.onkeydown = (event) => void (element.open &&= event.key !== "Escape");
    addEventListener("pointerdown", (event) => (element.open &&= event.composedPath().includes(element)));
  }

  /** With their weights, heaviest first. */
  private listed(): [number, number][] {
    const { model } = this;
    const weights = new Map(model.state.threads.map((thread) => [thread, 0]));
    model.eachCell("threads", (_node, thread, _slot, amount) =>
      weights.set(thread, (weights.get(thread) ?? 0) + amount[0]),
    );
    const isListed = ([thread]: number[]): boolean =>
      this.nameOf(thread).toLowerCase().includes(this.filter.value.toLowerCase());
    return [...weights].filter(isListed).sort((a, b) => b[1] - a[1]);
  }

  private nameOf(thread: number): string {
    return this.model.report.calls.threads[thread]?.slice(1, -1) || "not known";
  }

  render(): void {
    const { threads } = this.model.state;
    this.element.hidden = this.model.report.calls.threads.length < 2 || !!this.model.report.diff;
    this.summary.textContent = threads.length > 0 ? `Threads: ${threads.length} picked` : "All threads";
    if (!this.element.open) return;
    const listed = this.listed();
    const rows = listed.slice(0, MOST_ROWS).map(([thread, weight]) => {
      const checked = threads.includes(thread);
      const onchange = (): void =>
        this.update({ threads: checked ? threads.filter((other) => other !== thread) : [...threads, thread] });
      const box = make("input", { type: "checkbox", id: `thread-${thread}`, checked, onchange });
      return make("label", {}, box, make("span", {}, this.nameOf(thread)), make("span", {}, this.model.amount(weight)));
    });
    fill(this.list, rows, listed.length > MOST_ROWS && `${listed.length - MOST_ROWS} more`);
  }
}
