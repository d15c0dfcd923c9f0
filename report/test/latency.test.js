// Compares the Latency tab with `jvmprof slow`, and looks at the holders of locks and at a deadlock.

import assert from "node:assert/strict";
import { it } from "node:test";
import { agent, cells, java, jvmprof, record, runWithNewlineInput, show } from "./support.js";

const EVENTS = "event=cpu,interval=2ms,wall=4ms,lock=1ms";
record(`${EVENTS},file=out.jfr,file=agent.html`, "-Dslow=5", "Checkout", "monitor+sleep", "helper");

async function showOperation(file, name) {
  const page = await show(file);
  await page.click("#tab-latency");
  await page.selectOption("#operation", { label: name });
  return page;
}

const methodsOf = async (page) => (await cells(page, "#methods")).map((row) => row.at(-1).replace(/[:, ].*/, ""));

it("has the verdict and the causes of the command, and opens on the slow calls", async () => {
  const text = jvmprof("slow", "-f", "slow.html", "out.jfr");
  const page = await show("slow.html");
  const [head, verdict, ...rest] = text.split("\n");
  const name = await page.inputValue("#operation");
  assert.equal(`${name}: ${await page.textContent("#distribution")}`, head);
  assert.equal(await page.textContent("#verdict"), verdict.trim());
  const causes = await cells(page, "#causes");
  assert.deepEqual(
    causes.map((row) => row.join(" ")),
    rest.slice(0, causes.length).map((line) => line.trim().replace(/ +/g, " ")),
  );
  await page.selectOption("#operation", { label: "monitor+sleep" });
  const methods = await methodsOf(page);
  assert.ok(methods.includes("Faults.backOff") && methods.includes("Faults.reserve"), methods.join());
});

it("chooses calls by a drag, and shows their difference from typical calls", async () => {
  const page = await showOperation("agent.html", "monitor+sleep");
  const { x, y, width } = await page.locator("#histogram").boundingBox();
  const drag = async (from, to) => {
    await page.mouse.move(x + 1 + from * width, y + 40);
    await page.mouse.down();
    await page.mouse.move(x + to * (width - 1), y + 40);
    await page.mouse.up();
  };
  await drag(0.8, 1);
  await page.click("#versus");
  const changed = await methodsOf(page);
  assert.ok(changed.includes("Faults.backOff") && changed.includes("Faults.reserve"), changed.join());
  assert.ok(!changed.includes("Cpu.spin"), changed.join());

  await page.click("#their-time");
  await drag(0, 1);
  assert.match(await page.textContent("#chosen"), /^Chosen: 2000 calls, from /);
  await drag(0, 0.5);
  const quick = await methodsOf(page);
  assert.ok(quick.includes("Cpu.spin") && !quick.includes("Faults.backOff"), quick.join());
  await page.click("#tab-0");
  assert.ok((await page.isVisible("#timeline")) && !(await page.isVisible("#latency")));
});

it("shows one call's timeline across its threads", async () => {
  const page = await showOperation("agent.html", "helper");
  const texts = await page.locator("#example option").allTextContents();
  await page.selectOption("#example", { index: texts.findIndex((text) => text.endsWith("trace request-300")) });
  const lanes = await page.locator(".lane").allTextContents();
  const hasLane = (pattern) => lanes.some((lane) => pattern.test(lane));
  assert.ok(hasLane(/^main.*future in Faults.delegate/) && hasLane(/^pool-.*CPU in Faults.price/), lanes.join("\n"));
});

it("names the holders in the Locks tab, and has their stacks in a tab of their own", async () => {
  const page = await show("agent.html");
  await page.click("nav >> text=/^Locks$/");
  assert.match(
    await page.textContent("#holder"),
    /^Holders were mostly in Faults.reload:\d+ \(Thread.sleep\), on "pool/,
  );
  await page.click("nav >> text=Lock holders");
  assert.equal((await methodsOf(page))[0], "Faults.reload");
});

it("opens with a deadlock", async () => {
  runWithNewlineInput(...java, agent("event=lock,file=deadlock.html"), "Deadlock", "1");
  const page = await show("deadlock.html");
  assert.match(await page.textContent("#problems"), /^Deadlock: 2 threads.*"left" waits in Deadlock.enterMonitor/);
});
