// Starts the page, and draws it anew whenever the view changes.

import { load, type Report } from "./data";
import { renderDetails } from "./details";
import { byId } from "./dom";
import { Flame } from "./flame";
import { renderFindings, renderHeader } from "./header";
import { JitTab } from "./jit/tab";
import { Model, type Update } from "./model";
import { fromFragment, opening, toFragment } from "./state";
import { renderTable, revealChosenRow } from "./table";
import { Timeline } from "./timeline";
import { Toolbar } from "./toolbar";
import { renderTree } from "./tree";

function samplesView(model: Model, update: Update): () => void {
  const { timeline } = model.report;
  byId("timeline").hidden = !timeline;
  const parts = [
    new Toolbar(model, update),
    timeline && new Timeline(model, timeline, update),
    new Flame(model, update),
  ];
  return () => {
    renderFindings(model, update);
    parts.forEach((part) => part?.render());
    [renderTree, renderTable, renderDetails].forEach((render) => render(model, update));
    revealChosenRow(model);
  };
}

function start(report: Report): void {
  const first = opening(report);
  const model = new Model(report, first);
  const update: Update = (change, replace) => {
    const fragment = toFragment({ ...model.state, ...change }, first);
    history[replace || fragment === (location.hash || "#") ? "replaceState" : "pushState"](null, "", fragment);
    render();
  };
  const renderSamples = report.tabs.length > 0 ? samplesView(model, update) : null;
  let jit: JitTab | undefined;
  function render(): void {
    model.state = fromFragment(location.hash, first);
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

load()
  .then(start)
  .catch((error: unknown) => {
    byId("findings").textContent = `This report cannot be shown: ${String(error)}. Is the file complete?`;
  });
