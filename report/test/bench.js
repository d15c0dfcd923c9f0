// Usage: node bench.js PAGE... Prints, for each page, the milliseconds until it is drawn, and the longest of five zooms.

import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

/** When the next frame has been drawn. */
const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));

/** Timed within the page, so that Playwright's messages are left out. */
async function zoomTime(row) {
  const canvas = document.querySelector("#flame canvas");
  const [{ x, y, width }, start] = [canvas.getBoundingClientRect(), performance.now()];
  canvas.dispatchEvent(new MouseEvent("click", { clientX: x + width * 0.7, clientY: y + row * 36 - 9 }));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}

const browser = await launch();
// The browser goes on starting for a moment, and that is not the page's time.
await browser.newPage();
await sleep(1000);
for (const file of process.argv.slice(2)) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(pathToFileURL(file).href);
  // jfrconv's page draws itself while it loads.
  const isOurs = (await page.locator("#flame").count()) > 0;
  if (isOurs) await page.waitForFunction(() => "ready" in document.body.dataset);
  const opening = await page.evaluate(drawn);
  let zoom = 0;
  for (let row = 1; isOurs && row <= 5; row++) zoom = Math.max(zoom, await page.evaluate(zoomTime, row));
  console.log(opening, zoom);
  await page.close();
}
await browser.close();
