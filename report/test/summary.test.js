// Compares the findings of real recordings with `jvmprof summary`, for whole recordings and for selections.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";
import { assertFindingsAgree, cells, collapsed, jvmprof, path, record, show, write } from "./support.js";

record("all,interval=1ms,wall=5ms,alloc=1k,trace=Contention.pool,file=all.jfr", "Contention", "1", "300000");
jvmprof("convert", "all.jfr", "all.html");

it("has the summary's figures in every tab", async () => {
  const page = await show("all.html");
  const lines = jvmprof("summary", "all.jfr").split("\n");
  assert.ok((await page.textContent("header .faint")).startsWith(lines[0]));
  const { events } = JSON.parse(jvmprof("summary", "--json", "all.jfr"));
  assert.equal(events.length, 9);
  for (const [index, { event, samples }] of events.entries()) {
    // The JVM's own native locks are contended only by chance, and `summary -e` refuses an event without samples.
    if (event === "nativelock" && samples === 0) continue;
    await page.click(`#tab-${index}`);
    await assertFindingsAgree(page, "-e", event, "all.jfr");
    assert.ok(lines.includes(await page.textContent("#quality")), event);
  }
});

it("has the summary's self and total shares", async () => {
  const page = await show("all.html", "#allMethods=1");
  const printed = jvmprof("summary", "-e", "cpu", "all.jfr").split("by self time")[1].split("by total time")[0];
  const expected = [...printed.matchAll(/^ +(\S+%) +(\S+%) {2}(.*?)(?::\d+)?$/gm)].map((row) => row.slice(1));
  assert.ok(expected.length >= 5, printed);
  assert.ok((await page.textContent("#hottest")).endsWith(`, ${expected[0][0]}`));
  assert.equal(await page.getAttribute("#top-self", "title"), expected[0][2]);
  for (const [self, total, name] of expected.filter(([, , name]) => !name.includes("$$Lambda"))) {
    await page.fill("#search", name);
    const row = page.locator("#methods tr", { has: page.getByTitle(name, { exact: true }) });
    const [, selfShare, , totalShare] = await row.locator("td").allTextContents();
    assert.deepEqual([selfShare, totalShare], [self, total], name);
  }
});

it("describes the selected range or threads, with their total", async () => {
  const page = await show("all.html", "#tab=wall");
  const whole = await page.textContent("#totals");
  await page.locator("#to").pressSequentially("0.8");
  await page.press("#to", "Enter");
  await assertFindingsAgree(page, "--wall", "--to", `${await page.inputValue("#to")}s`, "all.jfr");
  const [selected, all] = [await page.textContent("#totals"), whole].map((text) => /clock (.*?):/.exec(text)[1]);
  assert.notEqual(selected, all);
  assert.match(
    await page.textContent("#selection"),
    new RegExp(`^Selection \\(0 s to 0.8\\d* s\\): ${selected} of ${all} `),
  );

  await page.click("#reset");
  await page.click("#threads");
  await page.click("details label >> text=holder");
  const samples = collapsed("all.jfr", "--wall", "--threads")(([thread]) => thread.startsWith("[holder "));
  const seconds = Number(/^Wall clock (\S+) s:/.exec(await page.textContent("#totals"))[1]);
  assert.ok(Math.abs(seconds - samples * 0.005) < 0.006, `${seconds} s for ${samples} samples`);
  assert.match(await page.textContent("#costliest"), /: Contention.linger:\d+, .*waiting/);
  assert.match(await page.textContent("#selection"), /1 thread/);
});

it("spreads a wait or a traced call over its duration", async () => {
  // The last of the five waits lasts for 300 ms, and only that one is traced.
  const page = await show("all.html", "#tab=trace");
  const { x, y, width } = await page.locator("#timeline canvas").boundingBox();
  const busyBars = new Set();
  for (let bar = 0; bar < 40; bar++) {
    await page.mouse.move(x + ((bar + 0.5) * width) / 40, y + 30);
    const [span, amount] = await page.locator("#tooltip div").allTextContents();
    if (amount !== "Traced calls 0 ns") busyBars.add(span);
  }
  assert.ok(busyBars.size >= 3, [...busyBars].join());
  const [from, to] = [...busyBars][1].match(/[\d.]+/g).map((seconds) => Math.round(1000 * seconds));
  for (const tab of ["trace", "lock"]) {
    const inside = await show("all.html", `#tab=${tab}&range=${from}.${to}`);
    const [amount] = (await cells(inside, "#methods")).find((row) => row[2].startsWith("Contention.pool"));
    assert.ok(Math.abs(parseFloat(amount) - (to - from)) < 0.6, `${tab}: ${amount} in ${to - from} ms`);
  }
});

it("says that the recording is cut short", async () => {
  write("cut.jfr", readFileSync(path("all.jfr")).subarray(0, -20));
  jvmprof("convert", "cut.jfr", "cut.html");
  assert.match(await (await show("cut.html")).innerText("#problems"), /incomplete.*cut.jfr: .*cut short/);
  assert.equal(await (await show("all.html")).textContent("#problems"), "");
});
