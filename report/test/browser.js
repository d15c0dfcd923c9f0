// Opens reports in a headless browser. REPORT_BROWSER is `chromium`, the default, or `firefox`. Set CHROMIUM or FIREFOX
// to use another program than the `chromium` or `firefox-esr` on PATH.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const VIEWPORT = { width: 1400, height: 900 };
let loads = 0;
const isFirefox = process.env.REPORT_BROWSER === "firefox";
const find = (program) => execFileSync("which", [program], { encoding: "utf8" }).trim();

export function launch() {
  if (isFirefox) {
    // This channel drives a stock Firefox through WebDriver BiDi. package.json pins Playwright, because version 1.65
    // sends `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks. For the same reason a page cannot choose
    // its colour scheme, so the whole browser is dark.
    return firefox.launch({
      channel: "moz-firefox",
      executablePath: find(process.env.FIREFOX ?? "firefox-esr"),
      firefoxUserPrefs: { "layout.css.prefers-color-scheme.content-override": 0 },
    });
  }
  // Chromium's sandbox does not work for root.
  return chromium.launch({
    executablePath: find(process.env.CHROMIUM ?? "chromium"),
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-gpu", "--disable-quic"],
  });
}

export async function doubleClick(page, x, y) {
  if (!isFirefox) return page.mouse.dblclick(x, y);
  // Through WebDriver BiDi, Playwright's double click arrives as two first clicks.
  await page.mouse.click(x, y);
  const second = { clientX: x, clientY: y, detail: 2, bubbles: true };
  await page.evaluate(
    (click) => document.elementFromPoint(click.clientX, click.clientY).dispatchEvent(new MouseEvent("click", click)),
    second,
  );
}

/** Runs in the page, and keeps the pointer's last position and the number of button releases in `window.mouseSeen`. */
function watchMouse() {
  const seen = (window.mouseSeen = { releases: 0 });
  addEventListener("mousemove", ({ clientX: x, clientY: y }) => Object.assign(seen, { x, y }), { capture: true });
  addEventListener("pointerup", () => seen.releases++, { capture: true });
}

/**
 * Makes the mouse's methods return only once the page has handled their events. Chromium can acknowledge an event
 * earlier, and a test would then read the state from before it.
 */
function waitForMouseEvents(page) {
  const { mouse } = page;
  const until = (predicate, argument) => page.waitForFunction(predicate, argument, { polling: 5 });
  for (const [name, releases] of Object.entries({ up: 1, click: 1, dblclick: 2 })) {
    const send = mouse[name].bind(mouse);
    mouse[name] = async (...args) => {
      const before = await page.evaluate(() => window.mouseSeen.releases);
      await send(...args);
      await until((expected) => window.mouseSeen.releases >= expected, before + releases);
    };
  }
  const move = mouse.move.bind(mouse);
  mouse.move = async (x, y, options) => {
    await move(x, y, options);
    // The page gets whole pixels.
    await until(([x, y]) => Math.hypot(window.mouseSeen.x - x, window.mouseSeen.y - y) < 2, [x, y]);
  };
}

/** Opens a tab. `page.problems` collects its errors, its dialogs and its requests for anything but the report. */
export async function newPage(context) {
  const page = await context.newPage();
  const isOwn = (url) => [page.reportUrl, "about:", "blob:", "data:"].some((start) => url.startsWith(start));
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && page.problems.push(message.text()));
  page.on("dialog", (dialog) => page.problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => isOwn(request.url()) || page.problems.push(request.url()));
  if (!isFirefox) {
    await page.addInitScript(watchMouse);
    waitForMouseEvents(page);
  }
  return page;
}

/** Loads a report in a tab that may have shown another, and unless `isBroken` waits until it is drawn. */
export async function open(page, file, fragment = "", { isBroken, viewport = VIEWPORT, colorScheme = "light" } = {}) {
  if (JSON.stringify(page.viewportSize()) !== JSON.stringify(viewport)) await page.setViewportSize(viewport);
  if (!isFirefox) await page.emulateMedia({ colorScheme });
  // The query makes the browser load the file anew, though the tab may show it with another fragment.
  page.reportUrl = `${pathToFileURL(file).href}?${++loads}`;
  await page.goto(page.reportUrl + fragment);
  if (!isBroken) await page.waitForFunction(() => "ready" in document.body.dataset);
  return page;
}
