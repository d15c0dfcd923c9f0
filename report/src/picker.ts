// The lists from which threads and labels are picked.

import { fill, make } from "./dom";
import type { Model, Update } from "./model";

const MOST_ROWS = 200;

const WORDS = {
  threads: { title: "Threads", row: "thread", hint: "Thread name" },
  labels: { title: "Labels", row: "label", hint: "Key or value" },
};

export class Picker {
  private readonly summary: HTMLElement;
  private readonly filter: HTMLInputElement;
  private readonly list = make("div");
  readonly element: HTMLDetailsElement;

  constructor(
    private readonly model: Model,
    private readonly update: Update,
    private readonly kind: keyof typeof WORDS,
  ) {
    this.summary = make("summary", { id: kind });
    this.filter = make("input", { type: "search", placeholder: WORDS[kind].hint, ariaLabel: WORDS[kind].hint });
    const pickListed = make(
      "button",
      { onclick: () => update({ [kind]: this.listed().map(([entry]) => entry) }) },
      "Pick these",
    );
    const pickAll = make("button", { onclick: () => update({ [kind]: [] }) }, `All ${kind}`);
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
    const { model, kind } = this;
    const weights = new Map(model.state[kind].map((entry) => [entry, 0]));
    model.eachCell(kind, (_node, thread, _slot, amount, labelSet) => {
      for (const entry of kind === "threads" ? [thread] : model.report.calls.labelSets[labelSet])
        weights.set(entry, (weights.get(entry) ?? 0) + amount[0]);
    });
    const isListed = ([entry]: number[]): boolean =>
      this.nameOf(entry).toLowerCase().includes(this.filter.value.toLowerCase());
    return [...weights].filter(isListed).sort((a, b) => b[1] - a[1]);
  }

  private nameOf(entry: number): string {
    const { threads, labels } = this.model.report.calls;
    return (this.kind === "threads" ? threads.at(entry)?.slice(1, -1) : labels.at(entry)?.join("=")) || "not known";
  }

  render(): void {
    const { model, kind } = this;
    const [picked, { threads, labels }] = [model.state[kind], model.report.calls];
    this.element.hidden = (kind === "threads" ? threads.length < 2 : labels.length === 0) || !!model.report.diff;
    this.summary.textContent = picked.length > 0 ? `${WORDS[kind].title}: ${picked.length} picked` : `All ${kind}`;
    if (!this.element.open) return;
    const listed = this.listed();
    const rows = listed.slice(0, MOST_ROWS).map(([entry, weight]) => {
      const checked = picked.includes(entry);
      const onchange = (): void =>
        this.update({ [kind]: checked ? picked.filter((other) => other !== entry) : [...picked, entry] });
      const box = make("input", { type: "checkbox", id: `${WORDS[kind].row}-${entry}`, checked, onchange });
      return make("label", {}, box, make("span", {}, this.nameOf(entry)), make("span", {}, model.amount(weight)));
    });
    fill(this.list, rows, listed.length > MOST_ROWS && `${listed.length - MOST_ROWS} more`);
  }
}
