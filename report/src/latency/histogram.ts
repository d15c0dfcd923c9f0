// The histogram of an operation's durations. Both axes are logarithmic, so that a few slow calls stay visible.

import { onDrag } from "../axis";
import { make, prepareCanvas, showTooltip, themeColour } from "../dom";
import { formatAmount } from "../format";
import type { Model, Update } from "../model";

const [AXIS_Y, HEIGHT] = [84, 100];
const MIN_LABEL_DISTANCE = 70;

export class Histogram {
  readonly canvas = make("canvas", {
    id: "histogram",
    role: "img",
    ariaLabel: "The number of calls by their duration. Drag to choose calls.",
  });

  constructor(
    private readonly model: Model,
    update: Update,
  ) {
    const bars = ([from, to]: number[]): number[] => [Math.floor(from * this.count), Math.ceil(to * this.count)];
    onDrag(
      this.canvas,
      (fractions) => this.draw(bars(fractions)),
      (fractions, event) => {
        const calls = fractions ? bars(fractions) : [this.barAt(event), this.barAt(event) + 1];
        update({ calls, call: 0, zoom: [] });
      },
    );
    this.canvas.onmousemove = (event) => {
      const [bar, { edges, counts }] = [this.barAt(event), model.operation];
      const [from, to] = edges.slice(bar, bar + 2).map((edge) => formatAmount(edge, "nanoseconds"));
      showTooltip([`${from} to ${to}`, `${counts[bar]} ${counts[bar] === 1 ? "call" : "calls"}`], event);
    };
    this.canvas.onmouseleave = () => showTooltip();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  private get count(): number {
    return this.model.operation.counts.length;
  }

  private barAt({ offsetX }: MouseEvent): number {
    return Math.max(0, Math.min(this.count - 1, Math.floor((offsetX / this.canvas.clientWidth) * this.count)));
  }

  draw([from, to]: number[] = this.model.chosenBars): void {
    const [width, { edges, counts }] = [this.canvas.clientWidth, this.model.operation];
    if (width === 0) return;
    const context = prepareCanvas(this.canvas, width, HEIGHT);
    const [step, tallest] = [width / counts.length, Math.log1p(Math.max(...counts))];
    context.fillStyle = themeColour("chosen");
    context.fillRect(from * step, 0, (to - from) * step, AXIS_Y);
    counts.forEach((count, bar) => {
      const height = ((AXIS_Y - 4) * Math.log1p(count)) / tallest;
      context.fillStyle = themeColour(bar >= from && bar < to ? "accent" : "faint");
      context.fillRect(bar * step, AXIS_Y - height, Math.max(1, step - 1), height);
    });
    context.fillStyle = themeColour("faint");
    context.fillRect(0, AXIS_Y, width, 1);
    for (let bar = 0; (bar + 0.5) * step < width - 50; bar += Math.ceil(MIN_LABEL_DISTANCE / step)) {
      context.fillRect(bar * step, AXIS_Y, 1, 5);
      context.fillText(formatAmount(edges[bar], "nanoseconds"), bar * step + 3, AXIS_Y + 9);
    }
  }
}
