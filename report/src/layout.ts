// Where the boxes of the flame graph go.

import type { Box } from "./box";

export interface Rect {
  box: Box;
  x: number;
  width: number;
  row: number;
  /** The boxes that it stands for, if it is a folded trunk. `box` is the last of them. */
  folded?: Box[];
}

/** A trunk is a run of calls that each keep this much of the first one's width. */
const TRUNK_SHARE = 0.97;
const LONGEST_TRUNK = 7;
const NARROWEST_FOLD = 60;

/** The rectangles of each row, down to about `lastRow`. The zoomed box and its callers fill the width. */
export function layOut(zoomed: Box, width: number, leastWidth: number, folds: boolean, lastRow = Infinity): Rect[][] {
  const rows: Rect[][] = [];
  const place = (rect: Rect): void => void (rows[rect.row] ??= []).push(rect);
  const scale = width / (zoomed.width || 1);

  /** Returns the row after it. */
  const placeTrunk = (trunk: Box[], x: number, row: number, widthOf: (box: Box) => number): number => {
    const folded =
      folds && trunk.length > LONGEST_TRUNK ? trunk.splice(2, trunk.length - 4, trunk[trunk.length - 3]) : undefined;
    trunk.forEach((box, index) =>
      place({ box, x, width: widthOf(box), row: row + index, folded: index === 2 ? folded : undefined }),
    );
    return row + trunk.length;
  };

  const pending = [{ box: zoomed, x: 0, row: placeTrunk(zoomed.lineage().slice(0, -1), 0, 0, () => width) }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    let trunk = [next.box];
    if (folds && next.box.width * scale >= NARROWEST_FOLD) {
      const least = next.box.width * TRUNK_SHARE;
      for (let box = next.box.children.at(0); box && box.width >= least; box = box.children.at(0)) trunk.push(box);
      if (trunk.length <= LONGEST_TRUNK) trunk = [next.box];
    }
    const last = trunk[trunk.length - 1];
    const row = placeTrunk(trunk, next.x, next.row, (box) => box.width * scale);
    if (row > lastRow) continue;
    let x = next.x;
    for (const box of last.children) {
      if (box.width * scale < leastWidth) break;
      pending.push({ box, x, row });
      x += box.width * scale;
    }
  }
  return rows.map((row) => row.sort((a, b) => a.x - b.x));
}
