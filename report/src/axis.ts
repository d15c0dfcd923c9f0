// The time axis, and dragging to select a range on it.

import { themeColour } from "./dom";

export function formatSeconds(millis: number): string {
  return `${Number((millis / 1000).toFixed(3))} s`;
}

/** Draws ticks at round times, with their labels under `y`. */
export function drawAxis(context: CanvasRenderingContext2D, [from, to]: number[], width: number, y: number): void {
  const minStep = ((to - from) * 90) / width;
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = Math.max(1, power * ([1, 2, 5].find((factor) => factor * power >= minStep) ?? 10));
  context.fillStyle = themeColour("faint");
  context.fillRect(0, y, width, 1);
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = ((time - from) * width) / (to - from);
    context.fillRect(x, y, 1, 5);
    if (x < width - 40) context.fillText(formatSeconds(time), x + 3, y + 9);
  }
}

/** Reports a drag over a canvas as two fractions of its width. After a mere click, `onEnd` gets `null`. */
export function onDrag(
  canvas: HTMLElement,
  onMove: (fractions: number[]) => void,
  onEnd: (fractions: number[] | null, event: MouseEvent) => void,
): void {
  let start: number | undefined;
  const span = (from: number, to: number): number[] =>
    [Math.min(from, to), Math.max(from, to)].map((x) => Math.min(1, Math.max(0, x / canvas.clientWidth)));
  canvas.onpointerdown = (event) => {
    start = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => start !== undefined && onMove(span(start, event.offsetX));
  canvas.onpointerup = (event) => {
    if (start !== undefined) onEnd(Math.abs(event.offsetX - start) < 4 ? null : span(start, event.offsetX), event);
    start = undefined;
  };
}
