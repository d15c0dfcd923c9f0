// Formats amounts and method names for display.

import type { Unit } from "./data";

const UNIT_SCALES: Partial<Record<Unit, [factor: number, names: string[]]>> = {
  nanoseconds: [1000, ["ns", "µs", "ms", "s"]],
  bytes: [1024, ["B", "KiB", "MiB", "GiB"]],
};

export function formatAmount(value: number, unit: Unit): string {
  const [factor, names] = UNIT_SCALES[unit] ?? [1, []];
  if (value === 0 || names.length === 0) return value.toFixed(0);
  const step = Math.max(
    0,
    names.findLastIndex((_, index) => Math.abs(value) >= factor ** index),
  );
  const size = Math.abs(value) / factor ** step;
  return `${(Math.sign(value) * size).toFixed(step === 0 || size >= 100 ? 0 : size >= 10 ? 1 : 2)} ${names[step]}`;
}

export function formatPercent(part: number, whole: number): string {
  return `${((100 * part) / (whole || 1)).toFixed(1)}%`;
}

/** `java.lang.String.trim` becomes `String.trim`. Native names have no package. */
export function withoutPackage(name: string): string {
  return name.replace(/^(?:[a-z_][\w$]*\.)+(?=[A-Z$])/, "");
}
