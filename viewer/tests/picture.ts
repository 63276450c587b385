// What a page draws, and worlds to draw.

import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import type { Lab, Shell } from "./lab";

declare const dive: App;

/** An entity: its `types`, `position`, `rotation` and `scale`, and any other key a property. */
export type Entity = Record<string, unknown>;

const idOf = (path: string) => `${createHash("sha256").update(path).digest("hex").slice(0, 16)}00000001`;
export const ref = (path: string) => ({ ref: idOf(path) });
export const bytes = (content: string | Uint8Array) => ({ $bytes: Buffer.from(content).toString("base64") });
export const shape = (kind: string, rest: Entity = {}): Entity => ({
  types: [`a3dl:object3D.${kind}`],
  ...rest,
});

let files = 0;

/** Loads entities by path, as a dump. */
export async function load(lab: Lab, shell: Shell, entities: Record<string, Entity>): Promise<void> {
  const lines = Object.entries(entities).map(
    ([path, { types, position, rotation, scale, ...props }], order) =>
      JSON.stringify({ path, id: idOf(path), order, types, position, rotation, scale, props }),
  );
  const file = join(lab.folder, `world${files++}.jsonl`);
  writeFileSync(file, lines.join("\n"));
  await shell.run(`load ${file} /`);
}

/** Only a strong colour has a name, so the sky and the ground are "none". */
export type Hue = "red" | "green" | "blue" | "magenta" | "orange" | "none";

export class Picture {
  private constructor(
    readonly png: Buffer,
    private readonly pixels: Buffer,
    /** Where the points that it was taken with are. */
    private readonly spots: number[],
  ) {}

  /** Draws a frame: of the world, or else of the sky and the ground alone. */
  static async take(page: Page, points: number[][] = [], hasWorld = true): Promise<Picture> {
    const { png, data, spots } = await page.evaluate(
      ({ points, hasWorld }) => {
        const { stage, canvas } = dive;
        const groups = stage.scene.children.filter(({ type }) => type === "Group");
        groups.forEach((group) => (group.visible = hasWorld));
        stage.render();
        groups.forEach((group) => (group.visible = true));
        const { width, height } = canvas;
        const copy = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true })!;
        copy.drawImage(canvas, 0, 0);
        const spots = points.map((point) => {
          const { x, y } = stage.camera.position.clone().fromArray(point).project(stage.camera);
          return Math.floor(((1 - y) / 2) * height) * width + Math.floor(((x + 1) / 2) * width);
        });
        const text = Array.from(copy.getImageData(0, 0, width, height).data, (byte) =>
          String.fromCharCode(byte),
        );
        return { png: canvas.toDataURL().split(",")[1], spots, data: btoa(text.join("")) };
      },
      { points, hasWorld },
    );
    return new Picture(Buffer.from(png, "base64"), Buffer.from(data, "base64"), spots);
  }

  /** At each of its points. */
  get hues(): Hue[] {
    return this.spots.map((pixel) => this.hue(pixel));
  }

  /** How many pixels are of that hue. */
  count(hue: Hue): number {
    return this.all.filter((pixel) => this.hue(pixel) === hue).length;
  }

  /** The share of the pixels that differ from another picture's. */
  difference(other: Picture): number {
    const differs = (pixel: number) =>
      this.rgb(pixel).some((part, i) => Math.abs(part - other.rgb(pixel)[i]) > 20);
    return this.all.filter(differs).length / this.all.length;
  }

  private get all(): number[] {
    return Array.from({ length: this.pixels.length / 4 }, (_, pixel) => pixel);
  }

  private rgb(pixel: number): number[] {
    return [...this.pixels.subarray(pixel * 4, pixel * 4 + 3)];
  }

  private hue(pixel: number): Hue {
    const [r, g, b] = this.rgb(pixel);
    const beats = (strong: number, ...weak: number[]) => strong > 1.6 * Math.max(...weak) + 20;
    if (beats(r, g) && beats(b, g)) return "magenta";
    if (beats(r, b) && beats(g, b) && r > 1.15 * g) return "orange";
    return beats(r, g, b) ? "red" : beats(g, r, b) ? "green" : beats(b, r, g) ? "blue" : "none";
  }
}

/** Waits until an entity is in view and all is ready to draw. */
export async function arrival(page: Page, path: string): Promise<void> {
  await page.waitForFunction((path) => {
    const entity = dive.peer.findPath(path);
    return (
      entity !== undefined &&
      dive.stage.worldMatrix(entity) &&
      dive.peer.standing().settled &&
      !dive.stage.isLoading
    );
  }, path);
}

export async function departure(page: Page, path: string): Promise<void> {
  await page.waitForFunction((path) => dive.peer.findPath(path) === undefined, path);
  await frames(page);
}

/** Lets the stage take what has happened, and free what it no longer needs. */
export async function frames(page: Page): Promise<void> {
  await page.evaluate(async () => {
    for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
  });
}

/** Opens a small page that draws only when a picture is taken. It notes each error and warning. */
export async function openGallery(lab: Lab, url: string, page: Page): Promise<string[]> {
  const complaints: string[] = [];
  page.on("console", (message) => {
    // Reading pixels stalls the GPU, and a page that is starved of time loses its line.
    const isComplaint =
      ["error", "warning"].includes(message.type()) &&
      !/GPU stall|worlds\/0/.test(message.text() + message.location().url);
    if (isComplaint) complaints.push(message.text());
  });
  await page.setViewportSize({ width: 480, height: 300 });
  await page.addInitScript(() => {
    let app: App | undefined;
    const set = (started: App) => {
      const { stage } = (app = started);
      const update = stage.update.bind(stage);
      stage.update = (frame) => update(frame) && false;
    };
    Object.defineProperty(globalThis, "dive", { get: () => app, set });
  });
  await lab.open(url, "Ada", page);
  return complaints;
}
