// The search, the filters, the switches and the legend.

import { DIFF_KINDS, COLOURS } from "./colours";
import { byId, setChildren, linkButton, make, swatch, toggleButton } from "./dom";
import type { Model, Update } from "./model";
import { Picker } from "./picker";
import { initialState } from "./state";
import { withoutPackage } from "./format";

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
    setChildren(
      byId("toolbar"),
      this.search,
      model.report.timeline && this.range,
      this.pickers.map((picker) => picker.element),
      this.switches,
    );
    // A search adds one entry to the browser's history, not one for each keystroke.
    this.search.oninput = () =>
      update({ search: this.search.value }, model.state.search !== "" && this.search.value !== "");
    for (const input of this.range) input.onchange = () => this.applyRange();
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      this.search.select();
    });
  }

  private applyRange(): void {
    const { slotMillis, pauses } = this.model.report.timeline ?? { slotMillis: 1, pauses: [] };
    const [from, to] = this.range.map((input) =>
      input.value === "" ? null : Math.max(0, Math.round(1000 * input.valueAsNumber)),
    );
    const slots = [Math.floor((from ?? 0) / slotMillis), to === null ? pauses.length : Math.ceil(to / slotMillis)];
    this.update({ range: from === null && to === null ? [] : slots.map((slot) => slot * slotMillis) });
  }

  private renderLegend(): void {
    const { report, state, matchedTotal } = this.model;
    const present = new Set<string>(report.diff ? DIFF_KINDS : report.calls.modes.map((mode) => mode.kind));
    const entries = Object.entries(COLOURS).filter(([kind]) => present.has(kind));
    const legendItems = entries.map(([kind, [colour, caption]]) => {
      const key = linkButton(
        `kind-${kind}`,
        [swatch(colour), caption],
        () => this.update({ kind: state.kind === kind ? "" : kind }),
        "Make these stand out",
      );
      return Object.assign(key, { ariaPressed: String(state.kind === kind) });
    });
    setChildren(
      byId("legend"),
      legendItems,
      matchedTotal &&
        make("strong", { id: "matched", role: "status" }, `Matched: ${this.model.formatPair(matchedTotal)}`),
    );
  }

  render(): void {
    const { model, update } = this;
    const { state, report } = model;
    if (this.search.value !== state.search) this.search.value = state.search;
    this.range.forEach((input, end) => (input.value = end in state.range ? String(state.range[end] / 1000) : ""));
    this.pickers.forEach((picker) => picker.render());
    const switchButton = (
      key: "tree" | "reverse" | "collapse" | "upwards" | "unfold" | "hideIdle",
      label: string,
      title: string,
    ): HTMLElement =>
      toggleButton(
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
    setChildren(
      this.switches,
      report.columns[model.tab.cells.idle].includes(1) &&
        switchButton("hideIdle", "Hide idle waits", "Leave out threads that wait for work"),
      switchButton("reverse", "Reverse", "Start from the methods on top of the stacks"),
      switchButton("collapse", "Collapse recursion", "Merge a method's frames with its outermost one"),
      switchButton("tree", "Call tree", "Show a tree in place of the flame graph"),
      !state.tree && [
        switchButton("unfold", "Unfold", "Show long runs of calls in full"),
        switchButton("upwards", "Upwards", "Put the root at the bottom"),
      ],
      make(
        "button",
        { id: "reset", onclick: () => update({ ...initialState(report), tab: state.tab, jit: false }) },
        "Reset",
      ),
      hidden,
    );
    this.renderLegend();
  }
}
