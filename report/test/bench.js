// Usage: node bench.js PAGE... Prints, for each page, the milliseconds until it is drawn, and the longest of five zooms.

import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

/** When the next frame has been drawn. */
const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));

const browser = await launch();
for (const file of process.argv.slice(2)) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(pathToFileURL(file).href);
  // jfrconv's page draws itself while it loads.
  const isOurs = (await page.locator("#flame").count()) > 0;
  if (isOurs) await page.waitForFunction(() => "ready" in document.body.dataset);
  const opening = await page.evaluate(drawn);
  let zoom = 0;
  for (let row = 1; isOurs && row <= 5; row++) {
    const start = await page.evaluate(() => performance.now());
    await page.locator("#flame canvas").evaluate((canvas, row) => {
      const { x, y, width } = canvas.getBoundingClientRect();
      canvas.dispatchEvent(new MouseEvent("click", { clientX: x + width * 0.7, clientY: y + row * 36 - 9 }));
    }, row);
    zoom = Math.max(zoom, (await page.evaluate(drawn)) - start);
  }
  console.log(opening, zoom);
  await page.close();
}
await browser.close();
