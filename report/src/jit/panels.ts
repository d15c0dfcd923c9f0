// The drawings of the JIT tab, which share one axis of time.

import { seconds } from "../axis";
import { type Child, make, swatch, themed } from "../dom";
import type { Compilation, Run } from "./data";
import { describe, shortName } from "./history";
import { type Chart, PART_COLOURS, type Series, stack, valueAt } from "./series";

export interface Scale {
  span: number[];
  width: number;
  height: number;
  x(time: number): number;
}

export interface Panel {
  id: string;
  heading: Child[];
  /** Its share of the height. */
  share: number;
  draw(context: CanvasRenderingContext2D, scale: Scale, method: string): void;
  /** The tooltip at a point, and the compilation there. */
  at(time: number, y: number, scale: Scale): [lines: string[], compilation?: Compilation];
}

/** The room above a drawing for its label. */
const LABEL = 17;

const key = (colour: string, label: string): Child => make("span", {}, swatch(colour), label);
const hasValues = ({ points }: Series): boolean => points.some(([, value]) => value > 0);

function trace(context: CanvasRenderingContext2D, { points }: Series, end: number, scale: Scale, top: number): void {
  let y = scale.height - 1;
  context.beginPath();
  context.moveTo(scale.x(0), y);
  for (const [time, value] of points) {
    context.lineTo(scale.x(time), y);
    context.lineTo(scale.x(time), (y = scale.height - 1 - ((scale.height - LABEL) * value) / top));
  }
  context.lineTo(scale.x(end), y);
}

/** The second run's lines are dashed. `null` if no run has the figures. */
export function chartPanel(chart: Chart, runs: Run[]): Panel | null {
  const seriesIn = (span: number[]): Series[][] => runs.map((run) => chart.series(run, span).filter(hasValues));
  const every = runs.flatMap((run) => chart.series(run, [0, 1]));
  const used = new Set(every.filter(hasValues).map(({ label }) => label));
  const colours = new Map(every.filter(({ label }) => used.has(label)).map(({ label, colour }) => [label, colour]));
  const { isStacked } = chart;
  let shown: Series[][] = [];
  const draw: Panel["draw"] = (context, scale) => {
    shown = seriesIn(scale.span);
    const [lines, [from, to]] = [isStacked ? shown.map(stack) : shown, scale.span];
    const highest = (series: Series): number =>
      series.points.reduce(
        (top, [time, value]) => (time >= from && time <= to ? Math.max(top, value) : top),
        valueAt(series, from),
      );
    const top = Math.max(...lines.flat().map(highest)) || 1;
    context.lineWidth = 1.6;
    lines.forEach((all, run) => {
      context.setLineDash(run > 0 ? [5, 3] : []);
      for (const series of all) {
        context.fillStyle = context.strokeStyle = series.colour;
        trace(context, series, runs[run].end, scale, top);
        if (isStacked) context.lineTo(scale.x(runs[run].end), scale.height - 1);
        context[isStacked ? "fill" : "stroke"]();
      }
    });
    context.fillStyle = themed("text");
    context.fillText(chart.words(top), 3, 9);
  };
  const at: Panel["at"] = (time) => {
    const valuesOf = (label: string): string[] =>
      shown.map((all, run) => {
        const series = all.find((series) => series.label === label);
        return time > runs[run].end ? "–" : chart.words(series ? valueAt(series, time) : 0);
      });
    return [[seconds(time), ...[...colours.keys()].map((label) => `${label}: ${valuesOf(label).join(" | ")}`)]];
  };
  const heading = [make("h2", {}, chart.title), ...[...colours].map(([label, colour]) => key(colour, label))];
  return colours.size === 0 ? null : { id: chart.id, heading, share: 2, draw, at };
}

/** Further threads share the last lane. */
const MOST_LANES = 16;
/** The pointer picks a box from this many pixels away. */
const REACH = 4;

function lanesOf(run: Run, prefix: string): [label: string, compilations: Compilation[]][] {
  const lanes = new Map<string, Compilation[]>();
  for (const it of run.compilations) {
    const own = it.thread ?? "too brief to be timed";
    const label = lanes.has(own) || lanes.size < MOST_LANES ? own : "other threads";
    if (!lanes.get(label)?.push(it)) lanes.set(label, [it]);
  }
  return [...lanes].sort((a, b) => a[0].localeCompare(b[0])).map(([label, all]) => [prefix + label, all]);
}

export function threadsPanel(runs: Run[]): Panel | null {
  const lanes = runs.flatMap((run) => lanesOf(run, runs.length > 1 ? `${run.file}: ` : ""));
  const endOf = (it: Compilation): number => it.start + (it.duration ?? 0);
  const draw: Panel["draw"] = (context, scale, method) => {
    const [laneHeight, [from, to]] = [scale.height / lanes.length, scale.span];
    const shown = lanes.map(([, all]) => all.filter((it) => endOf(it) >= from && it.start <= to));
    const largest = shown.flat().reduce((most, it) => Math.max(most, it.size ?? 0), 1);
    const [text, faint, line] = ["text", "faint", "line"].map(themed);
    shown.forEach((all, lane) => {
      const floor = Math.round((lane + 1) * laneHeight) - 1;
      context.fillStyle = line;
      context.fillRect(0, floor, scale.width, 1);
      for (const it of all) {
        const [left, wide] = [scale.x(it.start), scale.x(endOf(it)) - scale.x(it.start)];
        context.fillStyle = it.size === undefined ? faint : PART_COLOURS[it.tier];
        context.fillRect(
          left,
          floor,
          wide > 3 ? wide - 1 : Math.max(1, wide),
          -Math.max(2, ((laneHeight - Math.min(LABEL, laneHeight / 3)) * (it.size ?? 0)) / largest),
        );
      }
      context.strokeStyle = context.fillStyle = text;
      for (const it of all.filter((it) => it.method === method))
        context.strokeRect(scale.x(it.start) - 1, floor, scale.x(endOf(it)) - scale.x(it.start) + 2, 2 - laneHeight);
      context.fillText(lanes[lane][0], 3, floor - laneHeight + 10);
    });
  };
  const at: Panel["at"] = (time, y, scale) => {
    const [, all] = lanes[Math.max(0, Math.min(lanes.length - 1, Math.floor((y * lanes.length) / scale.height)))];
    const distance = (it: Compilation): number => Math.max(0, it.start - time, time - endOf(it));
    const nearest = all.reduce((best, it) => (distance(it) < distance(best) ? it : best));
    const isNear = scale.x(distance(nearest)) - scale.x(0) <= REACH;
    return isNear ? [[shortName(nearest.method), describe(nearest)], nearest] : [[]];
  };
  const hint = make(
    "span",
    { className: "faint" },
    "as wide as the compilation is long, as high as its code is large; grey left no code",
  );
  const heading = [make("h2", {}, "Compiler threads"), hint];
  return lanes.length === 0 ? null : { id: "lanes", heading, share: Math.min(6, 1 + lanes.length / 1.5), draw, at };
}
