// The page's header with its event tabs, and the line of findings below it.

import { ROOT_NAME } from "./data";
import { byId, type Child, setChildren, isDark, linkButton, make, swatch, toggleButton } from "./dom";
import type { Model, Update } from "./model";
import { formatPercent, withoutPackage } from "./format";

export function renderHeader({ report, state }: Model, update: Update): void {
  const title = report.title ?? "jvmprof";
  document.title = report.title ?? `jvmprof: ${report.description}`;
  const start = report.startMillis
    ? `, ${new Date(report.startMillis).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`
    : "";
  const tabs = report.tabs.map(({ event, title }, index) =>
    toggleButton(`tab-${index}`, title, event === state.tab && !state.jit, () =>
      update({ tab: event, jit: false, zoom: [], method: ROOT_NAME }),
    ),
  );
  const onclick = (): void => {
    document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
    update({}, true);
  };
  setChildren(
    byId("header"),
    make("h1", {}, title),
    make(
      "nav",
      { ariaLabel: "Events" },
      tabs,
      report.jit.length > 0 && toggleButton("tab-jit", "JIT", state.jit, () => update({ jit: true })),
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
  const method = linkButton("top", withoutPackage(top.method), () => update({ method: name }), top.method);
  return make(
    "span",
    {},
    `Most, ${formatPercent(top.amount, total)}: `,
    top.of && `${withoutPackage(top.of)} in `,
    method,
  );
}

export function renderFindings(model: Model, update: Update): void {
  const { tab, report } = model;
  const changed = report.diff?.methods.length;
  const diffTotal = report.diff?.total;
  const change =
    diffTotal &&
    `${model.formatPair([diffTotal.base, diffTotal.new])}, ${model.formatChange(diffTotal.change)} ± ${model.formatAmount(diffTotal.margin)}`;
  setChildren(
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
