// Makes reports of real JVMs, and reads the page as a user would. scripts/test-report.sh sets the environment.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { launch, open } from "./browser.js";

const { JVMPROF_BUILD, JAVA, WORKLOADS } = process.env;
const ROW_HEIGHT = 18;
const folder = mkdtempSync(join(tmpdir(), "jvmprof-report-"));
const browser = await launch();
const pages = [];

afterEach(async () => {
  for (const page of pages.splice(0)) {
    await page.close();
    assert.deepEqual(page.problems, []);
  }
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const path = (name) => join(folder, name);
export const write = (name, text) => writeFileSync(path(name), text);
export const java = [JAVA, "-cp", WORKLOADS];

export function run(program, ...args) {
  return execFileSync(program, args, { cwd: folder, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

export const jvmprof = (...args) => run(join(JVMPROF_BUILD, "jvmprof"), ...args);
export const runWithNewlineInput = (program, ...args) =>
  execFileSync(program, args, { cwd: folder, input: "\n", stdio: "pipe" });
export const agent = (options) => `-agentpath:${JVMPROF_BUILD}/libprofiler.so=start,${options}`;
export const record = (options, ...args) => run(...java, agent(options), ...args);

export async function show(name, fragment, options) {
  pages.push(await open(browser, path(name), fragment, options));
  return pages.at(-1);
}

/**
 * Reads the expected counts from collapsed stacks. It returns a function that counts the samples which pass a
 * predicate.
 */
export function collapsed(file, ...flags) {
  const lines = jvmprof("convert", "--dot", ...flags, file, "-")
    .split("\n")
    .filter((line) => line && !line.startsWith("[dropped]"));
  const stacks = lines
    .map((line) => /^(.*) (\d+)$/.exec(line))
    .map(([, stack, count]) => [stack.split(";"), Number(count)]);
  return (predicate = () => true) => stacks.reduce((sum, [frames, count]) => sum + (predicate(frames) ? count : 0), 0);
}

export const has = (frame) => (frames) => frames.includes(frame);
export const samplesIn = (text) => Number(/(\d+) samples?/.exec(text)[1]);

/** The page coordinates of a point in the flame graph, given as a fraction of its width and a row. */
async function pointAt(page, share, row) {
  const { x, y, width } = await page.locator("#flame canvas").boundingBox();
  return [x + share * width, y + (row + 0.5) * ROW_HEIGHT];
}

/** Hovers over a point in the flame graph, and returns the tooltip's lines. */
export async function hover(page, share, row) {
  await page.mouse.move(...(await pointAt(page, share, row)));
  return page.locator("#tooltip div").allTextContents();
}

export async function click(page, share, row) {
  await page.mouse.click(...(await pointAt(page, share, row)));
}

export async function colourAt(page, share, row) {
  const read = (canvas, [share, y]) => [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data];
  return page.locator("#flame canvas").evaluate(read, [share, row * ROW_HEIGHT + 1]);
}

export async function legendColour(page, kind) {
  const colour = await page.locator(`#kind-${kind} .swatch`).evaluate((swatch) => swatch.style.backgroundColor);
  return [...colour.match(/\d+/g).map(Number), 255];
}

export function cells(page, table) {
  return page
    .locator(`${table} tr:has(td)`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
}
