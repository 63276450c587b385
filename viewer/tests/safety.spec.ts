// What a world, or another site, must not be able to do.

import { expect, test } from "./lab";
import { otherSite } from "./site";

test.use({ paints: false });

const MARKUP = "<img src=x onerror=window.broken=1>";

test("markup in a name, a type, a property or chat is only text", async ({ lab }) => {
  const [shell, site] = [await lab.shell(), await otherSite()];
  const path = `'/${MARKUP}'`;
  await shell.run(
    `mk ${path} misc:avatar '${MARKUP}'`,
    `set ${path} '${MARKUP}' ${MARKUP}`,
    `ln ${path} '${MARKUP}' /`,
  );
  await shell.run(`set ${path} colour url(${site.url})`);
  const page = await lab.open(await lab.view());
  await shell.run(`say ${path} say 'text=${MARKUP}'`);

  await expect(page.getByRole("log")).toHaveText(`${MARKUP} ${MARKUP}`);
  await expect(page.locator("#people").getByRole("button")).toHaveAccessibleName(MARKUP);
  await page.getByRole("button", { name: "Entities" }).click();
  await page.getByRole("treeitem").filter({ hasText: MARKUP }).click();
  await expect(page.locator("#inspector .path")).toHaveText(`/${MARKUP}`);
  await expect(page.locator("#inspector").getByText(MARKUP, { exact: true })).toHaveCount(3);
  await expect(page.locator("#inspector").getByLabel(MARKUP, { exact: true })).toHaveValue(MARKUP);
  await expect(page.locator("img:not([src='icon.svg'])")).toHaveCount(0);
  expect(await page.evaluate(() => "broken" in window)).toBe(false);

  await test.step("and the page can fetch from nowhere else", async () => {
    const loads = await page.evaluate((url) => {
      const image = Object.assign(new Image(), { src: url });
      return Promise.all(
        [fetch(url), image.decode()].map((load) =>
          load.then(
            () => true,
            () => false,
          ),
        ),
      );
    }, site.url);
    expect(loads).toEqual([false, false]);
    expect(site.asked).toEqual([]);
  });
});

test("another site is refused even with the secret, and so is the page without it", async ({ lab }) => {
  const [url, site, page] = [await lab.view(), await otherSite(), await lab.page()];
  const firstMessage = (url: string) =>
    page.evaluate((url) => {
      const socket = new WebSocket(`${url.replace("http", "ws")}worlds/0`);
      return new Promise((resolve) => {
        socket.onmessage = ({ data }) => resolve(data);
        socket.onclose = () => resolve("refused");
      });
    }, url);

  await page.goto(site.url);
  expect(await firstMessage(url)).toBe("refused");
  const { origin } = new URL(url);
  expect((await page.goto(origin))?.status()).toBe(403);
  expect(await firstMessage(`${origin}/${"0".repeat(32)}/`)).toBe("refused");
  expect(await firstMessage(url)).toMatch(/^dive:.*lobby/);
});
