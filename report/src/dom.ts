// Building elements. Strings only ever become text nodes.

export type Child = Node | string | false | null | undefined;

export function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

/** A control that is built anew keeps the keyboard's focus, if it has an id. */
export function fill(parent: Element, ...children: (Child | Child[])[]): void {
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

export function toggle(id: string, label: string, isOn: boolean, onclick: () => void, title = ""): HTMLButtonElement {
  return make("button", { id, onclick, title, ariaPressed: String(isOn) }, label);
}

export function link(id: string, label: Child | Child[], onclick: () => void, title = ""): HTMLButtonElement {
  return make("button", { id, onclick, title, className: "link" }, label);
}

export function row(cells: Child[], properties: Partial<HTMLTableRowElement> = {}): HTMLTableRowElement {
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

const colours = new Map<string, string>();

/** One of the style sheet's colours, in the current theme. */
export function themed(name: string): string {
  const key = `${name} ${isDark()}`;
  if (!colours.has(key)) {
    const probe = document.body.appendChild(make("span"));
    probe.style.color = `var(--${name})`;
    colours.set(key, getComputedStyle(probe).color);
    probe.remove();
  }
  return colours.get(key) ?? "";
}

/** Clears a canvas, and has it draw in CSS pixels. */
export function prepare(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** Shows lines beside the pointer; none hides the tooltip. */
export function tooltip(lines: string[] = [], pointer?: MouseEvent): void {
  const element = byId("tooltip");
  element.hidden = lines.length === 0 || !pointer;
  fill(
    element,
    lines.map((line) => make("div", {}, line)),
  );
  if (!pointer) return;
  element.style.left = "0";
  const below = pointer.clientY + 18;
  element.style.left = `${Math.max(0, Math.min(pointer.clientX + 12, innerWidth - element.offsetWidth - 8))}px`;
  element.style.top = `${below + element.offsetHeight < innerHeight ? below : pointer.clientY - element.offsetHeight - 10}px`;
}
