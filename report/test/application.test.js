// Tests that the application's own code comes first, on hand-written collapsed stacks.

import assert from "node:assert/strict";
import { it } from "node:test";
import {
  cells,
  colourAt,
  diffOf,
  fragmentOf,
  frameAt,
  hover,
  jvmprof,
  reportOf,
  show,
  summaryRows,
} from "./support.js";

const SERVER = "java/lang/Thread.run;org/apache/catalina/Valve.invoke";
const stacks = (
  matching,
) => `${SERVER};com/shop/OrderService.price:88;java/util/regex/Matcher.matches;java/util/regex/Pattern.match ${matching}
${SERVER};com/shop/OrderService.price:90 600
${SERVER};com/shop/Cart.add:7;java/util/HashMap.compute;com/shop/Cart.merge:20;memcpy 2500
${SERVER};com/shop/Cart.add:7 1225
${SERVER};org/apache/catalina/Parser.parse 1175
start_thread;CompileBroker::compiler_thread_loop 1000
`;
const STACKS = stacks(3500);

it("leads with the costliest application method, and ranks as the summary does", async () => {
  const page = await reportOf(STACKS);
  assert.equal(
    await page.textContent("#costliest"),
    "Costliest application method: OrderService.price:88, 41.0%, mostly in Pattern.match (through Matcher.matches)",
  );
  assert.equal(await page.textContent("#hottest"), "Hottest method: Pattern.match, 35.0%");
  const summary = jvmprof("summary", "in.collapsed");
  assert.match(await page.textContent("#application"), /^Application code: com.shop /);
  for (const part of ["#application", "#totals", "#quality"])
    assert.ok(summary.split("\n").includes(await page.textContent(part)), part);
  const rows = await cells(page, "#methods");
  assert.deepEqual([rows.length, rows], [4, summaryRows(summary)]);
  await page.click("#top");
  assert.equal(await page.textContent("#details h2"), "com.shop.OrderService.price");
  assert.match(await page.textContent("#methods [aria-current=true]"), /OrderService.price:88/);
});

it("takes the packages that --app names", async () => {
  const page = await reportOf(STACKS, "--app", "org.apache");
  assert.match(await page.textContent("#costliest"), /: Valve.invoke, 78.2%/);
  assert.equal(await page.textContent("#application"), "Application code: org.apache (named with --app)");
});

it("marks application frames, and folds the others away without changing a total", async () => {
  const page = await reportOf(STACKS);
  const isMarked = async (row) => String(await colourAt(page, 0.3, row, 15)) !== String(await colourAt(page, 0.3, row));
  assert.deepEqual([await isMarked(2), await isMarked(3), await isMarked(4)], [false, true, false]);
  await page.click("text=Fold library frames");
  const shared = await show("out.html", await fragmentOf(page));
  assert.deepEqual(
    [
      await frameAt(shared, 0.1, 0),
      await frameAt(shared, 0.1, 1),
      await frameAt(shared, 0.5, 1),
      await frameAt(shared, 0.5, 2),
      await frameAt(shared, 0.9, 1),
      await frameAt(shared, 0.1, 2),
    ],
    [
      "all | total 10000 (100.0%) | self 0 (0.0%)",
      "com.shop.OrderService.price | total 4100 (41.0%) | self 4100 (41.0%)",
      "com.shop.Cart.add | total 3725 (37.2%) | self 1225 (12.2%)",
      "com.shop.Cart.merge | total 2500 (25.0%) | self 2500 (25.0%)",
      "(no application frame) | total 2175 (21.8%) | self 2175 (21.8%)",
      "",
    ],
  );
  await shared.click("#switch-tree");
  assert.deepEqual(await shared.locator("#tree .call").allTextContents(), [
    "all",
    "OrderService.price",
    "Cart.add",
    "(no application frame)",
  ]);
  await shared.fill("#search", "Pattern");
  assert.match(await shared.textContent("#legend"), /Matched: 3500.*folded away/);
});

it("leads a diff with the application method that changed most, and folds its graph", async () => {
  const { page } = await diffOf(STACKS, stacks(9500));
  assert.match(
    await page.textContent("#costliest"),
    /application: OrderService.price, \+6000 ± \d+, mostly in Pattern.match/,
  );
  await page.click("#rank-application");
  assert.deepEqual(
    (await cells(page, "#methods")).map(([change]) => change),
    ["+6000"],
  );
  await page.click("#switch-appOnly");
  assert.deepEqual((await hover(page, 0.1, 1)).slice(0, 3), [
    "com.shop.OrderService.price",
    "total 4100 → 10100",
    "self 4100 → 10100",
  ]);
  const named = await diffOf(STACKS, stacks(9500), "--app", "org.apache");
  assert.match(await named.page.textContent("#costliest"), /application: Valve.invoke, \+6000/);
});

it("links the headline when frames have line numbers", async () => {
  const page = await reportOf(`${STACKS}com/shop/Cart.sum:3 2000\ncom/shop/Cart.sum:4 3000\n`, "--lines");
  assert.deepEqual(await cells(page, "#methods"), summaryRows(jvmprof("summary", "in.collapsed")));
  for (const link of ["#top", "#top-self"]) {
    await page.click(link);
    assert.match(await page.textContent("#details"), /^com.shop.Cart.sum:4total 3000/);
    await page.click("#close");
  }
});
