// Activity over time, with the garbage collector's pauses above it.

import { drawAxis, onDrag, formatSeconds } from "./axis";
import { byId, setChildren, make, prepareCanvas, themeColour, showTooltip } from "./dom";
import type { Model, Update } from "./model";
import { formatAmount } from "./format";

const [PAUSES_HEIGHT, BARS_TOP, AXIS_Y] = [7, 10, 54];
const MIN_BAR_WIDTH = 3;
/** A bar with fewer samples than this would mostly show sampling noise. */
const MIN_SAMPLES_PER_BAR = 8;

export class Timeline {
  private readonly canvas = make("canvas", { role: "img", ariaLabel: "Activity over time. Drag to select a range." });

  constructor(
    private readonly model: Model,
    private readonly timeline: { slotMillis: number; pauses: number[] },
    update: Update,
  ) {
    setChildren(byId("timeline"), this.canvas);
    const slots = ([from, to]: number[]): number[] => [
      Math.floor(from * this.slotCount),
      Math.ceil(to * this.slotCount),
    ];
    onDrag(
      this.canvas,
      (fractions) => this.render(slots(fractions)),
      (fractions) => update({ range: fractions ? slots(fractions).map((slot) => slot * timeline.slotMillis) : [] }),
    );
    this.canvas.onmousemove = (event) => showTooltip(this.tooltipLinesAt(event.offsetX), event);
    this.canvas.onmouseleave = () => showTooltip();
    new ResizeObserver(() => this.render()).observe(this.canvas);
  }

  private get slotCount(): number {
    return this.timeline.pauses.length;
  }

  /** The number of time slots in a bar, and each bar's weight. */
  private get bars(): [slots: number, weights: number[]] {
    const { model, slotCount } = this;
    const [weights, samples] = model.memoize("activity", ["tab", "threads", "labels", "hideIdle"], () => {
      const weights = new Float64Array(slotCount);
      let samples = 0;
      model.forEachCell("range", (_node, _thread, slot, amount) => {
        weights[slot] += amount[0];
        samples += amount[1];
      });
      return [weights, samples] as const;
    });
    const maxBars = Math.min(this.canvas.clientWidth / MIN_BAR_WIDTH, Math.max(40, samples / MIN_SAMPLES_PER_BAR));
    const slots = Math.ceil(slotCount / maxBars);
    const sumOf = (bar: number): number => weights.subarray(bar * slots, (bar + 1) * slots).reduce((a, b) => a + b, 0);
    return [slots, Array.from({ length: Math.ceil(slotCount / slots) }, (_, bar) => sumOf(bar))];
  }

  private tooltipLinesAt(x: number): string[] {
    const [[slots, weights], { slotMillis, pauses }] = [this.bars, this.timeline];
    const bar = Math.max(
      0,
      Math.min(weights.length - 1, Math.floor((x * this.slotCount) / this.canvas.clientWidth / slots)),
    );
    const paused = pauses.slice(bar * slots, (bar + 1) * slots).reduce((a, b) => a + b, 0);
    const [from, to] = [bar, bar + 1].map((edge) => formatSeconds(edge * slots * slotMillis));
    const lines = [`${from} to ${to}`, `${this.model.tab.title} ${this.model.formatAmount(weights[bar])}`];
    return paused > 0 ? [...lines, `GC pauses ${formatAmount(paused, "nanoseconds")}`] : lines;
  }

  render([from, to]: number[] = this.model.slotRange): void {
    const { canvas, slotCount } = this;
    const [width, { slotMillis, pauses }] = [canvas.clientWidth, this.timeline];
    if (width === 0) return;
    const [context, [slots, weights], scale] = [
      prepareCanvas(canvas, width, canvas.clientHeight),
      this.bars,
      width / slotCount,
    ];
    context.fillStyle = themeColour("accent");
    const maxWeight = Math.max(...weights) || 1;
    weights.forEach((weight, bar) => {
      const [left, right] = [bar, bar + 1].map((edge) => Math.round(edge * slots * scale));
      context.fillRect(left, AXIS_Y, right - left, (-(AXIS_Y - BARS_TOP) * weight) / maxWeight);
    });
    context.fillStyle = themeColour("warning");
    pauses.forEach(
      (pause, slot) =>
        pause > 0 &&
        context.fillRect(slot * scale, 0, Math.max(1, (scale * pause) / (slotMillis * 1e6)), PAUSES_HEIGHT),
    );
    [context.fillStyle, context.globalAlpha] = [themeColour("page"), 0.72];
    context.fillRect(0, 0, from * scale, AXIS_Y);
    context.fillRect(Math.min(to, slotCount) * scale, 0, width, AXIS_Y);
    context.globalAlpha = 1;
    drawAxis(context, [0, slotCount * slotMillis], width, AXIS_Y);
  }
}
