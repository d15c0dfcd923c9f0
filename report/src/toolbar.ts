// The search, the filters, the switches and the legend.

import { isKeptByFold } from "./call-tree";
import { APPLICATION_MARK_COLOUR, DIFF_KINDS, COLOURS, HEAP_KINDS } from "./colours";
import { byId, type Child, setChildren, linkButton, make, swatch, toggleButton } from "./dom";
import type { Model, Update } from "./model";
import { Picker } from "./picker";
import { initialState } from "./state";

export class Toolbar {
  private readonly search = make("input", {
    id: "search",
    type: "search",
    placeholder: "Search frames",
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
  private readonly regex = make("span");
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
      this.regex,
      model.report.timeline && this.range,
      this.pickers.map((picker) => picker.element),
      this.switches,
    );
    this.search.oninput = () => update({ search: this.search.value }, true);
    for (const input of this.range) input.onchange = () => this.applyRange();
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement || model.state.jit) return;
      event.preventDefault();
      this.search.focus();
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

  private searchStatus(): Child[] {
    const { model } = this;
    const { matches, problem, isPending } = model.searchResult;
    if (problem) return [make("span", { id: "search-problem", className: "warning", role: "status" }, problem)];
    if (isPending) return [make("span", { className: "faint" }, "Searching…")];
    if (!matches || !model.matchedTotal) return [];
    const { roles, outsideName } = model.report;
    const isFolded = (name: number): boolean => name !== outsideName && !isKeptByFold(roles[name]);
    const hasFolded = model.state.appOnly && model.methodRows.some(({ name }) => matches[name] && isFolded(name));
    const looksLikeRegex = !model.state.regex && !matches.includes(true) && /[|*+?^\\]/.test(model.state.search);
    return [
      make("strong", { id: "matched", role: "status" }, `Matched: ${model.formatPair(model.matchedTotal)}`),
      hasFolded && make("span", { className: "warning" }, "Matches in library frames are folded away."),
      looksLikeRegex && make("span", { className: "faint" }, "The search is plain text until “Regex” is on."),
    ];
  }

  private renderLegend(): void {
    const { report, state } = this.model;
    const item = (kind: string, label: Child[]): HTMLElement => {
      const onclick = (): void => this.update({ kind: state.kind === kind ? "" : kind });
      const key = linkButton(`kind-${kind}`, label, onclick, "Highlight these frames");
      return Object.assign(key, { ariaPressed: String(state.kind === kind) });
    };
    const present = new Set<string>(
      report.diff ? DIFF_KINDS : report.heap ? HEAP_KINDS : report.calls.modes.map((mode) => mode.kind),
    );
    const entries = Object.entries(COLOURS).filter(([kind]) => present.has(kind));
    const own = make("span", { className: "own" }, "application code");
    own.style.borderBottom = `2px solid light-dark(${APPLICATION_MARK_COLOUR}, var(--text))`;
    setChildren(
      byId("legend"),
      report.hasApplication && item("application", [own]),
      entries.map(([kind, [colour, caption]]) => item(kind, [swatch(colour), caption])),
      this.searchStatus(),
    );
  }

  render(): void {
    const { model, update } = this;
    const { state, report } = model;
    if (this.search.value !== state.search) this.search.value = state.search;
    this.range.forEach((input, end) => (input.value = end in state.range ? String(state.range[end] / 1000) : ""));
    this.range.forEach((input) => (input.hidden = model.showsLatency));
    this.pickers.forEach((picker) => picker.render());
    const switchButton = (
      key: "regex" | "appOnly" | "tree" | "reverse" | "collapse" | "upwards" | "unfold" | "hideIdle",
      label: string,
      title: string,
    ): HTMLElement =>
      toggleButton(
        `switch-${key}`,
        label,
        state[key],
        () => update({ [key]: !state[key], ...(["reverse", "collapse", "appOnly"].includes(key) ? { zoom: [] } : {}) }),
        title,
      );
    const hidden = state.hidden.map((name) => {
      const onclick = (): void => update({ hidden: state.hidden.filter((other) => other !== name) });
      return make(
        "button",
        { id: `hidden-${name}`, className: "chip", onclick, title: "Show this frame again" },
        `${model.shortNameOf(name)} ✕`,
      );
    });
    setChildren(this.regex, switchButton("regex", "Regex", "Search with a regular expression in place of plain text"));
    setChildren(
      this.switches,
      report.hasApplication &&
        switchButton(
          "appOnly",
          "Fold library frames",
          "Fold JDK, library and native frames into the application frame that called them",
        ),
      model.hasIdleWaits && switchButton("hideIdle", "Hide idle waits", "Leave out threads that wait for work"),
      report.heap
        ? [
            switchButton("reverse", "Reverse", "Start from the objects, with their holders below"),
            switchButton("tree", "Tree", "Show a tree in place of the flame graph"),
          ]
        : [
            switchButton("reverse", "Reverse", "Start from the leaf methods, with their callers below"),
            switchButton("collapse", "Collapse recursion", "Merge a method's frames with its outermost one"),
            switchButton("tree", "Call tree", "Show a call tree in place of the flame graph"),
          ],
      !state.tree && [
        switchButton("unfold", "Expand chains", "Show every frame of long chains of calls"),
        switchButton("upwards", "Upwards", "Put the root at the bottom"),
      ],
      make(
        "button",
        {
          id: "reset",
          onclick: () =>
            update({
              ...initialState(report),
              tab: state.tab,
              jit: false,
              latency: state.latency,
              operation: state.operation,
            }),
        },
        "Reset",
      ),
      hidden,
    );
    this.renderLegend();
  }
}
