// The JIT tab's panels, which share one time axis.

import { formatSeconds } from "../axis";
import { type Child, make, swatch, themeColour } from "../dom";
import type { Compilation, JitRun } from "./data";
import { describeCompilation } from "./history";
import { type Chart, CPU_PART_COLOURS, type Series, stackSeries, valueAt } from "./series";

export interface Scale {
  span: number[];
  width: number;
  height: number;
  x(time: number): number;
}

export interface Panel {
  id: string;
  heading: Child[];
  /** The panel's height, relative to that of the other panels. */
  heightShare: number;
  draw(context: CanvasRenderingContext2D, scale: Scale, method: string): void;
  /** Returns the tooltip's lines for a point, and the compilation at that point if there is one. */
  hitTest(time: number, y: number, scale: Scale): [lines: string[], compilation?: Compilation];
}

/** The pixels that are kept free above a chart or a lane for its caption. */
const CAPTION_HEIGHT = 17;

const legendItem = (colour: string, label: string): Child => make("span", {}, swatch(colour), label);
const hasValues = ({ points }: Series): boolean => points.some(([, value]) => value > 0);

function tracePath(
  context: CanvasRenderingContext2D,
  { points }: Series,
  end: number,
  scale: Scale,
  top: number,
): void {
  let y = scale.height - 1;
  context.beginPath();
  context.moveTo(scale.x(0), y);
  for (const [time, value] of points) {
    context.lineTo(scale.x(time), y);
    context.lineTo(scale.x(time), (y = scale.height - 1 - ((scale.height - CAPTION_HEIGHT) * value) / top));
  }
  context.lineTo(scale.x(end), y);
}

/** Makes a chart's panel, or returns `null` if no run has data for it. The second run's lines are dashed. */
export function chartPanel(chart: Chart, runs: JitRun[]): Panel | null {
  const seriesIn = (span: number[]): Series[][] => runs.map((run) => chart.series(run, span).filter(hasValues));
  const allSeries = runs.flatMap((run) => chart.series(run, [0, 1]));
  const used = new Set(allSeries.filter(hasValues).map(({ label }) => label));
  const colours = new Map(allSeries.filter(({ label }) => used.has(label)).map(({ label, colour }) => [label, colour]));
  const { isStacked } = chart;
  let shown: Series[][] = [];
  const draw: Panel["draw"] = (context, scale) => {
    shown = seriesIn(scale.span);
    const [lines, [from, to]] = [isStacked ? shown.map(stackSeries) : shown, scale.span];
    const maxValue = (series: Series): number =>
      series.points.reduce(
        (top, [time, value]) => (time >= from && time <= to ? Math.max(top, value) : top),
        valueAt(series, from),
      );
    const top = Math.max(...lines.flat().map(maxValue)) || 1;
    context.lineWidth = 1.6;
    lines.forEach((all, run) => {
      context.setLineDash(run > 0 ? [5, 3] : []);
      for (const series of all) {
        context.fillStyle = context.strokeStyle = series.colour;
        tracePath(context, series, runs[run].end, scale, top);
        if (isStacked) context.lineTo(scale.x(runs[run].end), scale.height - 1);
        context[isStacked ? "fill" : "stroke"]();
      }
    });
    context.fillStyle = themeColour("text");
    context.fillText(chart.format(top), 3, 9);
  };
  const hitTest: Panel["hitTest"] = (time) => {
    const valuesOf = (label: string): string[] =>
      shown.map((all, run) => {
        const series = all.find((series) => series.label === label);
        return time > runs[run].end ? "–" : chart.format(series ? valueAt(series, time) : 0);
      });
    return [[formatSeconds(time), ...[...colours.keys()].map((label) => `${label}: ${valuesOf(label).join(" | ")}`)]];
  };
  const heading = [make("h2", {}, chart.title), ...[...colours].map(([label, colour]) => legendItem(colour, label))];
  return colours.size === 0 ? null : { id: chart.id, heading, heightShare: 2, draw, hitTest };
}

