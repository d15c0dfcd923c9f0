// Tests reports of hand-written collapsed stacks, in which every count is known.

import assert from "node:assert/strict";
import { it } from "node:test";
import { cells, click, colourAt, drawnLabels, frameAt, hover, reportOf, show } from "./support.js";

const STACKS = `p/Main.main;p/Walk.walk;p/Walk.visit;p/Walk.walk;p/Leaf.hash 50
p/Main.main;p/Walk.walk;p/Leaf.hash 10
p/Main.main;p/Walk.walk 10
p/Main.main;p/Io.read;p/Leaf.hash 20
p/Main.main;p/Io.read;read;sys_read_[k] 10
`;

/** Opens the report with its table of all methods. */
async function allMethodsOf(stacks) {
  const page = await reportOf(stacks);
  await page.click("#rank-all");
  return page;
}

const namesAndAmounts = (rows) => rows.map((row) => `${row.at(-1)} ${row[0]}`);

it("has no timeline and no threads", async () => {
  const page = await reportOf(STACKS);
  assert.deepEqual(await Promise.all(["#timeline", "#from", "#threads"].map((part) => page.isVisible(part))), [
    false,
    false,
    false,
  ]);
  assert.equal(await frameAt(page, 0.1, 2), "p.Walk.walk | total 70 (70.0%) | self 10 (10.0%)");
});

it("sorts the table, and counts a recursive method once", async () => {
  const page = await allMethodsOf(STACKS);
  assert.deepEqual((await cells(page, "#methods"))[0], ["80", "80.0%", "80", "80.0%", "Leaf.hash"]);
  await page.click("#sort-total");
  const totals = (await cells(page, "#methods")).map((row) => `${row[4]} ${row[2]}`);
  assert.deepEqual(totals.slice(0, 5), [
    "Main.main 100",
    "Leaf.hash 80",
    "Walk.walk 70",
    "Walk.visit 50",
    "Io.read 30",
  ]);
  await page.click("#sort-method");
  assert.equal((await cells(page, "#methods"))[0][4], "Io.read");
});

it("links the graph and the table both ways, with callers and callees", async () => {
  const page = await allMethodsOf(STACKS);
  const unmarked = await colourAt(page, 0.75, 3);
  await page.click("#methods >> text=Leaf.hash");
  assert.notDeepEqual(await colourAt(page, 0.75, 3), unmarked);
  assert.deepEqual(namesAndAmounts(await cells(page, "#callers")), ["Walk.walk 60", "Io.read 20"]);
  await click(page, 0.1, 2);
  assert.match(await page.textContent("#methods [aria-current=true]"), /Walk.walk/);
  assert.deepEqual(namesAndAmounts(await cells(page, "#callers")), ["Main.main 70"]);
  assert.deepEqual(namesAndAmounts(await cells(page, "#callees")), ["Leaf.hash 60"]);
});

it("reverses, collapses recursion and hides frames", async () => {
  const page = await reportOf(STACKS);
  await page.click("text=Reverse");
  assert.equal(await frameAt(page, 0.1, 1), "p.Leaf.hash | total 80 (80.0%) | self 80 (80.0%)");
  assert.equal(await frameAt(page, 0.7, 2), "p.Io.read | total 20 (20.0%) | self 0 (0.0%)");
  await page.click("text=Reset");
  await page.click("text=Collapse recursion");
  assert.equal(await frameAt(page, 0.1, 3), "p.Leaf.hash | total 60 (60.0%) | self 60 (60.0%)");
  await page.click("text=Reset");
  await page.click("#methods >> text=Leaf.hash");
  await page.click("text=Hide this frame");
  assert.equal(await frameAt(page, 0.8, 2), "p.Io.read | total 30 (30.0%) | self 20 (20.0%)");
  await page.click("text=Leaf.hash ✕");
  assert.equal(await frameAt(page, 0.8, 2), "p.Io.read | total 30 (30.0%) | self 0 (0.0%)");
});

