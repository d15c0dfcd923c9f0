// Makes reports of real JVMs, and reads the page as a user would. scripts/test-report.sh sets the environment.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { launch, newPage, open, VIEWPORT } from "./browser.js";

const { JVMPROF_BUILD, JAVA, WORKLOADS } = process.env;
const ROW_HEIGHT = 18;
const folder = mkdtempSync(join(tmpdir(), "jvmprof-report-"));
const browser = await launch();
// A new tab costs seconds, so all tests of a file share one. Showing a report replaces the one before.
const page = await newPage(await browser.newContext({ viewport: VIEWPORT, offline: true }));

afterEach(() => assert.deepEqual(page.problems.splice(0), []));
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

export const show = (name, fragment, options) => open(page, path(name), fragment, options);

export function reportOf(stacks, ...flags) {
  write("in.collapsed", stacks);
  jvmprof("convert", ...flags, "in.collapsed", "out.html");
  return show("out.html");
}

/** Compares two texts of collapsed stacks, and returns the report and what the command printed. */
export async function diffOf(base, now, ...flags) {
  write("base.collapsed", base);
  write("new.collapsed", now);
  const text = jvmprof("diff", ...flags, "-f", "diff.html", "base.collapsed", "new.collapsed");
  return { page: await show("diff.html"), text };
}

/** The summary's table of application methods, with the columns in the page's order. */
export function summaryRows(summary) {
  const table = /Application methods, with.*\n((?: +\S+% .*\n)*)/.exec(summary)?.[1] ?? "";
  return [...table.matchAll(/^ +(\S+%) +(.*?) {2}(.*)$/gm)].map(([, share, amount, text]) => [amount, share, text]);
}

/** Asserts that the page has the total, the split and the application methods that `jvmprof summary` prints. */
export async function assertFindingsAgree(page, ...args) {
  const summary = jvmprof("summary", "--top", "200", ...args);
  const totals = await page.textContent("#totals");
  assert.ok(summary.split("\n").includes(totals), `${totals} is not in\n${summary}`);
  const rows = summaryRows(summary);
  if (rows.length === 0) return assert.equal(await page.locator("#costliest").count(), 0);
  assert.deepEqual(await cells(page, "#methods"), rows);
  const [, share, text] = rows[0];
  const headline = (await page.textContent("#costliest")).replace(" of the time not idle", "");
  assert.equal(headline, `Costliest application method: ${text.replace(/,|$/, `, ${share}$&`)}`);
}

/** Asks the page for its fragment. `page.url()` lags behind, because it waits for an event from the browser. */
export const fragmentOf = (page) => page.evaluate(() => location.hash);

/** Presses Back, and returns the fragment once the page has drawn it. */
export function back(page) {
  return page.evaluate(
    () =>
      new Promise((resolve) => {
        addEventListener("hashchange", () => resolve(location.hash), { once: true });
        history.back();
      }),
  );
}

/** Redraws the flame graph, and returns the labels that it draws. */
export function drawnLabels(page) {
  return page.locator("#flame canvas").evaluate((canvas) => {
    const labels = [];
    canvas.getContext("2d").fillText = (text) => labels.push(text);
    canvas.dispatchEvent(new Event("blur"));
    return labels;
  });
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
export async function pointAt(page, share, row) {
  const { x, y, width } = await page.locator("#flame canvas").boundingBox();
  return [x + share * width, y + (row + 0.5) * ROW_HEIGHT];
}

/** Hovers over a point in the flame graph, and returns the tooltip's lines. */
export async function hover(page, share, row) {
  await page.mouse.move(...(await pointAt(page, share, row)));
  return page.locator("#tooltip div").allTextContents();
}

export const frameAt = async (page, share, row) => (await hover(page, share, row)).slice(0, 3).join(" | ");

export async function click(page, share, row) {
  await page.mouse.click(...(await pointAt(page, share, row)));
}

export async function colourAt(page, share, row, y = 1) {
  const read = (canvas, [share, y]) => [...canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data];
  return page.locator("#flame canvas").evaluate(read, [share, row * ROW_HEIGHT + y]);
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
