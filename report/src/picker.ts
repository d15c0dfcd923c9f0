// The drop-down lists that filter samples by thread or by label.

import { setChildren, make } from "./dom";
import { makeOneTabStop } from "./focus";
import type { Model, Update } from "./model";

const MAX_ROWS = 200;
/** A list moves to the left until it is this many pixels from the window's edge. */
const WINDOW_MARGIN = 12;

const CAPTIONS = {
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
    private readonly kind: keyof typeof CAPTIONS,
  ) {
    this.summary = make("summary", { id: kind });
    this.filter = make("input", { type: "search", placeholder: CAPTIONS[kind].hint, ariaLabel: CAPTIONS[kind].hint });
    const selectListed = make(
      "button",
      { onclick: () => update({ [kind]: this.listed().map(([entry]) => entry) }) },
      "Select these",
    );
    const selectAll = make("button", { onclick: () => update({ [kind]: [] }) }, `All ${kind}`);
    const panel = make("div", {}, this.filter, " ", selectListed, " ", selectAll, this.list);
    const element = (this.element = make("details", {}, this.summary, panel));
    this.filter.oninput = () => this.render();
    element.ontoggle = () => {
      this.render();
      const room = document.documentElement.clientWidth - element.getBoundingClientRect().left - WINDOW_MARGIN;
      panel.style.left = `${Math.min(0, room - panel.offsetWidth)}px`;
    };
    element.onkeydown = (event) => {
      if (event.key !== "Escape") return;
      element.open = false;
      this.summary.focus();
    };
    addEventListener("pointerdown", (event) => (element.open &&= event.composedPath().includes(element)));
  }

  /** The entries that match the list's search, with their weights, heaviest first. */
  private listed(): [number, number][] {
    const { model, kind } = this;
    const weights = new Map(model.state[kind].map((entry) => [entry, 0]));
    model.forEachCell(kind, (_node, thread, _slot, amount, labelSet) => {
      for (const entry of kind === "threads" ? [thread] : model.report.calls.labelSets[labelSet])
        weights.set(entry, (weights.get(entry) ?? 0) + amount[0]);
    });
    const isListed = ([entry]: number[]): boolean =>
      this.nameOf(entry).toLowerCase().includes(this.filter.value.toLowerCase());
    return [...weights].filter(isListed).sort((a, b) => b[1] - a[1]);
  }

  private nameOf(entry: number): string {
    const { threads, labels } = this.model.report.calls;
    return (this.kind === "threads" ? threads.at(entry)?.slice(1, -1) : labels.at(entry)?.join("=")) || "unknown";
  }

  render(): void {
    const { model, kind } = this;
    const [selected, { threads, labels }] = [model.state[kind], model.report.calls];
    this.element.hidden =
      (kind === "threads" ? threads.length < 2 : labels.length === 0) || !!model.report.diff || model.showsLatency;
    this.summary.textContent =
      selected.length > 0 ? `${CAPTIONS[kind].title}: ${selected.length} selected` : `All ${kind}`;
    if (!this.element.open) return;
    const listed = this.listed();
    const rows = listed.slice(0, MAX_ROWS).map(([entry, weight]) => {
      const checked = selected.includes(entry);
      const onchange = (): void =>
        this.update({ [kind]: checked ? selected.filter((other) => other !== entry) : [...selected, entry] });
      const checkbox = make("input", { type: "checkbox", id: `${CAPTIONS[kind].row}-${entry}`, checked, onchange });
      return make(
        "label",
        {},
        checkbox,
        make("span", {}, this.nameOf(entry)),
        make("span", {}, model.formatAmount(weight)),
      );
    });
    setChildren(
      this.list,
      rows,
      listed.length > MAX_ROWS && `${listed.length - MAX_ROWS} more; the search above finds them.`,
    );
    makeOneTabStop(this.list, "input");
  }
}