it("is usable from the keyboard", async () => {
  const page = await reportOf(STACKS);
  for (let presses = 0; !(await page.evaluate(() => document.activeElement.matches("#flame canvas"))); presses++) {
    assert.ok(presses < 30);
    await page.keyboard.press("Tab");
  }
  for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
  assert.match(await page.textContent("#status"), /^p.Io.read — total 30/);
  await page.keyboard.press("Enter");
  assert.equal((await hover(page, 0.01, 2))[0], "p.Io.read");
  for (const key of ["h", "Escape"]) await page.keyboard.press(key);
  assert.equal((await hover(page, 0.8, 2))[0], "p.Leaf.hash");
});

it("opens on the wide part, under a long trunk and beside a very deep stack", async () => {
  const frames = (name, count) => Array.from({ length: count }, (_, index) => `${name}${index}`).join(";");
  const page = await reportOf(
    `${frames("filter", 300)};left 600\n${frames("filter", 300)};right 390\n${frames("deep", 20000)} 10\n`,
  );
  assert.match((await hover(page, 0.5, 2))[0], /^\d+ frames in a chain/);
  assert.deepEqual([(await hover(page, 0.3, 5))[0], (await hover(page, 0.8, 5))[0]], ["left", "right"]);
  await click(page, 0.5, 2);
  assert.equal((await hover(page, 0.5, 5))[0], "filter4");
});

it("scrolls to the end of a deep graph, and stays there when the window changes", async () => {
  const page = await reportOf(`${Array.from({ length: 300 }, (_, depth) => `f${depth}`).join(";")} 1\n`);
  await page.click("#switch-unfold");
  await page.waitForFunction(() => document.querySelector("#flame").scrollHeight === 301 * 18);
  await page.locator("#flame").evaluate((frame) => frame.scrollTo(0, 250 * 18));
  await page.setViewportSize({ width: 1300, height: 900 });
  await page.waitForFunction(() => document.querySelector("#flame canvas").width < 800);
  assert.equal((await hover(page, 0.5, 0))[0], "f249");
});

it("adds a chosen method to the table while it is chosen, if it is not among the first", async () => {
  const page = await reportOf(Array.from({ length: 250 }, (_, index) => `main;f${index} ${1000 - index}\n`).join(""));
  const marked = () => page.locator("#methods [aria-current=true] td:last-child").allTextContents();
  await click(page, 0.5, 1);
  assert.deepEqual([await marked(), (await cells(page, "#methods")).length], [["main"], 201]);
  await page.click("#methods >> text=/^f7$/");
  assert.deepEqual([await marked(), (await cells(page, "#methods")).length], [["f7"], 200]);
  assert.match(await page.textContent("#methods p"), /51 more/);
});

it("drops the package from a label before the method", async () => {
  const page = await reportOf("com/example/some/very/long/name/of/a/place/Orders.submit 15\nother 85\n");
  assert.ok((await drawnLabels(page)).includes("Orders.submit"));
});

it("takes jfrconv's flags for a page", async () => {
  const page = await reportOf(
    STACKS,
    "--reverse",
    "--inverted",
    "--highlight",
    "Io",
    "--minwidth",
    "15",
    "--title",
    "Mine",
  );
  assert.deepEqual([await page.title(), await page.textContent("#matched")], ["Mine", "Matched: 30 (30.0%)"]);
  assert.equal(await page.getAttribute("#switch-upwards", "aria-pressed"), "true");
  await page.click("text=Upwards");
  assert.deepEqual([(await hover(page, 0.1, 1))[0], await hover(page, 0.95, 1)], ["p.Leaf.hash", []]);
});

it("follows the system's theme, switches it, and survives a mangled fragment", async () => {
  await reportOf(STACKS);
  const page = await show("out.html", "#zoom=99.x&method=1e9&hidden=77&tab=%&range=5&threads=&sort=", {
    colorScheme: "dark",
  });
  const lightness = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  assert.ok((await lightness()) < 50);
  await page.click("#theme");
  assert.ok((await lightness()) > 200);
});
