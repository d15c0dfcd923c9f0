// Lights up the rows that belong to the one under the pointer, or to the one with the keyboard's focus.

import { makeOneTabStop } from "../focus";

const ROW = "tr[data-line]";

/** A row of source matches by its line, and any other row by its bytecode. */
function belongTogether(a: DOMStringMap, b: DOMStringMap): boolean {
  return a.bci !== undefined && b.bci !== undefined ? a.bci === b.bci : a.line !== "" && a.line === b.line;
}

export function scrollToRow(pane: HTMLElement, row: HTMLElement | undefined): void {
  if (!row) return;
  const top = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 0 || top + row.offsetHeight > pane.clientHeight) pane.scrollTop += top - pane.clientHeight / 3;
}

export function rowsOf(pane: HTMLElement): HTMLElement[] {
  return [...pane.querySelectorAll<HTMLElement>(ROW)];
}

export function linkPanes(panes: HTMLElement[]): void {
  const lightUp = (event: Event): void => {
    const chosen = (event.target as Element).closest<HTMLElement>(ROW);
    if (!chosen) return;
    for (const pane of panes) {
      const rows = rowsOf(pane);
      const lit = new Set(rows.filter((row) => row === chosen || belongTogether(row.dataset, chosen.dataset)));
      for (const row of rows) row.classList.toggle("lit", lit.has(row));
      if (!pane.contains(chosen)) scrollToRow(pane, [...lit].find((row) => row.matches(".hot")) ?? [...lit].at(0));
    }
  };
  for (const pane of panes) {
    makeOneTabStop(pane, ROW);
    // Scrolling moves rows under a pointer that rests, which `mouseover` would take for a choice.
    pane.onmousemove = (event) => {
      if (event.movementX || event.movementY || !pane.contains(document.activeElement)) lightUp(event);
    };
    pane.addEventListener("focusin", lightUp);
  }
}
