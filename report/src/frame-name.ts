// Fits a frame's name into the width of its box.

import { withoutPackage } from "./format";

/** All frame names use one font, so character widths are cached. Measuring every string would dominate drawing. */
const characterWidths = new Map<string, number>();

/** The width of a text in pixels, ignoring kerning. */
export function measureText(context: CanvasRenderingContext2D, text: string): number {
  let sum = 0;
  for (const character of text) {
    if (!characterWidths.has(character)) characterWidths.set(character, context.measureText(character).width);
    sum += characterWidths.get(character) ?? 0;
  }
  return sum;
}

/**
 * Shortens a name until it fits, by dropping its package, its parameters, its class from the left, and then its end.
 */
export function fitFrameName(context: CanvasRenderingContext2D, name: string, width: number): string {
  const fits = (text: string): boolean => measureText(context, text) <= width;
  const simple = withoutPackage(name);
  const head = simple.split("(")[0];
  const untruncated = [name, simple, head].find(fits);
  if (untruncated !== undefined) return untruncated;

  const fitBesideEllipsis = (characters: string[]): string[] => {
    let remaining = width - measureText(context, "…");
    return characters.filter((character) => (remaining -= measureText(context, character)) >= 0);
  };
  const method = /^[^[].*(?:\.|::)([^.:\s]+(?::\d+)?)$/.exec(head)?.[1] ?? head;
  const end = fitBesideEllipsis([...head].reverse()).reverse();
  if (end.length >= method.length + 5) return `…${end.join("")}`;
  if (fits(method)) return method;
  const start = fitBesideEllipsis([...method]);
  return start.length >= 2 ? `${start.join("")}…` : "";
}
