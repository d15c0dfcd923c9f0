// The three panes of annotated code, against `jvmprof annotate --json`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { cells, jvmprof, record, show, write } from "./support.js";

const source = readFileSync(fileURLToPath(new URL("../../jvm-tests/workloads/HotLoops.java", import.meta.url)), "utf8");
const MARKUP = "<img src=x onerror=alert(1)>";
write("HotLoops.java", source.replace("// mixes", `// mixes ${MARKUP}`));
const flags = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,HotLoops::called*"];
const logging = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=out.log"];
record("interval=1ms,code,file=out.jfr", ...flags, ...logging, "HotLoops", "300", "call");
const annotation = JSON.parse(
  jvmprof("annotate", "--json", "-m", "calledCaller", "-f", "code.html", "out.jfr", "out.log"),
);

const lit = async (page, pane) => (await page.locator(`#${pane}-pane .lit`).allTextContents()).join("\n");

it("opens on the method's panes, with the command's instructions and samples", async () => {
  const page = await show("code.html");
  assert.equal(await page.textContent("#code-heading"), "HotLoops.calledCaller(JI)J");
  const share = ({ samples }) => `${((100 * samples) / annotation.samples).toFixed(1)}%`;
  const sampled = annotation.compilations[0].instructions.filter(({ samples }) => samples > 0);
  const rows = (await cells(page, "#machine-pane")).filter(([amount]) => amount);
  assert.deepEqual(
    rows.map(([amount, , , text]) => [amount, text.split("  ")[0]]),
    sampled.map((instruction) => [share(instruction), instruction.text]),
  );
  assert.match(
    await page.textContent("#machine-pane .loop"),
    /^Loop \d+ in HotLoops.calledCaller.*calls HotLoops.calledLeaf/,
  );
  assert.match(
    await page.textContent("#bytecode-pane"),
    /inlinedMix is inlined: inline \(hot\).*calledLeaf is not inlined/,
  );
  const folded = await page.locator("#machine-pane tr[data-line]").count();
  await page.click("#all-code");
  const all = await page.locator("#machine-pane tr[data-line]").count();
  assert.ok(folded < all && all === annotation.compilations[0].instructions.length, `${folded} and ${all}`);
});

it("lights up a line's bytecode and machine code under the pointer", async () => {
  const page = await show("code.html");
  await page.hover("#source-pane tr:has-text('// calls')");
  assert.match(
    await lit(page, "bytecode"),
    /^[^\n]*lload_0\n[^\n]*invokestatic HotLoops.calledLeaf[^\n]*\n[^\n]*lstore_0$/,
  );
  assert.match(await lit(page, "machine"), /HotLoops.calledLeaf is not inlined/);
  assert.doesNotMatch(await lit(page, "machine"), /mul/);
});

it("does the same by keyboard, from machine code to source", async () => {
  const page = await show("code.html");
  await page.focus("#all-code");
  for (const pane of ["source", "bytecode", "machine"]) {
    await page.keyboard.press("Tab");
    assert.equal(await page.evaluate(() => document.activeElement.closest(".pane").id), `${pane}-pane`);
  }
  await page.keyboard.press("Home");
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  for (let step = 0; step < 80 && !(await focused()).includes("mul"); step++) await page.keyboard.press("ArrowDown");
  assert.match(await lit(page, "source"), /^[^\n]*x = inlinedMix\(x\); \/\/ inlines$/);
  assert.match(await lit(page, "bytecode"), /^[^\n]*invokestatic HotLoops.inlinedMix[^\n]*$/);
});

it("opens from a method's details in any report, and keeps source text as text", async () => {
  jvmprof("convert", "out.jfr", "out.html");
  const page = await show("out.html");
  assert.ok(await page.isVisible("#has-source"));
  await page.click("#methods >> text=HotLoops.inlinedMix");
  await page.click("#show-code");
  const version = await page.locator("#version option:checked").textContent();
  assert.match(version, /inlined into HotLoops.calledCaller \(C2 tier 4/);
  assert.ok((await page.textContent("#source-pane")).includes(MARKUP));
  await page.click("#code-back");
  assert.ok((await page.isVisible("#flame")) && !(await page.isVisible("#panes")));
});

it("has no source text under --no-source", async () => {
  jvmprof("annotate", "--no-source", "-m", "calledCaller", "-f", "bare.html", "out.jfr");
  const page = await show("bare.html");
  assert.equal(await page.locator("#has-source").count(), 0);
  assert.match(await page.textContent("#source-pane"), /^The report has no source for HotLoops.java/);
  assert.match(await page.textContent("#machine-pane"), /HotLoops.calledLeaf is not inlined/);
});
