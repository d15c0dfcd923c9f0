// The words for an application method's cost, which are those of `jvmprof summary`.

import type { Attribution } from "./attribution";
import type { Model } from "./model";

export interface AttributionText {
  /** The frame name that a click on the method selects. */
  name: number;
  /** The method and its hottest line, as in "OrderService.price:88". */
  method: string;
  /** What follows the method, as in ", mostly in Pattern.match". */
  remark: string;
}

export function describeAttribution(model: Model, row: Attribution): AttributionText {
  const { name, line, ...found } = model.attributor.explain(row);
  const [method, objectClass, mostlyIn, through] = [row.method, found.objectClass, found.mostlyIn, found.through].map(
    (method) => (method === undefined ? "" : model.shortNames.of(model.report.methods[method])),
  );
  // The innermost frames of waits and allocations are the same everywhere, so there the direct callee says more.
  const callee = model.attributor.isRunning(row) ? mostlyIn : through || mostlyIn;
  const words = [
    row.state,
    (objectClass || callee) && "mostly",
    objectClass && (model.tab.kind === "lock" ? `on ${objectClass}` : objectClass),
    callee && `in ${callee}`,
    callee && through && through !== callee && `(through ${through})`,
  ].filter(Boolean);
  // The two runs of a diff may have different line numbers.
  const lineSuffix = line && !model.report.diff ? `:${line}` : "";
  return { name, method: method + lineSuffix, remark: words.length > 0 ? `, ${words.join(" ")}` : "" };
}
