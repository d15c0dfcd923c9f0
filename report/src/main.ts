// The entry point. It loads the report, and renders the page again whenever the view state changes.

import { codeChoices, renderCode } from "./code/view";
import { loadReport, type Report } from "./data";
import { renderDetails } from "./details";
import { byId, make, setChildren } from "./dom";
import { renderFindings } from "./findings";
import { FlameGraph } from "./flame-graph";
import { keepingFocus } from "./focus";
import { renderHeader } from "./header";
import { renderHeap } from "./heap";
import { JitTab } from "./jit/tab";
import { LatencyTab } from "./latency/tab";
import { Model, type Update } from "./model";
import { fromFragment, initialState, toFragment } from "./state";
import { renderTable, scrollToSelectedRow } from "./table";
import { Timeline } from "./timeline";
import { Toolbar } from "./toolbar";
import { renderTree } from "./tree-view";

const NO_SAMPLES =
  "There are no samples. Record for longer or while the application is busy, and check the filters of the command.";

function samplesView(model: Model, update: Update): () => void {
  const { timeline, heap } = model.report;
  let latency: LatencyTab | undefined;
  const components = [
    new Toolbar(model, update),
    timeline && new Timeline(model, timeline, update),
    new FlameGraph(model, update),
  ];
  return () => {
    [byId("timeline").hidden, byId("latency").hidden] = [!timeline || model.showsLatency, !model.showsLatency];
    if (heap) renderHeap(model, heap, update);
    else if (model.showsLatency) {
      (latency ??= new LatencyTab(model, update)).render();
      renderTable(model, update);
    } else [renderFindings, renderTable].forEach((render) => render(model, update));
    const isEmpty = model.root.total.every((amount) => amount === 0);
    const hasSamples = model.report.columns[model.tab.cells.nodeSteps].length > 0;
    byId("empty").hidden = !isEmpty;
    byId("empty").textContent = hasSamples
      ? "The selection has no samples. “Reset” clears it."
      : heap
        ? "Nothing has grown."
        : NO_SAMPLES;
    components.forEach((part) => part?.render());
    [renderTree, renderDetails].forEach((render) => render(model, update));
    scrollToSelectedRow(model);
  };
}

/** Lists what is wrong with the input, in place of the note that the markup has for an incomplete file. */
function showProblems(problems: string[]): void {
  setChildren(
    byId("problems"),
    problems.map((problem) => make("p", { className: "warning" }, problem)),
  );
}

/** The first click of a double click may move what is under the pointer, so the second one would hit something else. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && (event.target as Element).closest("canvas, button")) event.stopPropagation();
}

function start(report: Report): void {
  const initial = initialState(report);
  const model = new Model(report, initial, render);
  let wasTyping = false;
  const update: Update = (change, isTyping = false) => {
    const fragment = toFragment({ ...model.state, ...change }, initial);
    const isSame = fragment === (location.hash || "#");
    history[isSame || (isTyping && wasTyping) ? "replaceState" : "pushState"](null, "", fragment);
    if (!isSame) wasTyping = isTyping;
    render();
  };
  const renderSamples = report.tabs.length + report.operations.length > 0 ? samplesView(model, update) : null;
  let jit: JitTab | undefined;
  function render(): void {
    model.state = fromFragment(location.hash, initial);
    keepingFocus(() => {
      renderHeader(model, update);
      const showsJit = model.state.jit && report.jit.length > 0;
      const choices = model.state.code && !showsJit ? codeChoices(model) : [];
      const showsCode = choices.length > 0;
      [byId("jit").hidden, byId("samples").hidden] = [!showsJit, showsJit || showsCode || !renderSamples];
      [byId("code").hidden, byId("findings").hidden] = [!showsCode, showsCode];
      if (showsJit) (jit ??= new JitTab(model, update)).render();
      else if (report.code && showsCode) renderCode(model, report.code, choices, update);
      else renderSamples?.();
    });
  }
  addEventListener("hashchange", () => {
    wasTyping = false;
    render();
  });
  addEventListener("click", ignoreSecondClick, { capture: true });
  matchMedia("(prefers-color-scheme: dark)").onchange = render;
  const lack = report.heap ? "The dump is incomplete, so objects" : "The recording is incomplete, so samples";
  const flaws = report.flaws.map((flaw) => `${lack} may be missing. ${flaw}.`);
  const problems = [...(report.blocked ?? []), ...flaws];
  showProblems(renderSamples || report.jit.length > 0 ? problems : [...problems, NO_SAMPLES]);
  render();
  document.body.dataset.ready = "";
}

loadReport()
  .then(start)
  .catch((error: unknown) =>
    showProblems([
      `This report cannot be shown, probably because the file is damaged. Copy or write it again. ${String(error)}`,
    ]),
  );
