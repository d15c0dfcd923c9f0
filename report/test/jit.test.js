// Compares the JIT tab with `jvmprof jit --json`.

import assert from "node:assert/strict";
import { it } from "node:test";
import { back, cells, fragmentOf, jvmprof, record, show } from "./support.js";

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
  const titles = ["Compilations so far", "CPU time by tier", "Compile queue lengths", "Compiler threads"];
  const shown = await page.locator("#panels h2").allTextContents();
  // Under -Xbatch every poll may find the compile queues empty, and then their chart is left out.
  assert.deepEqual(shown, shown.includes(titles[2]) ? titles : titles.toSpliced(2, 1));
  assert.ok((await tooltipAt(page, "#compiled", 0.9)).includes(`tier 4, C2: ${findings("out.jfr").by_tier[3].count}`));
  assert.match((await tooltipAt(page, "#running", 0.3)).join(), /tier 0, interpreted: \d\.\d\d cores/);
  assert.match((await cells(page, "#stuck-0"))[0][1], /^History.excluded/);
  await back(page);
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
  const [range, from, to] = /range=(\d+)\.(\d+)/.exec(await fragmentOf(page));
  // Each end of the drag is rounded to a pixel, and then to a millisecond.
  const millisPerPixel = (2 * to) / (await page.locator("#compiled").boundingBox()).width;
  assert.ok(from > 0 && Math.abs(to - 2 * from) <= 3 * (millisPerPixel + 1), range);

  await page.click("#whole");
  await page.fill("#find", "surprised");
  await page.click("#slowest >> text=History.surprised");
  assert.match(await page.textContent("#history"), /at tier 3.*at tier 4.*deoptimised: unstable_if/);
});

/** Asserts that the page has the counts and the slowest compilations that `jvmprof jit` prints for these files. */
async function assertAgreement(...files) {
  const text = jvmprof("jit", "-f", "jit.html", ...files);
  const runs = [JSON.parse(jvmprof("jit", "--json", ...files))].flat();
  const page = await show("jit.html");
  const counts = [...(await page.textContent("#findings")).matchAll(/(\d+) compilations\./g)].map(([, count]) =>
    Number(count),
  );
  assert.deepEqual(
    counts,
    runs.map((run) => run.by_tier.reduce((sum, { count }) => sum + count, 0)),
  );
  const printed = /Slowest to compile.*\n((?:.+\n)+)/.exec(text)[1].trimEnd().split("\n");
  const rows = await cells(page, "#slowest");
  const titles = (table) => page.locator(`${table} button`).evaluateAll((links) => links.map((link) => link.title));
  const methods = await titles("#slowest");
  assert.deepEqual(
    rows.map((row, rank) => [...row.slice(0, -1), methods[rank].split("(")[0]].join(" ")),
    printed.map((line) =>
      line
        .trim()
        .replace(/ +/g, " ")
        .replace(/ ?\(.*/, ""),
    ),
  );
  for (const [index, run] of runs.entries())
    assert.deepEqual(
      await titles(`#stuck-${index}`),
      run.stuck.map(({ method }) => method),
    );
}

it("has the figures of the text for one run and for two", async () => {
  await assertAgreement("out.log");
  await assertAgreement("out.jfr");
  await assertAgreement("out.jfr", "held.jfr");
  await assertAgreement("out.log", "out.jfr");
});

it("has the text's history of a method", async () => {
  const text = jvmprof("jit", "-f", "log.html", "--method", "History.surprised", "out.log");
  const page = await show("log.html", "#find=History.surprised");
  await page.click("#slowest button");
  const shown = await page.locator("#history > div, #history summary").allTextContents();
  const printed = [...text.matchAll(/^ +([\d.]+) s {2}(.*)$/gm)].map(([, time, step]) => `${Number(time)} s: ${step}`);
  assert.ok(printed.length >= 4, text);
  assert.deepEqual(shown, printed);
});

it("shows no more cores than were running, however far it is zoomed in", async () => {
  // Only the main thread has this frame.
  record("jit,interval=10ms,file=coarse.jfr", "Split", "800");
  jvmprof("convert", "-I", "Split.main", "coarse.jfr", "coarse.html");
  const page = await show("coarse.html", "#jit=1&range=400.440");
  const labels = await page.evaluate(() => {
    const labels = [];
    document.querySelector("#running").getContext("2d").fillText = (text) => labels.push(text);
    document.querySelector("#theme").click();
    return labels;
  });
  // A step has 20 samples of a busy thread, and one more can fall on its edge.
  assert.ok(parseFloat(labels[0]) > 0 && parseFloat(labels[0]) <= 1.1, labels[0]);
});

it("tells overloads apart", async () => {
  record(
    "jit,file=overloads.html",
    "-Xcomp",
    "-XX:TieredStopAtLevel=1",
    "-XX:CompileCommand=compileonly,java.lang.StringBuilder::*",
    "Split",
    "10",
  );
  const page = await show("overloads.html", "#jit=1&find=StringBuilder.append");
  const methods = await page.locator("#slowest button").allTextContents();
  assert.ok(
    methods.includes("StringBuilder.append(String)") && methods.includes("StringBuilder.append(char)"),
    methods.join(),
  );
});

it("lays two runs over each other", async () => {
  jvmprof("jit", "-f", "two.html", "out.jfr", "held.jfr");
  const page = await show("two.html");
  assert.match(await page.textContent("#findings"), /out.jfr: \d+ compilations.*held.jfr: \d+ compilations/);
  assert.match((await tooltipAt(page, "#compiled", 0.5)).join(), /tier 1, C1: \d+ \| [1-9].*tier 4, C2: [1-9]\d* \| 0/);
});
