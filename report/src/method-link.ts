// The button that selects a method, wherever a list names one.

import { linkButton } from "./dom";
import type { Model, Update } from "./model";

export function methodLink(
  model: Model,
  update: Update,
  id: string,
  name: number,
  label = model.shortNameOf(name),
): HTMLButtonElement {
  const link = linkButton(id, label, () => update({ method: name }), model.nameOf(name));
  link.classList.toggle("own", model.isApplication(name));
  return link;
}
