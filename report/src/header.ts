// The page's header with its event tabs.

import { ROOT_NAME } from "./data";
import { byId, setChildren, isDark, make, toggleButton } from "./dom";
import type { Model, Update } from "./model";

const THEME_HINT = "Switch between the light and the dark theme";
const SOURCE_HINT = "Mind whom you share this report with. --no-source writes one without source code.";

export function renderHeader({ report, state, showsLatency }: Model, update: Update): void {
  const title = report.title ?? "jvmprof";
  document.title = report.title ?? `jvmprof: ${report.description}`;
  const start = report.startMillis
    ? `. Started ${new Date(report.startMillis).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`
    : "";
  const tabs = report.tabs.map(({ event, title }, index) =>
    toggleButton(`tab-${index}`, title, event === state.tab && !state.jit && !showsLatency, () =>
      update({ tab: event, jit: false, latency: false, code: false, zoom: [], method: ROOT_NAME }),
    ),
  );
  const hasSource = report.excerpts.files.length > 0 || report.code?.methods.some(({ source }) => source.length > 0);
  const onclick = (): void => {
    document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
    update({});
  };
  setChildren(
    byId("header"),
    make("h1", {}, title),
    make(
      "nav",
      { ariaLabel: "Events" },
      tabs,
      report.operations.length > 0 &&
        toggleButton("tab-latency", "Latency", showsLatency && !state.jit, () =>
          update({ latency: true, jit: false, code: false, zoom: [], method: ROOT_NAME }),
        ),
      report.jit.length > 0 && toggleButton("tab-jit", "JIT", state.jit, () => update({ jit: true })),
    ),
    make("span", { className: "faint" }, report.description + start),
    hasSource && make("span", { id: "has-source", className: "faint", title: SOURCE_HINT }, "Contains source code"),
    make("button", { id: "theme", onclick, ariaLabel: THEME_HINT, title: THEME_HINT }, "◐"),
  );
}
