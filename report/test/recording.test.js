// Compares reports of real JVMs with the collapsed stacks of the same recordings.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import {
  back,
  cells,
  click,
  collapsed,
  colourAt,
  fragmentOf,
  has,
  hover,
  java,
  jvmprof,
  legendColour,
  path,
  record,
  run,
  samplesIn,
  show,
} from "./support.js";

const workloads = fileURLToPath(new URL("../../jvm-tests/workloads", import.meta.url));
const totalOf = async (page) => samplesIn((await hover(page, 0.5, 0))[1]);

describe("a CPU profile", () => {
  record("interval=1ms,file=split.jfr,file=agent.html", "-XX:CompileCommand=dontinline,Cpu::spin", "Split", "1500");
  jvmprof("convert", "split.jfr", "split.html");
  const count = collapsed("split.jfr");
  const [{ samples, dropped }] = JSON.parse(jvmprof("summary", "--json", "split.jfr")).events;

  for (const file of ["split.html", "agent.html"]) {
    it(`has the findings and the numbers of the collapsed stacks in ${file}`, async () => {
      const page = await show(file);
      assert.match(await page.textContent("header"), /Events: cpu \(1.00 ms\). Source: jvmprof/);
      assert.match(
        await page.textContent("#findings"),
        new RegExp(`application method: Cpu.spin.*Hottest method: Cpu.spin.*${samples} samples, ${dropped} dropped`),
      );
      assert.ok(await page.isVisible("#timeline canvas"));
      assert.equal(await totalOf(page), count());
      const [name, total, self, modes] = await hover(page, 0.1, 2);
      assert.deepEqual([name, samplesIn(total)], ["Split.large", count(has("Split.large"))]);
      assert.match(total, /^total \d+ ms \(\d+\.\d%\)/);
      assert.equal(
        samplesIn(self),
        count((frames) => frames.at(-1) === "Split.large"),
      );
      assert.equal(modes, "interpreted 100.0%");
    });
  }

  it("colours frames by how they ran, and tells the tiers apart", async () => {
    record(
      "interval=1ms,file=tier2.jfr",
      "-XX:TieredStopAtLevel=2",
      "-XX:CompileCommand=dontinline,Cpu::spin",
      "Split",
      "500",
    );
    jvmprof("convert", "-I", "Split.large", "tier2.jfr", "tier2.html");
    const page = await show("tier2.html");
    assert.match((await hover(page, 0.3, 4)).join(), /^Cpu.spin,.*,C1, tier 2 \d+/);
    assert.deepEqual(await colourAt(page, 0.3, 4), await legendColour(page, "c1"));
    assert.deepEqual(await colourAt(page, 0.3, 2), await legendColour(page, "interpreted"));
  });

  it("zooms, and keeps the view in the URL so that it can be shared and Back works", async () => {
    const page = await show("split.html");
    await click(page, 0.1, 2);
    assert.equal((await hover(page, 0.99, 2))[0], "Split.large");
    const hash = await fragmentOf(page);
    await back(page);
    assert.ok(await page.isHidden("#details"));
    assert.notEqual((await hover(page, 0.7, 2))[0], "Split.large");
    assert.equal((await hover(await show("split.html", hash), 0.99, 2))[0], "Split.large");
  });

  it("searches, with the matched share", async () => {
    const page = await show("split.html", "#regex=1&allMethods=1");
    await page.keyboard.type("/split.(SMALL|medium)");
    const matched = count(has("Split.small")) + count(has("Split.medium"));
    assert.equal(samplesIn(await page.textContent("#matched")), matched);
    assert.deepEqual((await cells(page, "#methods")).map((row) => row[4]).sort(), ["Split.medium", "Split.small"]);
    assert.ok((await colourAt(page, 0.1, 2))[3] < 100, "what does not match is faint");
    await page.click("#switch-regex");
    assert.equal(samplesIn(await page.textContent("#matched")), 0);
  });

  for (const file of ["split.html", "agent.html"]) {
    it(`filters everything by a dragged range in ${file}`, async () => {
      const page = await show(file);
      const { x, y, width } = await page.locator("#timeline canvas").boundingBox();
      await page.mouse.move(x + 0.5 * width, y + 30);
      await page.mouse.down();
      await page.mouse.move(x + 0.3 * width, y + 30, { steps: 3 });
      await page.mouse.up();
      const [from, to] = await Promise.all(["#from", "#to"].map((input) => page.inputValue(input)));
      const inRange = collapsed("split.jfr", "--from", `${from}s`, "--to", `${to}s`);
      assert.ok(inRange() > 0 && inRange() < count() / 2);
      assert.equal(await totalOf(page), inRange());
      await page.click("#methods >> text=Cpu.spin");
      assert.equal(samplesIn(await page.textContent("#details")), inRange(has("Cpu.spin")));
      await page.click("#timeline canvas");
      assert.equal(await totalOf(page), count());
    });
  }

  it("filters by picked threads", async () => {
    record("interval=1ms,file=kinds.jfr,file=kinds.html", "Kinds", "100", "math", "zip");
    const page = await show("kinds.html");
    await page.click("#threads");
    await page.fill("details input[type=search]", "ZIP");
    await page.click("text=Select these");
    await page.keyboard.press("Escape");
    const ofThread = collapsed("kinds.jfr", "--threads")((frames) => frames[0].startsWith("[zip "));
    assert.equal(await totalOf(page), ofThread);
  });

  it("shows hot lines beside their source, from a folder or a ZIP file", async () => {
    run(java[0].replace(/java$/, "jar"), "cfM", "sources.zip", "-C", `${workloads}/..`, "workloads/Split.java");
    const number =
      readFileSync(`${workloads}/Split.java`, "utf8")
        .split("\n")
        .findIndex((line) => line.includes("+= large(")) + 1;
    for (const source of [workloads, "sources.zip"]) {
      jvmprof("convert", "--source", source, "split.jfr", "sources.html");
      const page = await show("sources.html");
      await click(page, 0.1, 1);
      const line = (await cells(page, "#lines")).find((row) => row[2] === String(number));
      assert.equal(line[3].trim(), "large += large(tenth);");
      assert.ok(Math.abs(parseFloat(line[1]) - (100 * count(has("Split.large"))) / count()) < 5, line);
    }
    assert.throws(
      () => jvmprof("convert", "--source", "missing", "split.jfr", "none.html"),
      /cannot read sources from missing/,
    );
  });

  it("is written by the launcher too, with a title and as a tree", async () => {
    jvmprof(
      "run",
      "-i",
      "1ms",
      "-o",
      "tree",
      "-I",
      "Split.main",
      "--title",
      "A <b>tree</b>, really",
      "-f",
      "tree.html",
      "--",
      ...java,
      "Split",
      "500",
    );
    const page = await show("tree.html");
    assert.deepEqual(
      [await page.title(), await page.textContent("h1")],
      ["A <b>tree</b>, really", "A <b>tree</b>, really"],
    );
    assert.ok((await page.isVisible("#tree >> text=Split.large")) && (await page.isHidden("#flame")));
    await page.click("#tree [aria-label='Split.main']");
    assert.ok(await page.isHidden("#tree >> text=Split.large"));
  });
});

