// Opens reports in headless Chromium. Set CHROMIUM to use another program than the `chromium` on PATH.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  // Chromium's sandbox does not work for root.
  return chromium.launch({
    executablePath,
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** Opens a report. `page.problems` collects its errors, its dialogs and its requests for any other resource. */
export async function open(browser, file, fragment = "", options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, offline: true, ...options });
  const url = pathToFileURL(file).href;
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && page.problems.push(message.text()));
  page.on("dialog", (dialog) => page.problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || page.problems.push(request.url()));
  await page.goto(url + fragment);
  await page.waitForSelector("body[data-ready]");
  return page;
}