/** Compiler threads beyond this number share one further lane. */
const MAX_LANES = 16;
/** The pointer hits a compilation's box from up to this many pixels away. */
const HIT_TOLERANCE = 4;

function lanesOf(run: JitRun, prefix: string): [label: string, compilations: Compilation[]][] {
  const lanes = new Map<string, Compilation[]>();
  for (const compilation of run.compilations) {
    const thread = compilation.thread ?? "too brief to be timed";
    const label = lanes.has(thread) || lanes.size < MAX_LANES ? thread : "other threads";
    if (!lanes.get(label)?.push(compilation)) lanes.set(label, [compilation]);
  }
  return [...lanes].sort((a, b) => a[0].localeCompare(b[0])).map(([label, all]) => [prefix + label, all]);
}

export function threadsPanel(runs: JitRun[]): Panel | null {
  const lanes = runs.flatMap((run) => lanesOf(run, runs.length > 1 ? `${run.file}: ` : ""));
  const endOf = (compilation: Compilation): number => compilation.start + (compilation.duration ?? 0);
  const draw: Panel["draw"] = (context, scale, method) => {
    const [laneHeight, [from, to]] = [scale.height / lanes.length, scale.span];
    const shown = lanes.map(([, all]) =>
      all.filter((compilation) => endOf(compilation) >= from && compilation.start <= to),
    );
    const largest = shown.flat().reduce((max, compilation) => Math.max(max, compilation.size ?? 0), 1);
    const [text, faint, line] = ["text", "faint", "line"].map(themeColour);
    shown.forEach((all, lane) => {
      const baseline = Math.round((lane + 1) * laneHeight) - 1;
      context.fillStyle = line;
      context.fillRect(0, baseline, scale.width, 1);
      for (const compilation of all) {
        const [left, boxWidth] = [scale.x(compilation.start), scale.x(endOf(compilation)) - scale.x(compilation.start)];
        context.fillStyle = compilation.size === undefined ? faint : CPU_PART_COLOURS[compilation.tier];
        context.fillRect(
          left,
          baseline,
          boxWidth > 3 ? boxWidth - 1 : Math.max(1, boxWidth),
          -Math.max(2, ((laneHeight - Math.min(CAPTION_HEIGHT, laneHeight / 3)) * (compilation.size ?? 0)) / largest),
        );
      }
      context.strokeStyle = context.fillStyle = text;
      for (const compilation of all.filter((compilation) => compilation.method === method))
        context.strokeRect(
          scale.x(compilation.start) - 1,
          baseline,
          scale.x(endOf(compilation)) - scale.x(compilation.start) + 2,
          2 - laneHeight,
        );
      context.fillText(lanes[lane][0], 3, baseline - laneHeight + 10);
    });
  };
  const hitTest: Panel["hitTest"] = (time, y, scale) => {
    const [, all] = lanes[Math.max(0, Math.min(lanes.length - 1, Math.floor((y * lanes.length) / scale.height)))];
    const distance = (compilation: Compilation): number =>
      Math.max(0, compilation.start - time, time - endOf(compilation));
    const nearest = all.reduce((best, compilation) => (distance(compilation) < distance(best) ? compilation : best));
    const isNear = scale.x(distance(nearest)) - scale.x(0) <= HIT_TOLERANCE;
    return isNear ? [[runs[0].names.of(nearest.method), describeCompilation(nearest)], nearest] : [[]];
  };
  const hint = make(
    "span",
    { className: "faint" },
    "Width is compile time and height is code size. Grey compilations produced no code.",
  );
  const heading = [make("h2", {}, "Compiler threads"), hint];
  return lanes.length === 0
    ? null
    : { id: "lanes", heading, heightShare: Math.min(6, 1 + lanes.length / 1.5), draw, hitTest };
}