it("has a tab for each event, and hides idle waits", async () => {
  record("all,wall=5ms,alloc=1k,trace=Contention.pool,file=all.jfr,file=all.html", "Contention", "3", "20000");
  const page = await show("all.html");
  const tabs = {
    cpu: "CPU",
    alloc: "Allocation",
    live: "Live objects",
    lock: "Locks",
    trace: "Traced calls",
    wall: "Wall clock",
  };
  const titles = await page.locator("header nav button").allTextContents();
  assert.deepEqual(titles.slice(9), ["Lock holders", "Latency"]);
  for (const [event, title] of Object.entries({ nativemem: "Native memory", leak: "Native leaks" })) {
    await page.click(`nav >> text=${title}`);
    assert.equal(await totalOf(page), collapsed("all.jfr", `--${event}`)(), event);
  }
  for (const [event, title] of Object.entries(tabs)) {
    await page.click(`nav >> text=${title}`);
    assert.equal(await totalOf(page), collapsed("all.jfr", `--${event}`)(), event);
    assert.match((await hover(page, 0.5, 0))[1], ["alloc", "live"].includes(event) ? /iB / : /s /);
  }
  const wall = JSON.parse(jvmprof("summary", "--json", "--wall", "all.jfr")).events[0];
  await page.click("text=Hide idle waits");
  assert.ok(wall.split.idle > 0);
  assert.equal(await totalOf(page), (wall.total - wall.split.idle) / wall.interval);
});

