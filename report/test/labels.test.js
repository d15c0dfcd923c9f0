// Tests labels in the report. Each call of one method is a sample, so the counts are known.

import assert from "node:assert/strict";
import { it } from "node:test";
import { agent, hover, java, jvmprof, runWithNewlineInput, samplesIn, show } from "./support.js";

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
  assert.equal(await pick("endpoint=/users;</b> 😀"), 200);
  assert.equal(await pick("trace=3-24"), 2);
  await page.goBack();
  assert.equal(await totalOf(page), 200);
});

it("draws the timeline of the picked labels alone", async () => {
  const picture = (page) => page.locator("#timeline canvas").evaluate((canvas) => canvas.toDataURL());
  const page = await show("labels.html");
  const whole = await picture(page);
  await page.click("#labels");
  await page.locator("details[open] label", { has: page.getByText("trace=3-24", { exact: true }) }).click();
  assert.ok((await picture(page)) !== whole);
  assert.ok((await picture(page)) === (await picture(await show("labels.html", new URL(page.url()).hash))));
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
