// Pages and a native peer in one world.

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import { Cable } from "./cable";
import { expect, Shell, test } from "./lab";
import { click, dump, type Dumped, paths, pickUp, positionOf, say } from "./user";

declare const dive: App;

test.use({ paints: false });

async function expectAgreement(shell: Shell, pages: Page[]): Promise<void> {
  await expect(async () => {
    const native = await shell.run<Dumped[]>("dump");
    const state = native.map(({ path, id, types, position, props }) => ({
      path,
      id,
      types,
      position,
      props,
    }));
    for (const page of pages) expect(await dump(page)).toEqual(JSON.parse(JSON.stringify(state)));
  }).toPass({ timeout: 60_000 });
}

test("two pages and a native peer share avatars, drags and chat, and agree after a cut", async ({ lab }) => {
  const shell = await lab.shell();
  await shell.run("mk /ball a3dl:object3D.sphere", "set /ball position [0, 1, 0]", "mk /note");
  const url = await lab.view();
  const cables = [await Cable.to(url), await Cable.to(url)];
  const ada = await lab.open(cables[0].url, "Ada");
  const bo = await lab.open(cables[1].url, "Bo");

  await test.step("avatars", async () => {
    await shell.run("avatar /Cy", "mk /Cy misc:avatar misc:talkative", "set /Cy position [0, 0, -30]");
    await expect.poll(async () => (await shell.run<string[]>("who")).sort()).toEqual(["/Ada", "/Bo", "/Cy"]);
    for (const [page, other] of [
      [ada, "Bo"],
      [bo, "Ada"],
    ] as const) {
      await expect(page.getByRole("button", { name: other, exact: true })).toBeVisible();
      await expect(page.getByRole("button", { name: "Cy", exact: true })).toBeVisible();
    }
    await expectAgreement(shell, [ada, bo]);
    // The second to show the whole world stands beside the first, and neither in nor behind them.
    await bo.keyboard.press("Home");
    const apart = async () => {
      const [a, b] = [(await positionOf(bo, "/Ada"))!, (await positionOf(bo, "/Bo"))!];
      return Math.hypot(...a.map((number, axis) => number - b[axis]));
    };
    await expect.poll(apart).toBeCloseTo(1.2, 1);
  });

  await test.step("chat", async () => {
    await say(ada, "hello all");
    await expect(bo.getByRole("log")).toHaveText("Ada hello all");
    expect(await shell.run("recv 30")).toMatchObject({
      method: "say",
      from: "/Ada",
      params: [["text", "hello all"]],
    });
    await shell.run("say /Cy say text=ahoy", "send /Bo say text=psst @from=/Cy");
    await expect(ada.getByRole("log").locator("p")).toHaveText(["Ada hello all", "Cy ahoy"]);
    await expect(bo.getByRole("log").locator("p")).toHaveText(["Ada hello all", "Cy ahoy", "Cy to you psst"]);
  });

  await test.step("a drag holds the entity", async () => {
    await pickUp(ada, "/ball", -30);
    expect(await shell.run("recv 30")).toMatchObject({ method: "select", path: "/ball", from: "/Ada" });
    await expect.poll(() => positionOf(bo, "/ball")).not.toEqual([0, 1, 0]);
    await expect.poll(() => shell.try("set /ball colour red")).toContain("another peer");
    await pickUp(bo, "/ball", 30);
    await expect(bo.getByRole("alert")).toContainText("another peer");
    await expect(bo.locator("#inspector .state")).toHaveText("Somebody is holding it.");
    await bo.mouse.up();
    await ada.mouse.up();
    await expect.poll(() => shell.try("set /ball colour blue")).toBe(null);
    await expectAgreement(shell, [ada, bo]);
    expect(await shell.run("get /ball position")).toEqual(await positionOf(ada, "/ball"));
  });

  await test.step("what is written during a cut arrives after it", async () => {
    cables[0].cut();
    cables[1].cut({ silently: true });
    for (const page of [ada, bo]) await expect(page.getByRole("status")).toHaveText("Reconnecting…");
    await expect.poll(() => shell.run("who")).toEqual(["/Cy"]);
    await pickUp(ada, "/ball", 25);
    await ada.mouse.up();
    const dragged = await positionOf(ada, "/ball");
    await bo.getByLabel("Add a cone").click();
    await shell.run("rm /note", "mk /later");

    for (const cable of cables) cable.restore();
    await expect.poll(() => paths(ada)).toEqual(["/Ada", "/Bo", "/Cy", "/ball", "/cone", "/later"]);
    await expectAgreement(shell, [ada, bo]);
    expect(await shell.run("get /ball position")).toEqual(dragged);
    await say(bo, "back");
    await expect(ada.getByRole("log")).toContainText("Bo back");
  });

  await test.step("an avatar follows its user, and goes with the page", async () => {
    const before = await positionOf(ada, "/Bo");
    await bo.keyboard.press("Escape");
    await bo.keyboard.down("s");
    await expect.poll(() => positionOf(ada, "/Bo"), { intervals: [20] }).not.toEqual(before);
    await bo.keyboard.up("s");
    await bo.goto("about:blank");
    await expect.poll(() => paths(ada)).not.toContain("/Bo");
  });
});

test("pages of two servers meet by multicast, here on the loopback interface", async ({ lab }) => {
  const island = ["--interface", "127.0.0.1"];
  const urls = await Promise.all([0, 1].map(() => lab.dive("view", "lobby", ...island).line()));
  const [ada, bo] = [await lab.open(urls[0], "Ada"), await lab.open(urls[1], "Bo")];
  await ada.getByLabel("Add a sphere").click();
  await expect.poll(() => paths(bo)).toEqual(["/Ada", "/Bo", "/sphere"]);
  await say(bo, "I see it");
  await expect(ada.getByRole("log")).toHaveText("Bo I see it");
  await expectAgreement(new Shell(lab.dive("shell", "lobby", "--json", ...island)), [ada, bo]);
});

test("a page with neither frames nor timers, as in a hidden tab, stays a peer", async ({ lab }) => {
  const shell = await lab.shell();
  await shell.run("mk /ball a3dl:object3D.sphere");
  const page = await lab.open(await lab.view());
  await click(page, "/ball");
  await page.evaluate(() => {
    Object.assign(window, { requestAnimationFrame: () => 0, setTimeout: () => 0 });
  });
  // Longer than a silent peer's avatar lasts.
  for (let second = 0; second < 6; second++) {
    await page.waitForTimeout(1000);
    expect(await shell.run("who")).toEqual(["/Ada"]);
  }
  await shell.run("set /ball colour red", "say /ball say text=still-here");
  await expect(page.getByRole("log")).toHaveText("ball still-here");
  await expect.poll(() => page.evaluate(() => dive.peer.property(dive.selected!, "colour"))).toBe("red");
});
