// Tests labels in the report. Each call of one method is a sample, so the counts are known.

import assert from "node:assert/strict";
import { it } from "node:test";
import {
  agent,
  assertFindingsAgree,
  back,
  click,
  fragmentOf,
  hover,
  java,
  jvmprof,
  runWithNewlineInput,
  samplesIn,
  show,
} from "./support.js";

runWithNewlineInput(
  ...java,
  agent("event=Requests.work,file=labels.jfr,file=labels.html"),
  "Requests",
  "platform",
  "25",
);
const totalOf = async (page) => samplesIn((await hover(page, 0.01, 0))[1]);

it("filters by any picked value of each key, and keeps that in the address", async () => {
  const page = await show("labels.html");
  assert.equal(await totalOf(page), 300);
  const pick = async (text) => {
    await page.click("#labels");
    await page.locator("details[open] label", { has: page.getByText(text, { exact: true }) }).click();
    await page.keyboard.press("Escape");
    return totalOf(page);
  };
  assert.equal(await pick("endpoint=/orders"), 100);
  await assertFindingsAgree(page, "--label", "endpoint=/orders", "labels.jfr");
  assert.match(await page.textContent("#selection"), /1 label.*100 of 300/);
  assert.equal(await pick("endpoint=/users;</b> 😀"), 200);
  assert.equal(await pick("trace=3-24"), 2);
  await back(page);
  assert.equal(await totalOf(page), 200);
});

it("draws the timeline of the picked labels alone", async () => {
  const picture = (page) => page.locator("#timeline canvas").evaluate((canvas) => canvas.toDataURL());
  const page = await show("labels.html");
  const whole = await picture(page);
  await page.click("#labels");
  await page.locator("details[open] label", { has: page.getByText("trace=3-24", { exact: true }) }).click();
  assert.ok((await picture(page)) !== whole);
  assert.ok((await picture(page)) === (await picture(await show("labels.html", await fragmentOf(page)))));
});

it("fits a small window, with the selected method's panel and the lists on screen", async () => {
  for (const width of [700, 900]) {
    const page = await show("labels.html", "", { viewport: { width, height: 500 } });
    const assertOnScreen = async (selector) => {
      const box = await page.locator(selector).boundingBox();
      assert.ok(box.x >= 0 && box.x + box.width <= width && box.y >= 0 && box.y + 20 <= 500, selector);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), selector);
    };
    await page.click("#labels");
    await page.waitForSelector("details[open] label");
    await assertOnScreen("details[open] > div");
    await page.keyboard.press("Escape");
    await click(page, 0.1, 1);
    await assertOnScreen("#details h2");
  }
});

it("groups by a label at the root of the graph", async () => {
  jvmprof("convert", "--by", "endpoint", "labels.jfr", "grouped.html");
  const page = await show("grouped.html");
  const groups = [];
  for (const share of [0.1, 0.5, 0.9]) {
    const [name, total] = await hover(page, share, 1);
    groups.push([name, samplesIn(total)]);
  }
  assert.deepEqual(groups.sort(), [
    ["[endpoint=/orders]", 100],
    ["[endpoint=/users|</b>\ufffd😀]", 100],
    ["[no endpoint]", 100],
  ]);
});
