// What a user does on a page, and what its replica holds.

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import { expect } from "./lab";

declare const dive: App;

/** Where in the window an entity's origin is drawn. */
export async function spotOf(page: Page, path: string): Promise<[number, number]> {
  const spot = await page.waitForFunction((path) => {
    const { peer, stage } = dive;
    const entity = peer.findPath(path);
    const matrix = entity === undefined ? undefined : stage.worldMatrix(entity);
    if (!matrix) return undefined;
    const { x, y } = stage.camera.position.clone().setFromMatrixPosition(matrix).project(stage.camera);
    return [((x + 1) / 2) * innerWidth, ((1 - y) / 2) * innerHeight];
  }, path);
  return (await spot.jsonValue()) as [number, number];
}

export async function click(page: Page, path: string): Promise<void> {
  await page.mouse.click(...(await spotOf(page, path)));
  await expect(page.locator("#inspector .path")).toHaveText(path);
}

/** Selects an entity and drags it some pixels to the right, and keeps hold of it. */
export async function pickUp(page: Page, path: string, pixels: number): Promise<void> {
  await click(page, path);
  const [x, y] = await spotOf(page, path);
  await page.mouse.down();
  await page.mouse.move(x + pixels, y, { steps: 2 });
}

export async function say(page: Page, text: string): Promise<void> {
  await page.getByLabel("Chat").fill(text);
  await page.getByLabel("Chat").press("Enter");
}

/** Every entity of the page's replica, in the form of `dive dump`. */
export function dump(page: Page): Promise<Dumped[]> {
  return page.evaluate(() => {
    const { peer } = dive;
    const under = (entity: number): number[] =>
      [...peer.children(entity)].flatMap((child) => [child, ...under(child)]);
    const all = under(0).map((entity) => ({
      path: peer.path(entity),
      id: peer.id(entity),
      types: peer.types(entity),
      position: peer.transform(entity)!.position,
      props: Object.fromEntries(peer.keys(entity).map((key) => [key, peer.property(entity, key)])),
    }));
    // As JSON has it, with no negative zero.
    return JSON.parse(JSON.stringify(all.sort((a, b) => (a.path < b.path ? -1 : 1))));
  });
}

export interface Dumped {
  path: string;
  id: string;
  types: string[];
  position: number[];
  props: Record<string, unknown>;
}

export async function paths(page: Page): Promise<string[]> {
  return (await dump(page)).map(({ path }) => path);
}

export async function positionOf(page: Page, path: string): Promise<number[] | undefined> {
  return (await dump(page)).find((entity) => entity.path === path)?.position;
}
