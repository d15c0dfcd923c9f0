// The flame graph. Its canvas covers the viewport, and only the visible rows are drawn.

import type { Box } from "./box";
import { APPLICATION_MARK_COLOUR, COLOURS, FRAME_TEXT_COLOUR, kindOf } from "./colours";
import { byId, CANVAS_FONT, setChildren, make, prepareCanvas, themeColour, showTooltip } from "./dom";
import { fitFrameName, measureText } from "./frame-name";
import { layOut, type Rect } from "./layout";
import { GRAPH_KEYS, type Model, SEARCH_KEYS, type Update } from "./model";
import { formatPercent } from "./format";

const ROW_HEIGHT = 18;
const MIN_BOX_WIDTH = 1;
/** After a zoom, the graph scrolls so that this many rows of callees are visible. */
const ROWS_SHOWN_AFTER_ZOOM = 10;
const FULL_LAYOUT_DELAY_MILLIS = 150;
const HELP = "Click or Enter zooms · arrow keys move · H hides a frame · Esc zooms out · / searches";

export class FlameGraph {
  private readonly viewport = byId("flame");
  private readonly canvas = make("canvas", { tabIndex: 0, role: "application", ariaLabel: `Flame graph. ${HELP}` });
  private readonly spacer = make("div", {}, this.canvas);
  private rows: Rect[][] = [];
  private fullLayoutTimer?: number;
  /** The box that has the keyboard focus. */
  private cursor?: Box;

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    setChildren(this.viewport, this.spacer);
    this.viewport.onscroll = this.canvas.onfocus = this.canvas.onblur = () => this.draw();
    this.canvas.onmousemove = (event) => this.showFrameInfo(this.rectAt(event), event);
    this.canvas.onmouseleave = () => this.showFrameInfo();
    this.canvas.onclick = (event) => this.select(this.rectAt(event));
    this.canvas.onkeydown = (event) => this.onKeyDown(event);
    new ResizeObserver(() => this.render()).observe(this.viewport);
  }

  render(): void {
    const { model, viewport } = this;
    viewport.hidden = model.state.tree;
    const [width, height] = [viewport.clientWidth, viewport.clientHeight];
    if (width === 0) return;
    model.memoize(
      "layout",
      [...GRAPH_KEYS, ...SEARCH_KEYS, "zoom", "unfold", "upwards"],
      () => this.layOutRows(width, height),
      width,
    );
    this.resizeSpacer();
    model.memoize("scroll", [...GRAPH_KEYS, "zoom", "upwards"], () => {
      this.cursor = model.zoomed;
      viewport.scrollTop = model.state.upwards ? viewport.scrollHeight : 0;
      this.scrollToRow(this.cursorRect.row + ROWS_SHOWN_AFTER_ZOOM);
      this.showFrameInfo();
    });
    this.draw();
  }

  /** Lays out the visible rows now and the rest after a delay, because most of a deep graph is off screen. */
  private layOutRows(width: number, height: number): void {
    const { zoomed, root, report, state, searchMatches } = this.model;
    const minWidth = Math.max(MIN_BOX_WIDTH, (report.leastShare * width * root.width) / (zoomed.width || 1));
    const downTo = (row: number): Rect[][] => layOut(zoomed, width, minWidth, !state.unfold, searchMatches, row);
    clearTimeout(this.fullLayoutTimer);
    const top = Math.max(this.viewport.scrollTop / ROW_HEIGHT, zoomed.ancestry().length + ROWS_SHOWN_AFTER_ZOOM);
    this.rows = downTo(state.upwards ? Infinity : top + height / ROW_HEIGHT);
    this.fullLayoutTimer = setTimeout(() => {
      this.rows = downTo(Infinity);
      this.resizeSpacer();
      this.draw();
    }, FULL_LAYOUT_DELAY_MILLIS);
  }

  private resizeSpacer(): void {
    this.spacer.style.height = `${Math.max(this.viewport.clientHeight, this.rows.length * ROW_HEIGHT)}px`;
  }

  private get cursorRect(): Rect {
    for (const row of this.rows) for (const rect of row) if (rect.box === this.cursor) return rect;
    return this.rows[0][0];
  }

  /** The distance in pixels from the top of the canvas to the top of a row. */
  private topOf(row: number): number {
    return (
      (this.model.state.upwards ? this.viewport.scrollHeight - (row + 1) * ROW_HEIGHT : row * ROW_HEIGHT) -
      this.viewport.scrollTop
    );
  }

  private scrollToRow(row: number): void {
    const top = this.topOf(row);
    this.viewport.scrollTop += Math.min(0, top) + Math.max(0, top + ROW_HEIGHT - this.viewport.clientHeight);
  }

  private rectAt({ offsetX, offsetY }: MouseEvent): Rect | undefined {
    const rects = this.rows.find((_, row) => offsetY >= this.topOf(row) && offsetY < this.topOf(row) + ROW_HEIGHT);
    return rects?.find((rect) => offsetX >= rect.x && offsetX < rect.x + rect.width);
  }

  private draw(): void {
    const { model, canvas, viewport } = this;
    const [width, height] = [viewport.clientWidth, viewport.clientHeight];
    if (width === 0 || this.rows.length === 0) return;
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = prepareCanvas(canvas, width, height);
    const [text, panel] = ["text", "panel"].map(themeColour);
    const [{ searchMatches }, { kind: selectedKind, method }] = [model, model.state];
    const cursor = canvas.matches(":focus-visible") && this.cursorRect;
    const [first, step] = [this.topOf(0), model.state.upwards ? -ROW_HEIGHT : ROW_HEIGHT];
    const visible = this.rows
      .filter((_, row) => first + row * step > -ROW_HEIGHT && first + row * step < height)
      .flat();
    const isApplication = (rect: Rect): boolean => !rect.folded && model.isApplication(rect.box.name);
    // Changing the font is slow, so the application's bold frames are drawn after all the others.
    const own = visible.filter(isApplication);
    for (const rect of [...visible.filter((rect) => !isApplication(rect)), ...own]) {
      if (rect === own[0]) context.font = `bold ${CANVAS_FONT}`;
      const [boxes, kind, y] = [rect.folded ?? [rect.box], kindOf(model, rect.box), first + rect.row * step];
      const isOwn = isApplication(rect);
      const isOfKind = !selectedKind || kind === selectedKind || (selectedKind === "application" && isOwn);
      const isHighlighted = isOfKind && (!searchMatches || boxes.some((box) => searchMatches[box.name]));
      const drawnWidth = rect.width > 3 ? rect.width - 1 : rect.width;
      context.globalAlpha = isHighlighted ? 1 : 0.22;
      context.fillStyle = rect.folded ? panel : COLOURS[kind][0];
      context.fillRect(rect.x, y, drawnWidth, ROW_HEIGHT - 1);
      if (isOwn) {
        context.fillStyle = APPLICATION_MARK_COLOUR;
        context.fillRect(rect.x, y + ROW_HEIGHT - 3, drawnWidth, 2);
      }
      context.globalAlpha = isHighlighted ? 1 : 0.6;
      if (rect.width > 22) {
        const sign = model.report.diff && kind !== "same" ? COLOURS[kind][1].slice(0, 2) : "";
        const textWidth = drawnWidth - 5 - measureText(context, sign);
        const label = rect.folded
          ? `⋯ ${boxes.length} frames`
          : sign + fitFrameName(context, model.nameOf(rect.box.name), model.shortNameOf(rect.box.name), textWidth);
        context.fillStyle = isHighlighted && !rect.folded ? FRAME_TEXT_COLOUR : text;
        context.fillText(label, rect.x + 3, y + ROW_HEIGHT / 2, drawnWidth - 5);
      }
      if (rect === cursor || (rect.row > 0 && boxes.some((box) => box.name === method))) {
        // Frames are light in both themes, so outlines are dark. The cursor adds a white line, for the dark theme.
        const lines =
          rect === cursor ? [FRAME_TEXT_COLOUR, "#fff", FRAME_TEXT_COLOUR] : [FRAME_TEXT_COLOUR, FRAME_TEXT_COLOUR];
        [context.globalAlpha, context.lineWidth] = [1, 1];
        lines.forEach((colour, inset) => {
          context.strokeStyle = colour;
          context.strokeRect(
            rect.x + inset + 0.5,
            y + inset + 0.5,
            Math.max(0.1, drawnWidth - 2 * inset - 1),
            ROW_HEIGHT - 2 * inset - 2,
          );
        });
      }
    }
  }

  private tooltipLines({ box, folded }: Rect): string[] {
    const { model } = this;
    if (folded) {
      const names = folded.slice(0, 25).map((box) => model.nameOf(box.name));
      return [
        `${folded.length} frames in a chain of ${model.report.heap ? "references" : "calls"} with almost no branches; click to expand`,
        ...names,
        ...(folded.length > 25 ? ["…"] : []),
      ];
    }
    const modes = box
      .widthsByMode()
      .map((width, mode) => [width, mode])
      .filter(([width]) => width > 0)
      .sort((a, b) => b[0] - a[0])
      .map(([width, mode]) => `${model.report.calls.modes[mode].words} ${formatPercent(width, box.width)}`);
    const { change, margin } = model.estimate(box.total);
    const verdict = `${model.formatChange(change)} ± ${model.formatAmount(margin)}: ${COLOURS[kindOf(model, box)][1]}`;
    const last = model.report.diff
      ? verdict
      : box.name !== model.report.outsideName && !model.report.heap && modes.join(" · ");
    return [model.nameOf(box.name), ...model.describeAmounts(box), last || ""].filter(Boolean);
  }

  private showFrameInfo(rect?: Rect, pointer?: MouseEvent): void {
    const lines = rect ? this.tooltipLines(rect) : [];
    showTooltip(lines, pointer);
    byId("status").textContent = rect && !pointer ? lines.join(" — ") : HELP;
  }

  private select(rect?: Rect): void {
    if (rect) this.update(rect.folded ? { unfold: true } : { zoom: rect.box.path(), method: rect.box.name });
  }

  private canHide({ box, row, folded }: Rect): boolean {
    return row > 0 && !folded && box.name !== this.model.report.outsideName;
  }

  private onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    const { cursorRect, rows, model } = this;
    const inRow = (row: number): Rect | undefined =>
      rows[row]?.find((rect) => rect.x <= cursorRect.x + 1e-6 && cursorRect.x < rect.x + rect.width - 1e-6);
    const beside = (step: number): Rect | undefined =>
      rows[cursorRect.row][rows[cursorRect.row].indexOf(cursorRect) + step];
    const down = model.state.upwards ? -1 : 1;
    const moves = {
      ArrowDown: inRow(cursorRect.row + down),
      ArrowUp: inRow(cursorRect.row - down),
      ArrowLeft: beside(-1),
      ArrowRight: beside(1),
    };
    if (event.key in moves) {
      const rect = moves[event.key as keyof typeof moves] ?? cursorRect;
      this.cursor = rect.box;
      this.scrollToRow(rect.row);
      this.showFrameInfo(rect);
      this.draw();
    } else if (event.key === "Enter") this.select(cursorRect);
    else if (event.key === "Escape") this.update({ zoom: [] });
    else if (event.key.toLowerCase() === "h" && this.canHide(cursorRect))
      this.update(model.stateHiding(cursorRect.box.name));
    else return;
    event.preventDefault();
  }
}
