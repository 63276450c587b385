// Animations and stored sounds, which a page plays by itself.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import { expect, test } from "./lab";

declare const dive: App;
declare const levels: () => number[];

const ROOT = join(import.meta.dirname, "..", "..");
const DATA = process.env.DIVE_DATA ?? join(ROOT, "..", "shared", "data");

function drawnAt(page: Page, path: string): Promise<number[]> {
  return page.evaluate((path) => dive.stage.worldMatrix(dive.peer.findPath(path)!)!.elements.slice(12, 15), path);
}

function picture(page: Page): Promise<string> {
  return page.evaluate(() => (dive.stage.render(), dive.canvas.toDataURL()));
}

test("a glTF's animation plays on, and stops where a native peer has it", async ({ lab }) => {
  const shell = await lab.shell();
  await shell.run(`load ${join(DATA, "scenes", "fox", "Fox.gltf")}`, "sync");
  const paw = (await shell.run<{ path: string }[]>("dump")).find(({ path }) => path.includes("RightHand"))!.path;
  const walk = "/Fox/assets/animations/Walk";
  const page = await lab.open(await lab.view());
  const [rest, still] = [await drawnAt(page, paw), await picture(page)];

  await shell.run(`start ${walk} loop=repeat`);
  // A pose that was written as long ago as this would count as abandoned.
  const age = () => page.evaluate((walk) => dive.peer.playhead(dive.peer.findPath(walk)!)?.age ?? 0, walk);
  await expect.poll(age).toBeGreaterThan(3);
  for (let step = 0; step < 3; step++) {
    const last = await drawnAt(page, paw);
    await expect.poll(() => drawnAt(page, paw)).not.toEqual(last);
  }
  expect(await picture(page)).not.toEqual(still);

  await shell.run(`stop ${walk}`);
  const { position } = await shell.run<{ position: number[] }>(`where ${paw}`);
  await expect.poll(() => drawnAt(page, paw)).toEqual(position.map((metres) => expect.closeTo(metres, 2)));
  await shell.run(`rewind ${walk}`);
  await expect.poll(() => drawnAt(page, paw)).toEqual(rest.map((metres) => expect.closeTo(metres, 2)));
});

test("morph weights follow their animation", async ({ lab }) => {
  const shell = await lab.shell();
  await shell.run(
    "mk /sail a3dl:object3D.polygonmesh",
    "set /sail vertices [[0, 0, 0], [1, 0, 0], [0, 1, 0]]",
    "set /sail target0.vertices [[0, 0, 0], [0, 0, 0], [0, 1, 0]]",
    "set /sail weights [0.25]",
    `animate /hoist {"target": "/sail", "key": "weights", "times": [0, 0.5], "values": [0, 1]}`,
  );
  const page = await lab.open(await lab.view());
  const weights = () =>
    page.evaluate(() => {
      const found: number[] = [];
      dive.stage.scene.traverse((object) => found.push(...((object as import("three").Mesh).morphTargetInfluences ?? [])));
      return found;
    });
  for (const [verb, weight] of [["sync", 0.25], ["start /hoist", 1], ["rewind /hoist", 0.25]] as const) {
    await shell.run(verb);
    await expect.poll(weights).toEqual([weight]);
  }
});

/** Half a second of 500 Hz, at half the full scale. */
function tone(): Buffer {
  const samples = Int16Array.from({ length: 8000 }, (_, at) => 16_384 * Math.sin((2 * Math.PI * at) / 32));
  const header = Buffer.from("RIFF____WAVEfmt \x10\0\0\0\x01\0\x01\0________\x02\0\x10\0data____", "latin1");
  for (const [at, value] of [[4, 16_036], [24, 16_000], [28, 32_000], [40, 16_000]]) header.writeUInt32LE(value, at);
  return Buffer.concat([header, Buffer.from(samples.buffer)]);
}

/** Gives the page `levels`: the peak in each ear of all that is placed. */
function tapPanners(): void {
  const connect = AudioNode.prototype.connect as (this: AudioNode, to: AudioNode, output?: number) => AudioNode;
  let tap: AudioNode | undefined;
  let ears: AnalyserNode[] = [];
  PannerNode.prototype.connect = function (this: AudioNode, to: AudioNode) {
    if (tap === undefined) {
      tap = new ChannelSplitterNode(this.context, { numberOfOutputs: 2 });
      ears = [0, 1].map((ear) => connect.call(tap!, new AnalyserNode(this.context), ear) as AnalyserNode);
    }
    connect.call(this, tap);
    return connect.call(this, to);
  } as AudioNode["connect"];
  const peak = (ear: AnalyserNode) => {
    const samples = new Float32Array(ear.fftSize);
    ear.getFloatTimeDomainData(samples);
    return Math.max(...samples);
  };
  Object.assign(globalThis, { levels: () => ears.map(peak) });
}

test("a stored sound is heard from its side, fades with distance, and stops", async ({ lab }) => {
  const shell = await lab.shell();
  writeFileSync(join(lab.folder, "tone.wav"), tone());
  await shell.run(`sound /bell ${join(lab.folder, "tone.wav")}`, "mk /junk", `set /junk sound {"$bytes": "UklGRg=="}`);
  await shell.run("set /junk playback {}", "start /bell loop=repeat");
  const page = await lab.page();
  await page.addInitScript(tapPanners);
  await lab.open(await lab.view(), "Ada", page);
  await page.keyboard.press("Shift");
  const expectLevels = (...expected: number[]) =>
    expect.poll(() => page.evaluate(() => levels())).toEqual(expected.map((level) => expect.closeTo(level, 2)));

  for (const [x, left, right] of [[-1, 0.5, 0], [-4, 0.125, 0], [2, 0, 0.25]]) {
    const place = await page.evaluate((x) => {
      const { camera } = dive.stage;
      return camera.localToWorld(camera.position.clone().set(x, 0, 0)).toArray();
    }, x);
    await shell.run(`set /bell position ${JSON.stringify(place)}`);
    await expectLevels(left, right);
  }
  await shell.run("set /bell reference_distance 2", "set /bell volume 0.8");
  await expectLevels(0, 0.4);
  for (const right of [0, 0.4]) {
    await page.getByRole("button", { name: "Sound", exact: true }).click();
    await expectLevels(0, right);
  }
  await shell.run("stop /bell");
  await expectLevels(0, 0);
  await shell.run("start /bell speed=0.125");
  await expectLevels(0, 0.4);
  await expectLevels(0, 0);
});
