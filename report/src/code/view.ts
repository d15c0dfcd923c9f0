// The selected method's source, bytecode and machine code, in three linked panes.

import { byId, make, setChildren, toggleButton } from "../dom";
import type { Model, Update } from "../model";
import type { Code, CodeMethod, Version } from "./data";
import { linkPanes, rowsOf, scrollToRow } from "./linking";
import { bytecodeRows, machineCodeRows, noteRow, sourceRows, type Share } from "./rows";

interface Choice {
  method: CodeMethod;
  methodIndex: number;
  version: Version;
}

/** The versions of all methods with the selected name, which overloads share. The hottest comes first. */
export function codeChoices({ report, state }: Model): Choice[] {
  const names = [report.calls.names[state.method], report.methods[report.methodOf[state.method]]];
  const choices = (report.code?.methods ?? []).flatMap((method, methodIndex) =>
    names.includes(method.name) ? method.versions.map((version) => ({ method, methodIndex, version })) : [],
  );
  return choices.sort((a, b) => b.version.samples - a.version.samples);
}

function pane(id: string, title: string, rows: HTMLElement[]): HTMLElement {
  // Firefox would make the scrolling element a tab stop of its own, before that of its rows.
  const scroller = make("div", { id, className: "pane", tabIndex: -1 }, make("table", {}, rows));
  return make("section", { ariaLabel: title }, make("h3", {}, title), scroller);
}

function versionMenu(choices: Choice[], chosen: Choice, share: Share, update: Update): HTMLElement {
  const hasOverloads = choices.some(({ method }) => method.descriptor !== chosen.method.descriptor);
  const options = choices.map((choice) => {
    const { method, version } = choice;
    const text = `${share(version.samples)}  ${version.title}${hasOverloads ? `, ${method.descriptor}` : ""}`;
    return make("option", { selected: choice === chosen }, text);
  });
  const onchange = (): void => update({ version: menu.selectedIndex });
  const menu = make("select", { id: "version", ariaLabel: "Version of the method", onchange }, options);
  return menu;
}

function renderPanes(code: Code, { method, methodIndex, version }: Choice, showsAll: boolean, share: Share): void {
  const compilation = version.compilation === null ? null : code.compilations[version.compilation];
  const machineCode = compilation
    ? machineCodeRows({ compilation, method, methodIndex, isInlined: version.isInlined, showsAll }, share)
    : [noteRow("The interpreter ran this version, so it has no machine code.")];
  setChildren(
    byId("panes"),
    pane("source-pane", method.file ? `Source: ${method.file}` : "Source", sourceRows(method, version, share)),
    pane("bytecode-pane", "Bytecode", bytecodeRows(method, version, share)),
    pane("machine-pane", "Machine code", machineCode),
  );
  const panes = ["source-pane", "bytecode-pane", "machine-pane"].map(byId);
  const samplesOf = (row: HTMLElement): number => parseInt((row.firstChild as HTMLElement).title) || 0;
  for (const pane of panes) {
    const hottest = rowsOf(pane).reduce<HTMLElement | undefined>(
      (most, row) => (!most || samplesOf(row) > samplesOf(most) ? row : most),
      undefined,
    );
    hottest?.setAttribute("aria-current", "true");
    scrollToRow(pane, hottest);
  }
  linkPanes(panes);
}

export function renderCode(model: Model, code: Code, choices: Choice[], update: Update): void {
  const { state } = model;
  const chosen = choices.at(state.version) ?? choices[0];
  const share: Share = (samples) => `${((100 * samples) / Math.max(code.samples, 1)).toFixed(1)}%`;
  const heading = make("h2", { id: "code-heading", tabIndex: -1 }, chosen.method.name + chosen.method.descriptor);
  const scope = `Shares are of all ${code.samples} ${code.event} samples, whatever the graph's selection is.`;
  setChildren(
    byId("code-head"),
    make(
      "div",
      { className: "controls" },
      make("button", { id: "code-back", onclick: () => update({ code: false }) }, "Back to the graph"),
      heading,
      versionMenu(choices, chosen, share, update),
      toggleButton("all-code", "Show cold code", state.allCode, () => update({ allCode: !state.allCode })),
    ),
    make("div", { id: "code-notes", className: "faint" }, [code.skid, scope, ...code.notes].join(" ")),
  );
  renderPanes(code, chosen, state.allCode, share);
}