it("marks GC pauses on the timeline", async () => {
  record("file=gc.html,file=gc.jfr", "-XX:+UseSerialGC", "Garbage");
  const page = await show("gc.html");
  assert.match(await page.textContent("#findings"), /GC pauses: \d\d/);
  assert.equal(
    /^GC pauses: \d+, total \S+/m.exec(jvmprof("summary", "gc.jfr"))[0],
    /^.*total \S+/.exec(await page.textContent("#pauses"))[0],
  );
  const marked = (canvas) =>
    canvas
      .getContext("2d")
      .getImageData(0, 2, canvas.width, 1)
      .data.filter((value, at) => at % 4 === 3 && value > 0).length;
  const { x, y, width } = await page.locator("#timeline canvas").boundingBox();
  const columns = await page.locator("#timeline canvas").evaluate(marked);
  assert.ok(columns >= 10 && columns < width, columns);
  await page.mouse.move(x + width / 2, y + 30);
  assert.match(await page.textContent("#tooltip"), /s to .*CPU/);
});

it("shows names as they were typed", async () => {
  const name = "</script><img src=x onerror=alert(1)><!--";
  record("interval=1ms,threads,file=named.jfr,file=named.html", "Named", name);
  const page = await show("named.html");
  assert.ok((await hover(page, 0.1, 1))[0].startsWith(`[${name} tid=`));
  await page.click("#threads");
  assert.ok((await page.textContent("details label")).startsWith(name));
  assert.equal(await page.locator("img").count(), 0);
  assert.ok(!readFileSync(path("named.html"), "utf8").includes("<img"));
});

it("colours only the changes beyond noise in a diff, and shows what has disappeared", async () => {
  record("interval=1ms,alluser,file=base.jfr", "Release", "300", "200", "300");
  record("interval=1ms,alluser,file=new.jfr", "Release", "300", "700", "0");
  const steps = ["-I", "Release.(render|parse|legacy)"];
  jvmprof("diff", ...steps, "-f", "diff.html", "base.jfr", "new.jfr");
  jvmprof("convert", "--diff", ...steps, "base.jfr", "new.jfr", "converted.html");
  for (const file of ["diff.html", "converted.html"]) {
    const page = await show(file, "#unfold=1&sort=total");
    let row = 1;
    while ((await hover(page, 0.3, row))[0] !== "Release.render") assert.ok(row++ < 10);
    for (const [share, name, kind] of [
      [0.25, "Release.render", "more"],
      [0.67, "Release.parse", "same"],
      [0.92, "Release.legacy", "gone"],
    ]) {
      assert.equal((await hover(page, share, row))[0], name);
      assert.deepEqual(await colourAt(page, share, row), await legendColour(page, kind));
    }
    const ranked = (await cells(page, "#methods"))
      .map((cells) => cells[4])
      .filter((name) => name.startsWith("Release."));
    assert.deepEqual(ranked, ["Release.render", "Release.legacy (gone)"]);
  }
});

it("says so when there are no samples", async () => {
  record("event=itimer,interval=3600s,file=empty.jfr,file=empty.html", "Hello");
  jvmprof("convert", "empty.jfr", "converted.html");
  for (const file of ["empty.html", "converted.html"])
    assert.match(await (await show(file)).innerText("body"), /There are no samples. Record/);
});
