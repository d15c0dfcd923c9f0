// The flame graph: a canvas of the rows that are in sight.

import type { Box } from "./box";
import { COLOURS, INK, kindOf } from "./colours";
import { byId, fill, make, prepare, themed, tooltip } from "./dom";
import { fitted, widthOf } from "./label";
import { layOut, type Rect } from "./layout";
import { GRAPH, type Model, type Update } from "./model";
import { percent } from "./words";

const ROW = 18;
const NARROWEST = 1;
/** Below the zoomed box. */
const ROWS_REVEALED = 10;
const REST_MILLIS = 150;
const HELP = "Click or Enter zooms · arrow keys move · H hides a frame · Esc zooms out · / searches";

export class Flame {
  private readonly frame = byId("flame");
  private readonly canvas = make("canvas", { tabIndex: 0, role: "application", ariaLabel: `Flame graph. ${HELP}` });
  private readonly spacer = make("div", {}, this.canvas);
  private rows: Rect[][] = [];
  private rest?: number;
  /** Where the keyboard is. */
  private cursor?: Box;

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    fill(this.frame, this.spacer);
    this.frame.onscroll = this.canvas.onfocus = this.canvas.onblur = () => this.draw();
    this.canvas.onmousemove = (event) => this.describe(this.rectAt(event), event);
    this.canvas.onmouseleave = () => this.describe();
    this.canvas.onclick = (event) => this.choose(this.rectAt(event));
    this.canvas.onkeydown = (event) => this.press(event);
    new ResizeObserver(() => this.render()).observe(this.frame);
  }

  render(): void {
    const { model, frame } = this;
    frame.hidden = model.state.tree;
    const [width, height] = [frame.clientWidth, frame.clientHeight];
    if (width === 0) return;
    model.remember("layout", [...GRAPH, "zoom", "unfold", "upwards"], () => this.arrange(width, height), width);
    this.stretch();
    model.remember("scroll", [...GRAPH, "zoom", "upwards"], () => {
      this.cursor = model.zoomed;
      frame.scrollTop = model.state.upwards ? frame.scrollHeight : 0;
      this.reveal(this.current.row + ROWS_REVEALED);
      this.describe();
    });
    this.draw();
  }

  /** Most boxes of a deep graph are out of sight, so those wait until the others are drawn. */
  private arrange(width: number, height: number): void {
    const { zoomed, root, report, state } = this.model;
    const least = Math.max(NARROWEST, (report.leastShare * width * root.width) / (zoomed.width || 1));
    const downTo = (row: number): Rect[][] => layOut(zoomed, width, least, !state.unfold, row);
    clearTimeout(this.rest);
    const top = Math.max(this.frame.scrollTop / ROW, zoomed.lineage().length + ROWS_REVEALED);
    this.rows = downTo(state.upwards ? Infinity : top + height / ROW);
    this.rest = setTimeout(() => {
      this.rows = downTo(Infinity);
      this.stretch();
      this.draw();
    }, REST_MILLIS);
  }

  private stretch(): void {
    this.spacer.style.height = `${Math.max(this.frame.clientHeight, this.rows.length * ROW)}px`;
  }

  private get current(): Rect {
    for (const row of this.rows) for (const rect of row) if (rect.box === this.cursor) return rect;
    return this.rows[0][0];
  }

  /** From the top of the canvas. */
  private topOf(row: number): number {
    return (this.model.state.upwards ? this.frame.scrollHeight - (row + 1) * ROW : row * ROW) - this.frame.scrollTop;
  }

  private reveal(row: number): void {
    const top = this.topOf(row);
    this.frame.scrollTop += Math.min(0, top) + Math.max(0, top + ROW - this.frame.clientHeight);
  }

  private rectAt({ offsetX, offsetY }: MouseEvent): Rect | undefined {
    const rects = this.rows.find((_, row) => offsetY >= this.topOf(row) && offsetY < this.topOf(row) + ROW);
    return rects?.find((rect) => offsetX >= rect.x && offsetX < rect.x + rect.width);
  }

  private draw(): void {
    const { model, canvas, frame } = this;
    const [width, height] = [frame.clientWidth, frame.clientHeight];
    if (width === 0 || this.rows.length === 0) return;
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = prepare(canvas, width, height);
    const [text, panel, accent] = ["text", "panel", "accent"].map(themed);
    const [{ matches }, { kind: wanted, method }] = [model, model.state];
    const cursor = canvas.matches(":focus-visible") && this.current;
    const [first, step] = [this.topOf(0), model.state.upwards ? -ROW : ROW];
    for (const rect of this.rows.filter((_, row) => first + row * step > -ROW && first + row * step < height).flat()) {
      const [boxes, kind, y] = [rect.folded ?? [rect.box], kindOf(model, rect.box), first + rect.row * step];
      const isWanted = (!matches || boxes.some((box) => matches[box.name])) && (!wanted || kind === wanted);
      const drawn = rect.width > 3 ? rect.width - 1 : rect.width;
      context.globalAlpha = isWanted ? 1 : 0.22;
      context.fillStyle = rect.folded ? panel : COLOURS[kind][0];
      context.fillRect(rect.x, y, drawn, ROW - 1);
      context.globalAlpha = isWanted ? 1 : 0.6;
      if (rect.width > 22) {
        const sign = model.report.diff && kind !== "same" ? COLOURS[kind][1].slice(0, 2) : "";
        const room = drawn - 5 - widthOf(context, sign);
        const label = rect.folded
          ? `⋯ ${boxes.length} frames`
          : sign + fitted(context, model.nameOf(rect.box.name), room);
        context.fillStyle = isWanted && !rect.folded ? INK : text;
        context.fillText(label, rect.x + 3, y + ROW / 2, drawn - 5);
      }
      if (rect === cursor || (rect.row > 0 && boxes.some((box) => box.name === method))) {
        [context.globalAlpha, context.lineWidth, context.strokeStyle] = [1, 2, rect === cursor ? accent : text];
        context.strokeRect(rect.x + 1, y + 1, Math.max(0.1, drawn - 2), ROW - 3);
      }
    }
  }

  private linesOf({ box, folded }: Rect): string[] {
    const { model } = this;
    if (folded) {
      const names = folded.slice(0, 25).map((box) => model.nameOf(box.name));
      return [
        `${folded.length} frames that pass nearly all on; click to unfold`,
        ...names,
        ...(folded.length > 25 ? ["…"] : []),
      ];
    }
    const modes = box
      .modes()
      .map((width, mode) => [width, mode])
      .filter(([width]) => width > 0)
      .sort((a, b) => b[0] - a[0])
      .map(([width, mode]) => `${model.report.calls.modes[mode].words} ${percent(width, box.width)}`);
    const { change, margin } = model.estimate(box.total);
    const verdict = `${model.change(change)} ± ${model.amount(margin)}: ${COLOURS[kindOf(model, box)][1]}`;
    const last = model.report.diff ? verdict : modes.join(" · ");
    return [
      model.nameOf(box.name),
      `total ${model.sentence(box.total)}`,
      `self ${model.sentence(box.own)}`,
      last,
    ].filter(Boolean);
  }

  private describe(rect?: Rect, pointer?: MouseEvent): void {
    const lines = rect ? this.linesOf(rect) : [];
    tooltip(lines, pointer);
    byId("status").textContent = rect && !pointer ? lines.join(" — ") : HELP;
  }

  private choose(rect?: Rect): void {
    if (rect) this.update(rect.folded ? { unfold: true } : { zoom: rect.box.path(), method: rect.box.name });
  }

  private press(event: KeyboardEvent): void {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    const { current, rows, model } = this;
    const inRow = (row: number): Rect | undefined =>
      rows[row]?.find((rect) => rect.x <= current.x + 1e-6 && current.x < rect.x + rect.width - 1e-6);
    const beside = (step: number): Rect | undefined => rows[current.row][rows[current.row].indexOf(current) + step];
    const down = model.state.upwards ? -1 : 1;
    const moves = {
      ArrowDown: inRow(current.row + down),
      ArrowUp: inRow(current.row - down),
      ArrowLeft: beside(-1),
      ArrowRight: beside(1),
    };
    if (event.key in moves) {
      const rect = moves[event.key as keyof typeof moves] ?? current;
      this.cursor = rect.box;
      this.reveal(rect.row);
      this.describe(rect);
      this.draw();
    } else if (event.key === "Enter") this.choose(current);
    else if (event.key === "Escape") this.update({ zoom: [] });
    else if (event.key.toLowerCase() === "h" && current.row > 0) this.update(model.hiding(current.box.name));
    else return;
    event.preventDefault();
  }
}
