// The page's header with its event tabs.

import { ROOT_NAME } from "./data";
import { byId, setChildren, isDark, make, toggleButton } from "./dom";
import type { Model, Update } from "./model";

const THEME_HINT = "Switch between the light and the dark theme";

export function renderHeader({ report, state, showsLatency }: Model, update: Update): void {
  const title = report.title ?? "jvmprof";
  document.title = report.title ?? `jvmprof: ${report.description}`;
  const start = report.startMillis
    ? `. Started ${new Date(report.startMillis).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`
    : "";
  const tabs = report.tabs.map(({ event, title }, index) =>
    toggleButton(`tab-${index}`, title, event === state.tab && !state.jit && !showsLatency, () =>
      update({ tab: event, jit: false, latency: false, zoom: [], method: ROOT_NAME }),
    ),
  );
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
          update({ latency: true, jit: false, zoom: [], method: ROOT_NAME }),
        ),
      report.jit.length > 0 && toggleButton("tab-jit", "JIT", state.jit, () => update({ jit: true })),
    ),
    make("span", { className: "faint" }, report.description + start),
    make("button", { id: "theme", onclick, ariaLabel: THEME_HINT, title: THEME_HINT }, "◐"),
  );
}
