// Formats amounts for display.

import type { Unit } from "./data";

const UNIT_SCALES: Partial<Record<Unit, [factor: number, names: string[]]>> = {
  nanoseconds: [1000, ["ns", "µs", "ms", "s"]],
  bytes: [1024, ["B", "KiB", "MiB", "GiB"]],
};

/** Like `toFixed`, but an exact tie rounds to the even digit, as it does in jvmprof's text. */
function round(value: number, decimals: number): string {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return (isTie ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

export function formatAmount(value: number, unit: Unit): string {
  const [factor, names] = UNIT_SCALES[unit] ?? [1, []];
  if (names.length === 0) return round(value, 0);
  const step = Math.max(
    0,
    names.findLastIndex((_, index) => Math.abs(value) >= factor ** index),
  );
  const size = Math.abs(value) / factor ** step;
  return `${round(Math.sign(value) * size, step === 0 || size >= 100 ? 0 : size >= 10 ? 1 : 2)} ${names[step]}`;
}

export function formatPercent(part: number, whole: number): string {
  return `${round((100 * part) / (whole || 1), 1)}%`;
}
