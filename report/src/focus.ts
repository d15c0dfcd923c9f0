// Keyboard focus: long lists are one tab stop, and the focus survives when a part of the page is rebuilt.

const FOCUSABLE = "button, input, summary, [tabindex]";

function canTakeFocus(element: Element | null): element is HTMLElement {
  return !!element?.isConnected && !element.matches(":disabled") && element.getClientRects().length > 0;
}

/** Runs `rebuild`. If that removes the focused control, the focus goes to its successor or else to a control nearby. */
export function keepingFocus(rebuild: () => void): void {
  const focused = document.activeElement;
  const ancestors: Element[] = [];
  for (let element = focused?.parentElement; element; element = element.parentElement) ancestors.push(element);
  rebuild();
  if (!focused || focused === document.body) return;
  if (document.activeElement !== document.body && canTakeFocus(document.activeElement)) return;
  const successor = document.getElementById(focused.id);
  if (canTakeFocus(successor)) return successor.focus({ preventScroll: true });
  for (const ancestor of ancestors.filter((element) => element.isConnected)) {
    const controls = ["[data-takes-focus]", FOCUSABLE].flatMap((kind) => [...ancestor.querySelectorAll(kind)]);
    const nearby = controls.find(canTakeFocus);
    if (nearby) return nearby.focus({ preventScroll: true });
  }
}

/** Makes the controls that match `selector` one tab stop, within which the up and down keys, Home and End move. */
export function makeOneTabStop(list: HTMLElement, selector = "button"): void {
  const controls = [...list.querySelectorAll<HTMLElement>(selector)];
  const setStop = (stop?: HTMLElement): void => {
    for (const control of controls) {
      const index = control === stop ? 0 : -1;
      if (control.tabIndex !== index) control.tabIndex = index;
    }
  };
  setStop(
    controls.find((control) => control === document.activeElement) ??
      controls.find((control) => control.closest("[aria-current=true]")) ??
      controls.at(0),
  );
  list.onkeydown = (event) => {
    const index = controls.indexOf(event.target as HTMLElement);
    const moves = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: controls.length - 1 };
    if (index < 0 || !(event.key in moves) || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = controls[moves[event.key as keyof typeof moves]] ?? controls[index];
    setStop(next);
    next.focus();
  };
}
