// Tests the search, the call tree, the history, the keyboard and the pointer, on hand-written collapsed stacks.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";
import { doubleClick } from "./browser.js";
import {
  back,
  cells,
  click,
  colourAt,
  drawnLabels,
  fragmentOf,
  hover,
  jvmprof,
  path,
  pointAt,
  reportOf,
  show,
  write,
} from "./support.js";

const chain = (name, count) => Array.from({ length: count }, (_, index) => `${name}${index}`).join(";");
const fan = (caller, count) =>
  Array.from({ length: count }, (_, index) => `${caller};f${index} ${1000 - index}\n`).join("");
const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.tagName);

it("searches for plain text, or for a regular expression that cannot freeze the page", async () => {
  const page = await reportOf(
    `[endpoint=/users];list 187\n[endpoint=/orders];com/example/${"x".repeat(60)}/Service.handle 813\n`,
  );
  await page.fill("#search", "[endpoint=/users]");
  assert.equal(await page.textContent("#matched"), "Matched: 187 (18.7%)");
  await page.click("#switch-regex");
  assert.equal(await page.textContent("#matched"), "Matched: 1000 (100.0%)");
  await page.fill("#search", String.raw`(\w+\.?)+Repo`);
  assert.equal((await hover(page, 0.1, 1))[0], "[endpoint=/orders]");
  assert.match(await page.textContent("#search-problem"), /stopped|failed/);
  await page.fill("#search", "list(");
  assert.match(await page.textContent("#search-problem"), /not a regular expression/);
  await page.fill("#search", "^L.st$");
  assert.equal(await page.textContent("#matched"), "Matched: 187 (18.7%)");
});

it("indents every callee in the call tree, notes omitted ones, and expands to a search's matches", async () => {
  const page = await reportOf(`${fan("main;only", 400)}main;only;f399;deep;needle 1\n`);
  await page.click("#switch-tree");
  const calls = page.locator("#tree .call");
  const [all, main, only, first] = await calls.evaluateAll((links) =>
    links.map((link) => link.getBoundingClientRect().x),
  );
  assert.ok(all < main && main < only && only < first);
  assert.match(await page.textContent("#tree div:last-child"), /^65051.*100 more/);
  for (const reverse of [false, true]) {
    if (reverse) await page.click("#switch-reverse");
    await page.fill("#search", reverse ? "deep" : "needle");
    const match = await page.locator("#tree .match .call").boundingBox();
    assert.ok(match.y > 0 && match.y < 900);
  }
  await page.click("#reset");
  await page.click("#switch-tree");
  await page.click("#tree >> text=100 more");
  assert.equal(await calls.last().textContent(), "f399");
});

it("keeps a zoom in the history when the search is edited after it", async () => {
  const page = await reportOf("main;left 60\nmain;right 40\n");
  await page.locator("#search").pressSequentially("le");
  await click(page, 0.1, 2);
  const zoomed = await fragmentOf(page);
  await page.click("#search");
  await page.keyboard.type("ft");
  assert.deepEqual([await back(page), await back(page), await back(page)], [zoomed, "#search=le", ""]);
});

it("shows a match that is inside a folded chain", async () => {
  const page = await reportOf(`${chain("filter", 40)} 1\n`);
  await page.fill("#search", "filter20");
  const rows = [];
  for (const row of [3, 4, 5]) rows.push((await hover(page, 0.5, row))[0].split(" in ")[0]);
  assert.deepEqual(
    [(await hover(page, 0.5, 2))[0].split(" in ")[0], ...rows],
    ["19 frames", "filter20", "17 frames", "filter38"],
  );
});

