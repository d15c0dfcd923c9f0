// Computes the position of each box in the flame graph.

import type { Box } from "./box";

export interface Rect {
  box: Box;
  x: number;
  width: number;
  row: number;
  /** The boxes that this rectangle replaces, if it is a folded trunk. `box` is the last of them. */
  folded?: Box[];
}

/** A trunk is a chain of calls in which each box has at least this share of the first box's width. */
const MIN_TRUNK_SHARE = 0.97;
const MAX_UNFOLDED_TRUNK = 7;
/** A fold leaves this many boxes at each end of its trunk. */
const TRUNK_END = 2;
const MIN_FOLD_WIDTH = 60;

/**
 * The rectangles of each row, down to about `lastRow`. The zoomed box and its callers fill the width. A
 * frame that is one of the search's `matches` is never folded.
 */
export function layOut(
  zoomed: Box,
  width: number,
  minWidth: number,
  foldsTrunks: boolean,
  matches: boolean[] | null,
  lastRow = Infinity,
): Rect[][] {
  const rows: Rect[][] = [];
  const place = (rect: Rect): void => void (rows[rect.row] ??= []).push(rect);
  const scale = width / (zoomed.width || 1);

  /** Places a trunk's boxes, folding the middle of a long one, and returns the first row after them. */
  const placeTrunk = (trunk: Box[], x: number, row: number, widthOf: (box: Box) => number): number => {
    const isFoldable = (index: number): boolean =>
      foldsTrunks &&
      trunk.length > MAX_UNFOLDED_TRUNK &&
      index >= TRUNK_END &&
      index < trunk.length - TRUNK_END &&
      !matches?.[trunk[index].name];
    for (let first = 0, last = 0; first < trunk.length; first = ++last) {
      while (isFoldable(last) && isFoldable(last + 1)) last++;
      const [box, folded] = [trunk[last], last > first ? trunk.slice(first, last + 1) : undefined];
      place({ box, x, width: widthOf(box), row: row++, folded });
    }
    return row;
  };

  const pending = [{ box: zoomed, x: 0, row: placeTrunk(zoomed.ancestry().slice(0, -1), 0, 0, () => width) }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    let trunk = [next.box];
    if (foldsTrunks && next.box.width * scale >= MIN_FOLD_WIDTH) {
      const minTrunkWidth = next.box.width * MIN_TRUNK_SHARE;
      for (let box = next.box.children.at(0); box && box.width >= minTrunkWidth; box = box.children.at(0))
        trunk.push(box);
      if (trunk.length <= MAX_UNFOLDED_TRUNK) trunk = [next.box];
    }
    const last = trunk[trunk.length - 1];
    const row = placeTrunk(trunk, next.x, next.row, (box) => box.width * scale);
    if (row > lastRow) continue;
    let x = next.x;
    for (const box of last.children) {
      if (box.width * scale < minWidth) break;
      pending.push({ box, x, row });
      x += box.width * scale;
    }
  }
  return rows.map((row) => row.sort((a, b) => a.x - b.x));
}
