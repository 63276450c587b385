// WebXR, in Meta's emulator of a headset.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import type { XRDevice } from "iwer";

import type { App } from "../src/app";
import { expect, test } from "./lab";

declare const dive: App;
declare const headset: XRDevice;

const EMULATOR = join(import.meta.dirname, "..", "node_modules", "iwer", "build", "iwer.min.js");

test.use({ paints: false });

test("in a headset the trigger selects and carries, and the thumbstick walks", async ({ lab }) => {
  const shell = await lab.shell();
  await shell.run("mk /ball a3dl:object3D.sphere", "set /ball position [0, 1.5, 0]");
  const page = await lab.page();
  await page.addInitScript(`${readFileSync(EMULATOR, "utf8")};
    globalThis.headset = new IWER.XRDevice(IWER.metaQuest3);
    headset.installRuntime({ forceInstall: true });`);
  await lab.open(await lab.view(), "Ada", page);
  await page.evaluate(() => {
    dive.stage.camera.position.set(0, 2, 4);
    dive.stage.camera.lookAt(0, 2, 0);
    headset.controllers.right!.position.set(0, 1.5, 0);
    headset.controllers.right!.quaternion.set(0, 0, 0, 1);
  });
  const position = (path: string, axis: number) => async () =>
    (await shell.run<number[]>(`get ${path} position`))[axis];
  const trigger = (value: number) =>
    page.evaluate(async (value) => {
      headset.controllers.right!.updateButtonValue("trigger", value);
      const session = dive.stage.renderer.xr.getSession()!;
      for (let frame = 0; frame < 3; frame++)
        await new Promise((resolve) => session.requestAnimationFrame(resolve));
    }, value);

  await page.getByLabel("Enter VR").click();
  await page.waitForFunction(() => dive.stage.camera.parent !== null);
  for (const value of [0, 1, 0, 1]) await trigger(value);
  await expect(page.locator("#inspector .path")).toHaveText("/ball");
  await page.evaluate(() => void headset.controllers.right!.position.set(1, 1.5, 0));
  await expect.poll(position("/ball", 0)).toBeCloseTo(1);
  await trigger(0);

  await page.evaluate(() => headset.controllers.left!.updateAxes("thumbstick", 0, -1));
  await expect.poll(position("/Ada", 2), { intervals: [50] }).toBeLessThan(3.5);
  await page.evaluate(() => dive.stage.renderer.xr.getSession()!.end());
  await expect.poll(position("/Ada", 2)).toBeCloseTo(4);
});
