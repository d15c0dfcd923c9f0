// DOM and canvas helpers. Strings only ever become text nodes, so names in a profile cannot inject markup.

export type Child = Node | string | false | null | undefined;

export const CANVAS_FONT = "12px system-ui, sans-serif";

export function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

/** Replaces an element's children. A rebuilt control keeps the keyboard focus if it has an id. */
export function setChildren(parent: Element, ...children: (Child | Child[])[]): void {
  const focused = document.activeElement;
  parent.replaceChildren();
  for (const child of children.flat()) if (child) parent.append(child);
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Child | Child[])[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

export function toggleButton(
  id: string,
  label: string,
  isOn: boolean,
  onclick: () => void,
  title = "",
): HTMLButtonElement {
  return make("button", { id, onclick, title, ariaPressed: String(isOn) }, label);
}

export function linkButton(id: string, label: Child | Child[], onclick: () => void, title = ""): HTMLButtonElement {
  return make("button", { id, onclick, title, className: "link" }, label);
}

export function tableRow(cells: Child[], properties: Partial<HTMLTableRowElement> = {}): HTMLTableRowElement {
  return make(
    "tr",
    properties,
    cells.map((cell) => make("td", {}, cell)),
  );
}

export function swatch(colour: string): HTMLElement {
  const element = make("span", { className: "swatch" });
  element.style.background = colour;
  return element;
}

export function isDark(): boolean {
  const { colorScheme } = document.documentElement.style;
  return colorScheme ? colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

const themeColourCache = new Map<string, string>();

/** One of the style sheet's colours, in the current theme. */
export function themeColour(name: string): string {
  const key = `${name} ${isDark()}`;
  if (!themeColourCache.has(key)) {
    const probe = document.body.appendChild(make("span"));
    probe.style.color = `var(--${name})`;
    themeColourCache.set(key, getComputedStyle(probe).color);
    probe.remove();
  }
  return themeColourCache.get(key) ?? "";
}

/** Resizes and clears a canvas, and returns a context that draws in CSS pixels. */
export function prepareCanvas(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = CANVAS_FONT;
  context.textBaseline = "middle";
  return context;
}

/** Shows the lines in a tooltip beside the pointer. Without lines or a pointer, it hides the tooltip. */
export function showTooltip(lines: string[] = [], pointer?: MouseEvent): void {
  const element = byId("tooltip");
  element.hidden = lines.length === 0 || !pointer;
  setChildren(
    element,
    lines.map((line) => make("div", {}, line)),
  );
  if (!pointer) return;
  element.style.left = "0";
  const below = pointer.clientY + 18;
  element.style.left = `${Math.max(0, Math.min(pointer.clientX + 12, innerWidth - element.offsetWidth - 8))}px`;
  element.style.top = `${below + element.offsetHeight < innerHeight ? below : pointer.clientY - element.offsetHeight - 10}px`;
}
