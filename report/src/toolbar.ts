// The search, the filters, the switches and the legend.

import { CHANGES, COLOURS } from "./colours";
import { byId, fill, link, make, swatch, toggle } from "./dom";
import type { Model, Update } from "./model";
import { Picker } from "./picker";
import { opening } from "./state";
import { withoutPackage } from "./words";

export class Toolbar {
  private readonly search = make("input", {
    id: "search",
    type: "search",
    placeholder: "Search: text or regex",
    ariaLabel: "Search",
  });
  private readonly range = ["from", "to"].map((id) =>
    make("input", {
      id,
      type: "number",
      min: "0",
      step: "any",
      placeholder: `${id}, s`,
      ariaLabel: `${id}, in seconds`,
    }),
  );
  private readonly switches = make("span");
  private readonly pickers: Picker[];

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    this.pickers = [new Picker(model, update, "threads"), new Picker(model, update, "labels")];
    fill(
      byId("toolbar"),
      this.search,
      model.report.timeline && this.range,
      this.pickers.map((picker) => picker.element),
      this.switches,
    );
    // One search is one step of the history, not one for each letter.
    this.search.oninput = () =>
      update({ search: this.search.value }, model.state.search !== "" && this.search.value !== "");
    for (const input of this.range) input.onchange = () => this.chooseRange();
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      this.search.select();
    });
  }

  private chooseRange(): void {
    const { slotMillis, pauses } = this.model.report.timeline ?? { slotMillis: 1, pauses: [] };
    const [from, to] = this.range.map((input) =>
      input.value === "" ? null : Math.max(0, Math.round(1000 * input.valueAsNumber)),
    );
    const slots = [Math.floor((from ?? 0) / slotMillis), to === null ? pauses.length : Math.ceil(to / slotMillis)];
    this.update({ range: from === null && to === null ? [] : slots.map((slot) => slot * slotMillis) });
  }

  private renderLegend(): void {
    const { report, state, matched } = this.model;
    const present = new Set<string>(report.diff ? CHANGES : report.calls.modes.map((mode) => mode.kind));
    const entries = Object.entries(COLOURS).filter(([kind]) => present.has(kind));
    const keys = entries.map(([kind, [colour, words]]) => {
      const key = link(
        `kind-${kind}`,
        [swatch(colour), words],
        () => this.update({ kind: state.kind === kind ? "" : kind }),
        "Make these stand out",
      );
      return Object.assign(key, { ariaPressed: String(state.kind === kind) });
    });
    fill(
      byId("legend"),
      keys,
      matched && make("strong", { id: "matched", role: "status" }, `Matched: ${this.model.sentence(matched)}`),
    );
  }

  render(): void {
    const { model, update } = this;
    const { state, report } = model;
    if (this.search.value !== state.search) this.search.value = state.search;
    this.range.forEach((input, end) => (input.value = end in state.range ? String(state.range[end] / 1000) : ""));
    this.pickers.forEach((picker) => picker.render());
    const flip = (
      key: "tree" | "reverse" | "collapse" | "upwards" | "unfold" | "hideIdle",
      label: string,
      title: string,
    ): HTMLElement =>
      toggle(
        `switch-${key}`,
        label,
        state[key],
        () => update({ [key]: !state[key], ...(key === "reverse" || key === "collapse" ? { zoom: [] } : {}) }),
        title,
      );
    const hidden = state.hidden.map((name) => {
      const onclick = (): void => update({ hidden: state.hidden.filter((other) => other !== name) });
      return make("button", { onclick, title: "Show it again" }, `${withoutPackage(model.nameOf(name))} ✕`);
    });
    fill(
      this.switches,
      report.columns[model.tab.cells.idle].includes(1) &&
        flip("hideIdle", "Hide idle waits", "Leave out threads that wait for work"),
      flip("reverse", "Reverse", "Start from the methods on top of the stacks"),
      flip("collapse", "Collapse recursion", "Merge a method's frames with its outermost one"),
      flip("tree", "Call tree", "Show a tree in place of the flame graph"),
      !state.tree && [
        flip("unfold", "Unfold", "Show long runs of calls in full"),
        flip("upwards", "Upwards", "Put the root at the bottom"),
      ],
      make(
        "button",
        { id: "reset", onclick: () => update({ ...opening(report), tab: state.tab, jit: false }) },
        "Reset",
      ),
      hidden,
    );
    this.renderLegend();
  }
}
