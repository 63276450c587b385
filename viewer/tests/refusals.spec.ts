// What a page says when it is not let in, or may not go on.

import type { Page } from "@playwright/test";

import { expect, test } from "./lab";
import { paths, say } from "./user";

test.use({ paints: false });

async function select(page: Page, name: string): Promise<void> {
  await page.getByRole("button", { name: "Entities" }).click();
  await page.getByRole("treeitem").filter({ hasText: name }).click();
}

test("a new key cuts off a page that a gateway led there, and going again brings that key", async ({ lab }) => {
  const [lobby, attic] = await Promise.all([lab.shell("lobby"), lab.shell("attic")]);
  await lobby.run("mk /door a3dl:gateway", "set /door world attic");
  await attic.run("mk /trunk");
  const page = await lab.open(await lab.view());
  const goThrough = async () => {
    await select(page, "door");
    for (const name of ["Go through", "Go"]) await page.getByRole("button", { name, exact: true }).click();
    await expect.poll(() => paths(page)).toEqual(["/Ada", "/trunk"]);
  };
  await goThrough();
  lab.dive("rekey", "attic", "--tickets-only", "--force");
  await expect(page.getByRole("status")).toHaveText("The world's key has changed: reload.");
  await page.reload();
  await expect(page.getByRole("status")).toHaveText("Live");
  await goThrough();
});

test("a page says that there is no room, and enters once there is", async ({ lab }) => {
  const [url, crowd, page] = [await lab.view(), await lab.page(), await lab.page()];
  await crowd.goto(`${url}style.css`);
  await crowd.evaluate(async (address) => {
    for (let seat = 0; seat < 64; seat++) {
      const socket = new WebSocket(address);
      await new Promise((resolve) => (socket.onopen = resolve));
      setInterval(() => socket.send(new Uint8Array()), 5000);
    }
  }, `${url.replace("http", "ws")}worlds/0`);
  // The one name that no entity under the root can have.
  await page.goto(`${url}#name=lost%2Bfound`);
  await expect(page.locator("#splash-text")).toHaveText("Too many pages are open.");
  await crowd.goto("about:blank");
  await expect(page.getByRole("status")).toHaveText("Live");
});

test("a page says that dive view has stopped, or that it no longer answers", async ({ lab }) => {
  for (const [signal, text] of [
    ["SIGINT", "dive view has stopped"],
    ["SIGKILL", "dive view does not answer"],
  ] as const) {
    const view = lab.dive("view", "lobby", ...(await lab.via()));
    const page = await lab.open(await view.line());
    await view.stop(signal);
    await page.evaluate(() => {
      const now = performance.now.bind(performance);
      performance.now = () => now() + 20_000;
    });
    await expect(page.getByRole("status")).toContainText(text);
    await page.close();
  }
});

test("a page that cannot read its ticket says so", async ({ lab }) => {
  const page = await lab.page();
  await page.routeWebSocket(/worlds/, (socket) => socket.send("a ticket of another version"));
  await page.goto(await lab.view());
  await expect(page.locator("#splash-text")).toContainText("The viewer cannot start: a ticket");
  await expect.poll(() => lab.errors).toHaveLength(1);
  lab.errors.pop();
});

test("a guarded entity is shown as such, and offers no edit", async ({ lab }) => {
  await (await lab.shell()).run("guard /safe a3dl:object3D.box");
  const page = await lab.open(await lab.view());
  await select(page, "safe");
  await expect(page.locator("#inspector .state")).toContainText("It is guarded");
  await expect(page.getByLabel("position x")).toBeDisabled();
  await expect(page.getByRole("button", { name: "Delete" })).toBeDisabled();
});

test("with its line open and the proxy gone, a page warns of what would be lost", async ({ lab }) => {
  const proxy = lab.dive("proxy", "--listen", "127.0.0.1:0", "--no-multicast");
  const [address] = /127\.0\.0\.1:\d+/.exec(await proxy.ready())!;
  const page = await lab.open(await lab.dive("view", "lobby", "--via", address).line());
  const mayClose = () => page.evaluate(() => dispatchEvent(new Event("beforeunload", { cancelable: true })));
  await proxy.stop("SIGKILL");
  await expect(page.getByRole("status")).toHaveText("Calling the proxy…");
  await say(page, "anybody?");
  await expect(page.getByRole("log")).toContainText("said while offline");
  await page.getByLabel("Add a box").click();
  expect(await mayClose()).toBe(false);

  lab.dive("proxy", "--listen", address, "--no-multicast");
  await expect.poll(mayClose).toBe(true);
});

test("a supplied ticket chooses the way to a world, whatever a gateway chose before", async ({ lab }) => {
  const [url, page] = [await lab.view(), await lab.page()];
  await page.goto(url);
  const follow = (ticket?: string) =>
    page.evaluate(async (ticket) => {
      const gateway = { world: "yard", open: true, via: ["127.0.0.1:1"] };
      const body = JSON.stringify({ ...gateway, ticket, allowOpen: true, allowEmpty: true });
      return (await fetch("worlds/0", { method: "POST", body })).json();
    }, ticket);
  const ticket = `dive:open@yard?via=${(await lab.via())[1]}`;
  const outcomes = [await follow(), await follow(), await follow(ticket), await follow(ticket)];
  expect(outcomes).toEqual([1, 1, 2, 2].map((berth) => ({ berth })));
});
