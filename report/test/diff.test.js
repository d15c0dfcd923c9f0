// Tests the report of two runs, and compares it with the text of `jvmprof diff`.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { it } from "node:test";
import { cells, diffOf, jvmprof, path, record, show, write } from "./support.js";

/** Asserts that the page's headline and table have the figures of the text, and no others. */
async function assertAgreement(page, text) {
  const amount = String.raw`\d[\d.]*(?: [a-zA-Zµ]+)?`;
  const pattern = new RegExp(String.raw`^ *([+-]?${amount}) ± (${amount}) +\S+% +(${amount}) +(${amount})  (.*)$`);
  const tables = text
    .split("\n\n")
    .map((table) => table.split("\n").flatMap((line) => (pattern.test(line) ? [pattern.exec(line).slice(1)] : [])));
  const [[[change, margin, base, now]], ...rankings] = tables.filter((rows) => rows.length > 0);
  assert.ok((await page.textContent("#totals")).startsWith(`Total ${base} → ${now} (${change} ± ${margin}`));
  if (rankings.length === 3) {
    await page.click("#rank-application");
    const rows = await cells(page, "#methods");
    assert.deepEqual(
      rows
        .filter((row) => !row[2].startsWith("(no application"))
        .map(([change, margin, name]) => [change, margin, name.split(",")[0]]),
      rankings.shift().map(([change, margin, , , name]) => [change, `±${margin}`, name]),
    );
    await page.click("#rank-all");
  }
  assert.equal(rankings.length, 2, text);
  const rows = await cells(page, "#methods");
  const names = await page.locator("#methods tbody button").evaluateAll((all) => all.map((link) => link.title));
  rankings.forEach((ranking, index) => {
    const shown = rows
      .map((row, rank) => `${row[2 * index]} ${row[2 * index + 1]} ${names[rank]}`)
      .filter((row) => !row.startsWith(" "));
    const printed = ranking.map(
      ([change, margin, , , name]) => `${change} ±${margin} ${name.replace(/ \((new|gone)\)$/, "")}`,
    );
    assert.deepEqual(
      printed.filter((row) => !shown.includes(row)),
      [],
    );
    assert.ok(shown.length === printed.length || / more; /.test(text));
  });
}

it("has the figures of the text, and leaves a hidden frame out of the table", async () => {
  const { page, text } = await diffOf(
    "main;a;hash 10000\nmain;b 10000\nmain;c 9001\nmain 1\n",
    "main;a;hash 30000\nmain;b 10000\nmain 1\n",
  );
  await assertAgreement(page, text);
  await page.click("#methods >> text=hash");
  await page.click("#hide");
  const rows = await cells(page, "#methods");
  assert.deepEqual([rows[0][0], rows[0][4], rows.some((row) => row[4] === "hash")], ["+20000", "a", false]);
});

it("has the figures of the text for recordings, and leaves hidden idle waits out of the table", async () => {
  record("event=wall,interval=2ms,file=base.jfr", "Release", "100", "100", "0");
  record("event=wall,interval=2ms,file=new.jfr", "Release", "100", "1500", "0");
  const text = jvmprof("diff", "--top", "100", "-f", "wall.html", "base.jfr", "new.jfr");
  const page = await show("wall.html");
  assert.match(text, /^Application methods/m);
  await assertAgreement(page, text);
  const names = async () => (await cells(page, "#methods")).map((row) => row[4]).join();
  assert.match(await names(), /Monitor::wait_without_safepoint_check/);
  await page.click("#switch-hideIdle");
  assert.doesNotMatch(await names(), /Monitor::wait_without_safepoint_check/);
  assert.match(await names(), /Release.render/);
});

it("gives totals in the billions the room that they need", async () => {
  const stacks = (count) => Array.from({ length: 50 }, (_, index) => `main;work;f${index} ${count + index}\n`).join("");
  const { page } = await diffOf(`${stacks(4e11)}main;rare 1\n`, `${stacks(9e11)}main;rare 1\n`);
  await page.click("#methods >> text=work");
  await page.click("#switch-tree");
  const amounts = page.locator("aside td:not(:last-child), #tree .amount");
  assert.match((await amounts.allTextContents()).join(), /\+25000000000000/);
  assert.deepEqual(
    await amounts.evaluateAll((all) => all.filter((cell) => cell.scrollWidth > cell.clientWidth).length),
    0,
  );
});

it("puts only the new run's amounts beside the source, because the code has moved", async () => {
  mkdirSync(path("src/p"), { recursive: true });
  write("src/p/Job.java", "class Job {\nadded();\nalsoAdded();\nhot();\n}\n");
  const { page } = await diffOf("p/Job.main:2 10000\nrare 1\n", "p/Job.main:4 30000\nrare 1\n", "--source", "src");
  await page.click("#methods >> text=Job.main");
  assert.deepEqual(
    (await cells(page, "#lines")).filter(([amount]) => amount),
    [["30000", "4", "hot();"]],
  );
  assert.deepEqual(await cells(page, "#base-lines"), [["10000", "line 2"]]);
});
