// Activity over time, with the garbage collector's pauses above it.

import { drawAxis, onDrag, seconds } from "./axis";
import { byId, fill, make, prepare, themed, tooltip } from "./dom";
import type { Model, Update } from "./model";
import { amount } from "./words";

const [PAUSES_END, BARS_TOP, AXIS] = [7, 10, 54];
const NARROWEST_BAR = 3;
/** With fewer samples in a bar, it shows only chance. */
const LEAST_SAMPLES = 8;

export class Timeline {
  private readonly canvas = make("canvas", { role: "img", ariaLabel: "Activity over time. Drag to choose a range." });

  constructor(
    private readonly model: Model,
    private readonly timeline: { slotMillis: number; pauses: number[] },
    update: Update,
  ) {
    fill(byId("timeline"), this.canvas);
    const slots = ([from, to]: number[]): number[] => [Math.floor(from * this.count), Math.ceil(to * this.count)];
    onDrag(
      this.canvas,
      (places) => this.render(slots(places)),
      (places) => update({ range: places ? slots(places).map((slot) => slot * timeline.slotMillis) : [] }),
    );
    this.canvas.onmousemove = (event) => tooltip(this.linesAt(event.offsetX), event);
    this.canvas.onmouseleave = () => tooltip();
    new ResizeObserver(() => this.render()).observe(this.canvas);
  }

  private get count(): number {
    return this.timeline.pauses.length;
  }

  /** How many slots make a bar, and each bar's weight. */
  private get bars(): [slots: number, weights: number[]] {
    const { model, count } = this;
    const [weights, samples] = model.remember("activity", ["tab", "threads", "labels", "hideIdle"], () => {
      const weights = new Float64Array(count);
      let samples = 0;
      model.eachCell("range", (_node, _thread, slot, amount) => {
        weights[slot] += amount[0];
        samples += amount[1];
      });
      return [weights, samples] as const;
    });
    const most = Math.min(this.canvas.clientWidth / NARROWEST_BAR, Math.max(40, samples / LEAST_SAMPLES));
    const slots = Math.ceil(count / most);
    const sumOf = (bar: number): number => weights.subarray(bar * slots, (bar + 1) * slots).reduce((a, b) => a + b, 0);
    return [slots, Array.from({ length: Math.ceil(count / slots) }, (_, bar) => sumOf(bar))];
  }

  private linesAt(x: number): string[] {
    const [[slots, weights], { slotMillis, pauses }] = [this.bars, this.timeline];
    const bar = Math.max(
      0,
      Math.min(weights.length - 1, Math.floor((x * this.count) / this.canvas.clientWidth / slots)),
    );
    const paused = pauses.slice(bar * slots, (bar + 1) * slots).reduce((a, b) => a + b, 0);
    const [from, to] = [bar, bar + 1].map((edge) => seconds(edge * slots * slotMillis));
    const lines = [`${from} to ${to}`, `${this.model.tab.title} ${this.model.amount(weights[bar])}`];
    return paused > 0 ? [...lines, `GC pauses ${amount(paused, "nanoseconds")}`] : lines;
  }

  render([from, to]: number[] = this.model.slots): void {
    const { canvas, count } = this;
    const [width, { slotMillis, pauses }] = [canvas.clientWidth, this.timeline];
    if (width === 0) return;
    const [context, [slots, weights], scale] = [prepare(canvas, width, canvas.clientHeight), this.bars, width / count];
    context.fillStyle = themed("accent");
    const highest = Math.max(...weights) || 1;
    weights.forEach((weight, bar) => {
      const [left, right] = [bar, bar + 1].map((edge) => Math.round(edge * slots * scale));
      context.fillRect(left, AXIS, right - left, (-(AXIS - BARS_TOP) * weight) / highest);
    });
    context.fillStyle = themed("warning");
    pauses.forEach(
      (pause, slot) =>
        pause > 0 && context.fillRect(slot * scale, 0, Math.max(1, (scale * pause) / (slotMillis * 1e6)), PAUSES_END),
    );
    [context.fillStyle, context.globalAlpha] = [themed("page"), 0.72];
    context.fillRect(0, 0, from * scale, AXIS);
    context.fillRect(Math.min(to, count) * scale, 0, width, AXIS);
    context.globalAlpha = 1;
    drawAxis(context, [0, count * slotMillis], width, AXIS);
  }
}
