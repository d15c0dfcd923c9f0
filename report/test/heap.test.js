// The report of a heap dump shows what `jvmprof heap` prints.

import assert from "node:assert/strict";
import { it } from "node:test";
import { cells, hover, java, jvmprof, run, show } from "./support.js";

run(...java, "Holders", "sessions=10000", "waste=5000", "dump=before.hprof", "images=500", "dump=after.hprof");

/** The rows of the text's class table, with the classes named as the page names them. */
function classRows(text) {
  const rows = /Retained +Class\n((?: .*\n)*)/.exec(text)[1].trim().split("\n");
  return rows.map((row) =>
    row
      .replace(/ ([a-z]+\.)+(?=[A-Z])/, " ")
      .trim()
      .split(/ {2,}/),
  );
}

it("opens on the suspects, and has the text's classes and findings", async () => {
  const text = jvmprof("heap", "-f", "heap.html", "before.hprof");
  const page = await show("heap.html");
  assert.deepEqual(await page.locator("header nav button").allTextContents(), ["Heap"]);
  assert.equal(await page.textContent("#findings strong"), text.split("\n")[1].trim());
  assert.deepEqual((await cells(page, "#classes")).slice(0, 8), classRows(text).slice(0, 8));
  await page.click("#sort-count");
  const counts = (await cells(page, "#classes")).map(([count]) => Number(count.replaceAll(",", "")));
  assert.ok(counts[0] > 10000 && counts.every((count, row) => row === 0 || count <= counts[row - 1]));
  await page.click("#list-findings");
  const listed = await page.locator(".heap-section > *").allTextContents();
  const waste = /^Waste\n(?: .*\n)+/m.exec(text)[0].trim().split("\n");
  for (const line of waste) assert.ok(listed.includes(line.trim()), line);
  assert.doesNotMatch(listed.join(), /hunter2/);
});

it("draws the dominator tree by class and field, and finds a class in it", async () => {
  const text = jvmprof("heap", "-f", "heap.html", "before.hprof");
  const page = await show("heap.html");
  const [map, retained] = await hover(page, 0.5, 2);
  assert.equal(map, "java.util.HashMap in static Holders$Registry.sessions");
  assert.ok(retained.startsWith(`retained ${/^ +(.*?%\))/m.exec(text)[1]}`), retained);
  await page.click("#classes >> text=Holders$Session");
  const [[, , size]] = await cells(page, "#classes");
  assert.ok((await page.textContent("#matched")).startsWith(`Matched: ${size} (`));
});

it("draws only the growth between two dumps", async () => {
  const text = jvmprof("heap", "-f", "growth.html", "before.hprof", "after.hprof");
  const page = await show("growth.html");
  assert.equal(await page.textContent("#findings strong"), text.split("\n")[1].trim());
  assert.equal((await hover(page, 0.5, 2))[0], "java.util.LinkedList in static Holders$Registry.images");
  assert.equal((await cells(page, "#classes"))[0].at(-1), "byte[]");
});
