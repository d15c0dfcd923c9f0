// Usage: node bench.js PAGE... Prints, for each page, the milliseconds until it is drawn, and the longest of five zooms.

import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

/** Resolves to the time at which the browser has painted its next frame. */
const nextPaint = () =>
  new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));

/** Times one zoom inside the page, so that Playwright's round trips are left out. */
async function zoomTime(row) {
  const canvas = document.querySelector("#flame canvas");
  const [{ x, y, width }, start] = [canvas.getBoundingClientRect(), performance.now()];
  canvas.dispatchEvent(new MouseEvent("click", { clientX: x + width * 0.7, clientY: y + row * 36 - 9 }));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}

const browser = await launch();
// The browser keeps starting up for a moment, which must not count towards the page's load time.
await browser.newPage();
await sleep(1000);
for (const file of process.argv.slice(2)) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(pathToFileURL(file).href);
  // jfrconv's page draws itself while it loads.
  const isOurs = (await page.locator("#flame").count()) > 0;
  if (isOurs) await page.waitForFunction(() => "ready" in document.body.dataset);
  const loadTime = await page.evaluate(nextPaint);
  let zoom = 0;
  for (let row = 1; isOurs && row <= 5; row++) zoom = Math.max(zoom, await page.evaluate(zoomTime, row));
  console.log(loadTime, zoom);
  await page.close();
}
await browser.close();