it("reaches the callers in a few Tabs, and keeps the focus after every action", async () => {
  const page = await reportOf(fan("main;work", 250));
  await page.focus("#flame canvas");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  const tabTo = async (prefix) => {
    for (let presses = 0; !(await focused(page)).startsWith(prefix); presses++) {
      assert.ok(presses < 10, prefix);
      await page.keyboard.press("Tab");
    }
  };
  await tabTo("caller-");
  await page.keyboard.press("Enter");
  assert.deepEqual([await page.textContent("#details h2"), await focused(page)], ["main", "details-heading"]);
  const row = "#methods tbody button:not([tabindex='-1'])";
  await page.focus(row);
  for (const key of ["Home", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.equal(await page.textContent("#details h2"), "f1");
  const actions = [
    "#sort-total",
    "#hide",
    ".chip",
    row,
    "#close",
    "#switch-tree",
    "#call-1",
    "#reset",
    "#tab-0",
    "#theme",
  ];
  for (const control of actions) {
    await page.press(control, "Enter");
    assert.ok(
      await page.evaluate(() => document.activeElement !== document.body && document.activeElement.checkVisibility()),
      control,
    );
  }
  await page.click("#switch-tree");
  await page.press("#call-1", "ArrowLeft");
  assert.deepEqual([await page.locator("#tree .call").count(), await focused(page)], [2, "call-1"]);
});

it("draws a keyboard cursor that contrasts with its frame in the dark theme", async () => {
  await reportOf("p/Main.main;p/Main.work 1\n");
  const page = await show("out.html", "", { colorScheme: "dark" });
  await page.focus("#flame canvas");
  await page.keyboard.press("ArrowDown");
  const lightness = async (y) => (await colourAt(page, 0.9, 1, y)).slice(0, 3).reduce((a, b) => a + b) / 3;
  const [outer, middle, frame] = [await lightness(0), await lightness(1), await lightness(8)];
  assert.ok(frame - outer > 120 && middle - outer > 200, `${[outer, middle, frame]}`);
});

it("zooms into the frame that a double click began on", async () => {
  // The zoom folds the frame's eight callers into five rows, which moves one of its callees under the pointer.
  const page = await reportOf(`${chain("filter", 6)};a;b;c;d;e;f;g 50\n${chain("filter", 6)};z 40\n`);
  await doubleClick(page, ...(await pointAt(page, 0.2, 8)));
  assert.deepEqual([await page.textContent("#details h2"), (await hover(page, 0.3, 8))[0]], ["b", "e"]);
});

it("tells namesakes and overloads apart, and cuts native names at their end", async () => {
  const names = ["com/a/util/Hash.of", "com/b/util/Hash.of", "p/Sum.of(I)I", "p/Sum.of([BLjava/lang/String|)I"];
  const page = await reportOf(
    `${names.map((name, index) => `${name} ${300 - index}\n`).join("")}inflate_fast_loop.constprop.0 100\n`,
  );
  await page.click("#rank-all");
  assert.deepEqual(
    (await cells(page, "#methods")).map((row) => row[4]),
    ["a.util.Hash.of", "b.util.Hash.of", "Sum.of(int)", "Sum.of(byte[], String)", "inflate_fast_loop.constprop.0"],
  );
  assert.match((await drawnLabels(page)).join("\n"), /^inflat.*…$/m);
});

it("says so when the file is cut short or damaged, or has no samples", async () => {
  await reportOf("main 1\n");
  const whole = readFileSync(path("out.html"), "utf8");
  for (const length of [whole.indexOf("<style>") + 50, whole.indexOf('id="columns"') + 20, whole.length - 100]) {
    write("cut.html", whole.slice(0, length));
    assert.match(await (await show("cut.html", "", { isBroken: true })).innerText("body"), /the file is cut short/);
  }
  write("damaged.html", whole.replace('id="data">{', 'id="data">'));
  await (await show("damaged.html", "", { isBroken: true })).waitForSelector("text=the file is damaged");
  jvmprof("convert", "-I", "absent", "in.collapsed", "filtered.html");
  assert.match(await (await show("filtered.html")).innerText("#empty"), /There are no samples/);
});
