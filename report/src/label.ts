// Fits a frame's name into the width of its box.

import { withoutPackage } from "./words";

/** Labels have one font. Measuring each form of each label would take most of a drawing's time. */
const widths = new Map<string, number>();

/** Kerning is left out. */
export function widthOf(context: CanvasRenderingContext2D, text: string): number {
  let sum = 0;
  for (const character of text) {
    if (!widths.has(character)) widths.set(character, context.measureText(character).width);
    sum += widths.get(character) ?? 0;
  }
  return sum;
}

/** The longest form that fits: without the package, then without the start of the class, then the method's start. */
export function fitted(context: CanvasRenderingContext2D, name: string, width: number): string {
  const fits = (text: string): boolean => widthOf(context, text) <= width;
  const simple = withoutPackage(name);
  const head = simple.split("(")[0];
  const whole = [name, simple, head].find(fits);
  if (whole !== undefined) return whole;

  const besideEllipsis = (characters: string[]): string[] => {
    let room = width - widthOf(context, "…");
    return characters.filter((character) => (room -= widthOf(context, character)) >= 0);
  };
  const method = /^[^[].*(?:\.|::)([^.:\s]+(?::\d+)?)$/.exec(head)?.[1] ?? head;
  const end = besideEllipsis([...head].reverse()).reverse();
  if (end.length >= method.length + 5) return `…${end.join("")}`;
  if (fits(method)) return method;
  const start = besideEllipsis([...method]);
  return start.length >= 2 ? `${start.join("")}…` : "";
}
