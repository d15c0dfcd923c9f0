// What was recorded, the tabs, and the summary's findings.

import { ALL } from "./data";
import { byId, type Child, fill, isDark, link, make, swatch, toggle } from "./dom";
import type { Model, Update } from "./model";
import { percent, withoutPackage } from "./words";

export function renderHeader({ report, state }: Model, update: Update): void {
  const title = report.title ?? "jvmprof";
  document.title = report.title ?? `jvmprof: ${report.description}`;
  const start = report.startMillis
    ? `, ${new Date(report.startMillis).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`
    : "";
  const tabs = report.tabs.map(({ event, title }, index) =>
    toggle(`tab-${index}`, title, event === state.tab && !state.jit, () =>
      update({ tab: event, jit: false, zoom: [], method: ALL }),
    ),
  );
  const onclick = (): void => {
    document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
    update({}, true);
  };
  fill(
    byId("header"),
    make("h1", {}, title),
    make(
      "nav",
      { ariaLabel: "Events" },
      tabs,
      report.jit.length > 0 && toggle("tab-jit", "JIT", state.jit, () => update({ jit: true })),
    ),
    make("span", { className: "faint" }, report.description + start),
    make("button", { id: "theme", onclick, ariaLabel: "Light or dark", title: "Light or dark" }, "◐"),
  );
}

function topFinding(model: Model, update: Update): Child {
  const { top, total } = model.tab;
  if (!top) return null;
  const name = model.report.calls.names.findIndex(
    (name) => name === top.method || name === top.method.replace(/:\d+$/, ""),
  );
  const method = link("top", withoutPackage(top.method), () => update({ method: name }), top.method);
  return make("span", {}, `Most, ${percent(top.amount, total)}: `, top.of && `${withoutPackage(top.of)} in `, method);
}

export function renderFindings(model: Model, update: Update): void {
  const { tab, report } = model;
  const changed = report.diff?.methods.length;
  const whole = report.diff?.total;
  const change =
    whole &&
    `${model.sentence([whole.base, whole.new])}, ${model.change(whole.change)} ± ${model.amount(whole.margin)}`;
  fill(
    byId("findings"),
    make(
      "strong",
      {},
      change
        ? `In all ${change}; ${changed} method${changed === 1 ? " has" : "s have"} changed beyond noise`
        : tab.headline,
    ),
    topFinding(model, update),
    report.pauses && make("span", {}, swatch("var(--warning)"), report.pauses),
    make("span", { className: tab.isDoubtful ? "warning" : "faint" }, tab.trust),
  );
}
