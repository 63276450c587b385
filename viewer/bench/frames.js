// Times a page's frames for `bench/run viewer`: node frames.js URL ENTITIES
/* global console, dive, process, setTimeout */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "@playwright/test";

const WARM_UP_MS = 3000;
const TIMED_MS = 8000;

const [url, entities] = [process.argv[2], Number(process.argv[3])];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));

/** Runs in the page. Drawing is left out, since with no GPU it would take the place of all else. */
function countFrames() {
  const { stage } = dive;
  const update = stage.update.bind(stage);
  const counts = (globalThis.counts = { frames: 0, poses: 0 });
  stage.render = () => {};
  stage.update = (frame) => {
    counts.frames++;
    counts.poses += frame.posed;
    return update(frame);
  };
}

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
  args: ["--enable-unsafe-swiftshader"],
});
try {
  const page = await browser.newPage({ viewport: { width: 320, height: 200 } });
  page.on("pageerror", (error) => {
    console.error(error);
    process.exitCode = 1;
  });
  await page.goto(url);
  await page.waitForFunction(() => "dive" in globalThis, undefined, { polling: 5, timeout: 120_000 });
  await page.evaluate(countFrames);
  const hasAll = (count) => dive.peer.standing().entities > count && !dive.stage.isLoading;
  await page.waitForFunction(hasAll, entities, { polling: 100, timeout: 120_000 });
  await pause(WARM_UP_MS);

  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const measure = async () => {
    const counts = await page.evaluate(() => ({
      ...globalThis.counts,
      received: dive.peer.survey().received,
    }));
    const { metrics } = await session.send("Performance.getMetrics");
    return { ...counts, ...Object.fromEntries(metrics.map(({ name, value }) => [name, value])) };
  };
  const before = await measure();
  await pause(TIMED_MS);
  const after = await measure();

  const perFrame = (name) => (after[name] - before[name]) / (after.frames - before.frames);
  if (perFrame("poses") === 0) throw new Error("nothing moved");
  const result = {
    scriptMilliseconds: perFrame("ScriptDuration") * 1000,
    threadMilliseconds: perFrame("TaskDuration") * 1000,
    movedInAFrame: perFrame("poses"),
    framesASecond: 1 / perFrame("Timestamp"),
    receivedBytesASecond: after.received,
  };
  console.log(JSON.stringify(result));
} finally {
  await browser.close();
}
