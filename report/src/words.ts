// Amounts and names as people read them.

import type { Unit } from "./data";

const STEPS: Partial<Record<Unit, [factor: number, names: string[]]>> = {
  nanoseconds: [1000, ["ns", "µs", "ms", "s"]],
  bytes: [1024, ["B", "KiB", "MiB", "GiB"]],
};

export function amount(value: number, unit: Unit): string {
  const [factor, names] = STEPS[unit] ?? [1, []];
  if (value === 0 || names.length === 0) return value.toFixed(0);
  const step = Math.max(
    0,
    names.findLastIndex((_, index) => Math.abs(value) >= factor ** index),
  );
  const size = Math.abs(value) / factor ** step;
  return `${(Math.sign(value) * size).toFixed(step === 0 || size >= 100 ? 0 : size >= 10 ? 1 : 2)} ${names[step]}`;
}

export function percent(part: number, whole: number): string {
  return `${((100 * part) / (whole || 1)).toFixed(1)}%`;
}

/** `java.lang.String.trim` becomes `String.trim`. Native names have no package. */
export function withoutPackage(name: string): string {
  return name.replace(/^(?:[a-z_][\w$]*\.)+(?=[A-Z$])/, "");
}
