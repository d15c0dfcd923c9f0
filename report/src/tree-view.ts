// The call tree view, which shows the flame graph's boxes as expandable rows.

import type { Box } from "./box";
import { COLOURS, kindOf } from "./colours";
import { byId, setChildren, linkButton, make, swatch } from "./dom";
import { GRAPH_KEYS, type Model, type Update } from "./model";
import { withoutPackage } from "./format";

/** The tree starts expanded along its heaviest path, down to the last call that has this share of the zoomed box. */
const MIN_EXPANDED_SHARE = 0.05;
const MAX_CHILDREN = 300;
const MAX_INDENT = 60;

export function renderTree(model: Model, update: Update): void {
  const element = byId("tree");
  element.hidden = !model.state.tree;
  if (element.hidden) return;
  byId("status").textContent =
    "Total, and then the share or the new amount. The arrow opens a call, and the name chooses its method.";
  const expanded = model.memoize("open", [...GRAPH_KEYS, "zoom"], () => {
    const boxes = new Set([model.zoomed]);
    for (
      let box = model.zoomed.children.at(0);
      box && box.width >= model.zoomed.width * MIN_EXPANDED_SHARE;
      box = box.children.at(0)
    )
      boxes.add(box);
    return boxes;
  });
  const rows: HTMLElement[] = [];
  const pending: [Box, number][] = [[model.zoomed, 0]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [box, depth] = next;
    const [name, isExpanded] = [model.nameOf(box.name), expanded.has(box)];
    const arrow = linkButton(`arrow-${rows.length}`, isExpanded ? "▾" : "▸", () => {
      if (!expanded.delete(box)) expanded.add(box);
      renderTree(model, update);
    });
    Object.assign(arrow, { className: "link toggle", ariaExpanded: String(isExpanded), ariaLabel: name });
    Object.assign(arrow.style, {
      marginLeft: `${Math.min(depth, MAX_INDENT) * 10}px`,
      visibility: box.children.length > 0 ? "" : "hidden",
    });
    const label = linkButton(
      `call-${rows.length}`,
      [swatch(COLOURS[kindOf(model, box)][0]), withoutPackage(name)],
      () => update({ method: box.name }),
      name,
    );
    const amounts = model.formatColumns(box.total).map((text) => make("span", { className: "amount" }, text));
    const ariaCurrent = String((depth > 0 && box.name === model.state.method) || !!model.searchMatches?.[box.name]);
    rows.push(make("div", { ariaCurrent }, amounts, arrow, label));
    // An only child keeps its caller's indent, so that long call chains stay on screen.
    const indent = depth + (box.children.length > 1 || depth === 0 ? 1 : 0);
    if (isExpanded) for (const child of box.children.slice(0, MAX_CHILDREN).reverse()) pending.push([child, indent]);
  }
  setChildren(element, rows);
}
