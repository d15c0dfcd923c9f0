// Fits a frame's name into the width of its box.

import { withoutPackage } from "./short-names";

/** The widths of characters in the normal and in the bold font. Measuring every string would dominate drawing. */
const widthCaches = [new Map<string, number>(), new Map<string, number>()];

/** The width of a text in pixels, ignoring kerning. */
export function measureText(context: CanvasRenderingContext2D, text: string): number {
  const characterWidths = widthCaches[Number(context.font.startsWith("bold"))];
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
export function fitFrameName(
  context: CanvasRenderingContext2D,
  name: string,
  shortName: string,
  width: number,
): string {
  const fits = (text: string): boolean => measureText(context, text) <= width;
  const head = withoutPackage(name).replace(/(?<=\w)\(.*/, "");
  const untruncated = [name, shortName, head].find(fits);
  if (untruncated !== undefined) return untruncated;

  const fitBesideEllipsis = (characters: string[]): string[] => {
    let remaining = width - measureText(context, "…");
    return characters.filter((character) => (remaining -= measureText(context, character)) >= 0);
  };
  // Only what follows a class is a method. In `f.constprop.0` and `libc.so.6`, the dots separate suffixes.
  const method = /^(?:[^[].*::|(?:[^[].*\.)?[\p{Lu}$].*\.(?=\D))([^:\s]+(?::\d+)?)$/u.exec(head)?.[1] ?? head;
  const end = fitBesideEllipsis([...head].reverse()).reverse();
  if (method !== head && end.length >= method.length + 5) return `…${end.join("")}`;
  if (fits(method)) return method;
  const start = fitBesideEllipsis([...method]);
  return start.length >= 2 ? `${start.join("")}…` : "";
}
