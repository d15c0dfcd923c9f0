// Compares the JIT tab with `jvmprof jit --json`.

import assert from "node:assert/strict";
import { it } from "node:test";
import { cells, jvmprof, record, show } from "./support.js";

const commands = [
  "quiet",
  "exclude,History::excluded",
  "inline,History::outer",
  ...["refused", "surprised", "caller"].map((name) => `dontinline,History::${name}`),
];
const log = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log"];
const forced = ["-Xbatch", ...commands.map((command) => `-XX:CompileCommand=${command}`)];
record("jit,interval=1ms,file=out.jfr,file=agent.html", ...forced, ...log, "History");
record("jit,interval=1ms,file=held.jfr", ...forced, "-XX:TieredStopAtLevel=1", "History");

const findings = (file) => JSON.parse(jvmprof("jit", "--json", file));

async function tooltipAt(page, canvas, across, down = 0.5) {
  const { x, y, width, height } = await page.locator(canvas).boundingBox();
  await page.mouse.move(x + across * width, y + down * height);
  return page.locator("#tooltip div").allTextContents();
}

it("is a tab of the agent's report, with the counts, the time by tier and the stuck methods", async () => {
  const page = await show("agent.html");
  await page.click("nav >> text=JIT");
  const titles = ["Compilations so far", "CPU time by tier", "Queue lengths", "Compiler threads"];
  const shown = await page.locator("#panels h2").allTextContents();
  // Under -Xbatch every poll may find the compile queues empty, and then their chart is left out.
  assert.deepEqual(shown, shown.includes(titles[2]) ? titles : titles.toSpliced(2, 1));
  assert.ok((await tooltipAt(page, "#compiled", 0.9)).includes(`tier 4, C2: ${findings("out.jfr").by_tier[3].count}`));
  assert.match((await tooltipAt(page, "#running", 0.3)).join(), /tier 0, interpreted: \d\.\d\d cores/);
  assert.match((await cells(page, "#stuck-0"))[0][1], /^History.excluded/);
  await page.goBack();
  await page.waitForSelector("#flame canvas");
});

it("opens a method's history and inlining with a click on its box, and zooms by a drag", async () => {
  jvmprof("jit", "-f", "log.html", "out.log");
  const { compilations } = findings("out.log");
  const { id, start_ns, duration_ns } = compilations.find(
    ({ method, tier, osr }) => method === "History.caller(I)I" && tier === 4 && !osr,
  );
  const page = await show("log.html", `#range=${start_ns / 1e6}.${(start_ns + duration_ns) / 1e6}`);
  assert.match((await tooltipAt(page, "#lanes", 0.5, 0.95)).join(), new RegExp(`^History.caller,#${id} at tier 4`));
  await page.mouse.down();
  await page.mouse.up();
  assert.equal(await page.textContent("#history h2"), "History.caller(I)I");
  const calls = (await page.locator("#history details[open] .call").allTextContents()).join("\n");
  assert.match(calls, /History.outer inlined.*History.refused not inlined: disallowed/s);

  await page.click("#whole");
  await tooltipAt(page, "#compiled", 0.25);
  await page.mouse.down();
  await tooltipAt(page, "#compiled", 0.5);
  await page.mouse.up();
  const [from, to] = /range=(\d+)\.(\d+)/.exec(page.url()).slice(1);
  assert.ok(Math.abs(to - 2 * from) <= 4, page.url());

  await page.click("#whole");
  await page.fill("#find", "surprised");
  await page.click("#slowest >> text=History.surprised");
  assert.match(await page.textContent("#history"), /at tier 3.*at tier 4.*deoptimised: unstable_if/);
});

it("lays two runs over each other", async () => {
  jvmprof("jit", "-f", "two.html", "out.jfr", "held.jfr");
  const page = await show("two.html");
  assert.match(await page.textContent("#findings"), /out.jfr: \d+ compilations.*held.jfr: \d+ compilations/);
  assert.match((await tooltipAt(page, "#compiled", 0.5)).join(), /tier 1, C1: \d+ \| [1-9].*tier 4, C2: [1-9]\d* \| 0/);
});
