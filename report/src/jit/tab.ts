// The JIT tab. Dragging over a panel zooms the time axis, and clicking a compilation opens its method's history.

import { drawAxis, onDrag } from "../axis";
import { byId, setChildren, make, prepareCanvas, themeColour, showTooltip } from "../dom";
import type { Model, Update } from "../model";
import { type JitRun, unpackRuns } from "./data";
import { renderCompiledMethods } from "./methods";
import { chartPanel, type Panel, type Scale, threadsPanel } from "./panels";
import { chartsFor } from "./series";

export class JitTab {
  private readonly runs: JitRun[];
  private readonly panels: [Panel, HTMLCanvasElement][];
  private readonly axis = make("canvas", { id: "jit-axis", ariaHidden: "true" });
  private readonly search = make("input", {
    id: "find",
    type: "search",
    placeholder: "Find a method",
    ariaLabel: "Find a method",
  });
  private readonly resetZoom = make("button", { id: "whole" }, "Reset zoom");

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    const runs = (this.runs = unpackRuns(model.report.jit));
    const panels = [...chartsFor(runs).map((chart) => chartPanel(chart, runs)), threadsPanel(runs)];
    this.panels = panels.filter((panel) => panel !== null).map((panel) => [panel, this.canvasOf(panel)]);
    const parts = this.panels.flatMap(([panel, canvas]) => [make("div", {}, panel.heading), canvas]);
    setChildren(byId("panels"), parts, this.axis);
    byId("jit-methods").prepend(this.search, " ", this.resetZoom);
    this.search.oninput = () => update({ find: this.search.value }, true);
    this.resetZoom.onclick = () => update({ range: [] });
    new ResizeObserver(() => this.draw()).observe(byId("panels"));
  }

  private get span(): number[] {
    const [from, to] = this.model.state.range;
    return from < to ? [from, to] : [0, Math.max(1, ...this.runs.map((run) => run.end))];
  }

  private timeAt(fraction: number): number {
    const [from, to] = this.span;
    return from + fraction * (to - from);
  }

  private scaleOf({ clientWidth: width, clientHeight: height }: HTMLElement): Scale {
    const [from, to] = this.span;
    return { span: [from, to], width, height, x: (time) => ((time - from) * width) / (to - from) };
  }

  private canvasOf(panel: Panel): HTMLCanvasElement {
    const ariaLabel = `${(panel.heading[0] as Node).textContent}. Drag to select a range.`;
    const canvas = make("canvas", { id: panel.id, role: "img", ariaLabel });
    canvas.style.flexGrow = String(panel.heightShare);
    const hitTest = ({ offsetX, offsetY }: MouseEvent): ReturnType<Panel["hitTest"]> =>
      panel.hitTest(this.timeAt(offsetX / canvas.clientWidth), offsetY, this.scaleOf(canvas));
    canvas.onmousemove = (event) => showTooltip(hitTest(event)[0], event);
    canvas.onmouseleave = () => showTooltip();
    onDrag(
      canvas,
      (fractions) => this.draw(fractions),
      (fractions, event) => {
        const [, clicked] = hitTest(event);
        if (fractions)
          this.update({ range: [Math.floor(this.timeAt(fractions[0])), Math.ceil(this.timeAt(fractions[1]))] });
        else this.update(clicked ? { compiled: clicked.method, compilation: clicked.id } : {});
      },
    );
    return canvas;
  }

  private draw([from, to]: number[] = [0, 1]): void {
    const width = this.axis.clientWidth;
    if (width === 0) return;
    for (const [panel, canvas] of this.panels) {
      const context = prepareCanvas(canvas, width, canvas.clientHeight);
      panel.draw(context, this.scaleOf(canvas), this.model.state.compiled);
      [context.fillStyle, context.globalAlpha] = [themeColour("page"), 0.72];
      context.fillRect(0, 0, from * width, canvas.clientHeight);
      context.fillRect(to * width, 0, width, canvas.clientHeight);
    }
    drawAxis(prepareCanvas(this.axis, width, this.axis.clientHeight), this.span, width, 0);
  }

  render(): void {
    const { runs, model } = this;
    const findings = runs.map((run, index) => {
      const count = run.compilations.filter((compilation) => compilation.size !== undefined).length;
      const name = runs.length > 1 ? `${index > 0 ? "┅" : "━"} ${run.file}: ` : "";
      const notes = make(
        "span",
        { className: "faint" },
        run.notes.map((note) => ` ${note}.`),
      );
      return make("span", {}, make("strong", {}, `${name}${count} compilations.`), notes);
    });
    setChildren(byId("findings"), make("div", {}, findings));
    if (this.search.value !== model.state.find) this.search.value = model.state.find;
    this.resetZoom.disabled = model.state.range.length === 0;
    renderCompiledMethods(runs, model.state, this.update);
    this.draw();
  }
}
