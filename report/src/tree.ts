// The call tree: the graph's boxes as rows that open and close.

import type { Box } from "./box";
import { COLOURS, kindOf } from "./colours";
import { byId, fill, link, make, swatch } from "./dom";
import { GRAPH, type Model, type Update } from "./model";
import { withoutPackage } from "./words";

/** It opens along the heaviest calls, as long as they have this much of all. */
const OPEN_SHARE = 0.05;
const MOST_CHILDREN = 300;
const DEEPEST_INDENT = 60;

export function renderTree(model: Model, update: Update): void {
  const element = byId("tree");
  element.hidden = !model.state.tree;
  if (element.hidden) return;
  byId("status").textContent =
    "Total, and then the share or the new amount. The arrow opens a call, and the name chooses its method.";
  const open = model.remember("open", [...GRAPH, "zoom"], () => {
    const boxes = new Set([model.zoomed]);
    for (
      let box = model.zoomed.children.at(0);
      box && box.width >= model.zoomed.width * OPEN_SHARE;
      box = box.children.at(0)
    )
      boxes.add(box);
    return boxes;
  });
  const rows: HTMLElement[] = [];
  const pending: [Box, number][] = [[model.zoomed, 0]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [box, depth] = next;
    const [name, isOpen] = [model.nameOf(box.name), open.has(box)];
    const arrow = link(`arrow-${rows.length}`, isOpen ? "▾" : "▸", () => {
      if (!open.delete(box)) open.add(box);
      renderTree(model, update);
    });
    Object.assign(arrow, { className: "link toggle", ariaExpanded: String(isOpen), ariaLabel: name });
    Object.assign(arrow.style, {
      marginLeft: `${Math.min(depth, DEEPEST_INDENT) * 10}px`,
      visibility: box.children.length > 0 ? "" : "hidden",
    });
    const label = link(
      `call-${rows.length}`,
      [swatch(COLOURS[kindOf(model, box)][0]), withoutPackage(name)],
      () => update({ method: box.name }),
      name,
    );
    const amounts = model.columns(box.total).map((text) => make("span", { className: "amount" }, text));
    const ariaCurrent = String((depth > 0 && box.name === model.state.method) || !!model.matches?.[box.name]);
    rows.push(make("div", { ariaCurrent }, amounts, arrow, label));
    // An only child keeps its caller's indent, so that long chains stay in sight.
    const indent = depth + (box.children.length > 1 || depth === 0 ? 1 : 0);
    if (isOpen) for (const child of box.children.slice(0, MOST_CHILDREN).reverse()) pending.push([child, indent]);
  }
  fill(element, rows);
}
