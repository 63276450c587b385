// Building, inspecting and travelling.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

import type { App } from "../src/app";
import { expect, test } from "./lab";
import { paths } from "./user";

declare const dive: App;

test.use({ paints: false });

test("a user adds a shape, edits it in the inspector, and deletes it", async ({ lab }) => {
  const shell = await lab.shell();
  const page = await lab.open(await lab.view());
  const enter = async (label: string, text: string) => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };
  await page.getByLabel("Add a box").click();
  await enter("Name", "crate");
  await enter("position y", "2.5");
  await enter("colour", "#00ff00");
  await page.getByLabel("New key").fill("load");
  await enter("New value", '{"__proto__": [1, 2.5, "7"]}');
  await expect.poll(() => shell.try("get /crate load")).toEqual(JSON.parse('{"__proto__": [1, 2.5, "7"]}'));
  expect(await shell.run("get /crate colour")).toBe("#00ff00");
  expect((await shell.run<number[]>("get /crate position"))[1]).toBe(2.5);

  await shell.run(
    'set /crate colour "7"',
    'set /crate blob {"$bytes": "AAEC"}',
    "set /crate big 9007199254740993",
  );
  await expect(page.getByLabel("colour", { exact: true })).toHaveValue('"7"');
  await expect(page.getByLabel("blob", { exact: true })).toHaveValue("3 B");
  await expect(page.getByLabel("big", { exact: true })).not.toBeEditable();
  await enter("Name", "a/b");
  await expect(page.getByRole("alert")).toContainText("cannot hold '/'");
  await expect(page.getByLabel("Name", { exact: true })).toHaveValue("crate");
  await page.getByLabel("Remove blob").click();
  await expect.poll(() => shell.try("get /crate blob")).toContain("blob");

  await enter("Your name", "Ada L.");
  await expect.poll(() => shell.try("get /Ada-L- nickname")).toBe("Ada L.");
  await page.keyboard.press("Delete");
  await expect.poll(() => shell.run("ls /")).toEqual(["Ada-L-"]);
  await expect(page.locator("#inspector")).toBeHidden();
});

test("the tree of a large world has few elements, and the aura chooses groups", async ({ lab }) => {
  const shell = await lab.shell();
  const file = join(lab.folder, "many.jsonl");
  const lines = Array.from({ length: 5000 }, (_, number) => JSON.stringify({ path: `/many/item-${number}` }));
  writeFileSync(file, [JSON.stringify({ path: "/many", types: ["a3dl:assets"] }), ...lines].join("\n"));
  await shell.run(`load ${file} /`, "mk /far", "group /far far 500 0 0 510 5 10", "mk /far/statue");
  const page = await lab.open(await lab.view());

  await page.getByRole("button", { name: "Entities" }).click();
  const rows = page.getByRole("treeitem");
  await rows.filter({ hasText: "many" }).locator(".twisty").click();
  await page.getByRole("tree").evaluate((tree) => (tree.scrollTop = tree.scrollHeight));
  await expect(rows.filter({ hasText: "item-4999" })).toBeVisible();
  expect(await rows.count()).toBeLessThan(30);
  await page.getByLabel("Find an entity").fill("ITEM-1234");
  await rows.filter({ hasText: "item-1234" }).click();
  await expect(page.locator("#inspector .path")).toHaveText("/many/item-1234");
  await page.getByLabel("Deselect").click();

  const seesStatue = () => page.evaluate(() => dive.peer.findPath("/far/statue") !== undefined);
  const standAt = (x: number) => page.evaluate((x) => void dive.stage.camera.position.set(x, 2, 5), x);
  await page.getByRole("status").click();
  await page.getByLabel("Walk").click();
  await standAt(505);
  await expect.poll(seesStatue).toBe(true);
  await expect(page.getByText("Groups: 1 of 1 joined")).toBeVisible();
  await standAt(0);
  await expect.poll(seesStatue).toBe(false);
  await expect(page.getByText("Groups: 0 of 1 joined")).toBeVisible();
  await page.locator("#network").getByRole("button", { name: "far" }).click();
  await expect.poll(seesStatue).toBe(true);
  await expect(page.locator("#network dd").first()).toHaveText("2");
  await expect(page.locator("#network dd").nth(1)).toHaveText(/^[\d.]+ ms$/);
});

test("a user walks through a gateway, and is asked before an open or empty world", async ({ lab }) => {
  const [lobby, attic] = await Promise.all([lab.shell("lobby"), lab.shell("attic")]);
  await lobby.run("mk /door a3dl:gateway", "set /door world attic", "set /door at /trunk");
  await attic.run(
    "mk /trunk a3dl:object3D.box",
    "mk /hatch a3dl:gateway",
    "set /hatch world yard",
    "set /hatch open true",
  );
  const page = await lab.open(await lab.view());
  await page.getByLabel("Walk").click();
  await page.keyboard.down("w");
  await expect(page.getByRole("dialog")).toContainText("Go to attic?");
  await page.keyboard.up("w");
  expect(await attic.run("who")).toEqual([]);
  await page.getByRole("button", { name: "Go", exact: true }).click();
  await expect.poll(() => paths(page)).toEqual(["/Ada", "/hatch", "/trunk"]);
  await expect.poll(() => attic.run("who")).toEqual(["/Ada"]);
  await expect.poll(() => lobby.run("who")).toEqual([]);

  await page.getByRole("button", { name: "Entities" }).click();
  await page.getByRole("treeitem").filter({ hasText: "hatch" }).click();
  for (const name of ["Go through", "Go", "Go anyway", "Enter it anyway"]) {
    await expect(page).toHaveTitle(/^attic/);
    await page.getByRole("button", { name, exact: true }).click();
  }
  await expect(page.locator("#title")).toHaveText("yardopenLive");
});
