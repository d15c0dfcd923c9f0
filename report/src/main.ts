// The entry point. It loads the report, and renders the page again whenever the view state changes.

import { loadReport, type Report } from "./data";
import { renderDetails } from "./details";
import { byId } from "./dom";
import { FlameGraph } from "./flame-graph";
import { renderFindings, renderHeader } from "./header";
import { JitTab } from "./jit/tab";
import { Model, type Update } from "./model";
import { fromFragment, initialState, toFragment } from "./state";
import { renderTable, scrollToSelectedRow } from "./table";
import { Timeline } from "./timeline";
import { Toolbar } from "./toolbar";
import { renderTree } from "./tree-view";

function samplesView(model: Model, update: Update): () => void {
  const { timeline } = model.report;
  byId("timeline").hidden = !timeline;
  const components = [
    new Toolbar(model, update),
    timeline && new Timeline(model, timeline, update),
    new FlameGraph(model, update),
  ];
  return () => {
    renderFindings(model, update);
    components.forEach((part) => part?.render());
    [renderTree, renderTable, renderDetails].forEach((render) => render(model, update));
    scrollToSelectedRow(model);
  };
}

function start(report: Report): void {
  const initial = initialState(report);
  const model = new Model(report, initial);
  const update: Update = (change, replace) => {
    const fragment = toFragment({ ...model.state, ...change }, initial);
    history[replace || fragment === (location.hash || "#") ? "replaceState" : "pushState"](null, "", fragment);
    render();
  };
  const renderSamples = report.tabs.length > 0 ? samplesView(model, update) : null;
  let jit: JitTab | undefined;
  function render(): void {
    model.state = fromFragment(location.hash, initial);
    renderHeader(model, update);
    const showsJit = model.state.jit && report.jit.length > 0;
    [byId("jit").hidden, byId("samples").hidden] = [!showsJit, showsJit || !renderSamples];
    if (showsJit) (jit ??= new JitTab(model, update)).render();
    else renderSamples?.();
  }
  addEventListener("hashchange", render);
  matchMedia("(prefers-color-scheme: dark)").onchange = render;
  render();
  document.body.dataset.ready = "";
}

loadReport()
  .then(start)
  .catch((error: unknown) => {
    byId("findings").textContent = `This report cannot be shown: ${String(error)}. Is the file complete?`;
  });
