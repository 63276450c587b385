// Text, painted on a canvas. It is never anything but text.

import { CanvasTexture, Sprite, SpriteMaterial, SRGBColorSpace } from "three";

import type { Scope } from "./memo";

/** The height of a line in pixels, unless the canvas would then be too large. */
const LINE = 96;
const MAX_SIDE = 2048;
const MAX_CHARACTERS = 4096;
const MAX_TAG_CHARACTERS = 40;
/** The height of a tag's line, as a share of its distance. */
const TAG_HEIGHT = 0.026;

export interface Lettering {
  readonly texture: CanvasTexture<OffscreenCanvas>;
  /** In heights of a line. */
  readonly width: number;
  readonly height: number;
}

/** White letters: with a dark edge, so that they read against anything, or on a dark plate. */
export function lettering(user: Scope, text: string, style: "edged" | "plate"): Lettering | undefined {
  const shown = text.slice(0, MAX_CHARACTERS);
  return user.shared(`lettering ${style} ${shown}`, (scope) => {
    const lines = shown.split(/\r\n?|\n/);
    const canvas = new OffscreenCanvas(1, 1);
    const pen = canvas.getContext("2d", { willReadFrequently: true })!;
    const font = `600 ${LINE * 0.76}px system-ui, sans-serif`;
    pen.font = font;
    const [marginX, marginY] = style === "plate" ? [LINE * 0.4, LINE * 0.08] : [LINE * 0.1, LINE * 0.1];
    const width = Math.max(...lines.map((line) => pen.measureText(line).width)) + 2 * marginX;
    const height = lines.length * LINE + 2 * marginY;
    const zoom = Math.min(style === "plate" ? 0.5 : 1, MAX_SIDE / width, MAX_SIDE / height);
    const [across, down] = [Math.ceil(width * zoom), Math.ceil(height * zoom)];
    scope.spend(across * down * 4);
    Object.assign(canvas, { width: across, height: down });

    pen.scale(across / width, down / height);
    Object.assign(pen, {
      font,
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
      lineWidth: LINE * 0.07,
    });
    pen.fillStyle = pen.strokeStyle = "rgb(16 22 34 / 80%)";
    if (style === "plate") {
      pen.roundRect(0, 0, width, height, LINE * 0.45);
      pen.fill();
    }
    pen.fillStyle = "white";
    lines.forEach((line, i) => {
      const y = marginY + (i + 0.54) * LINE;
      if (style === "edged") pen.strokeText(line, width / 2, y);
      pen.fillText(line, width / 2, y);
    });
    const texture = scope.own(new CanvasTexture(canvas));
    texture.colorSpace = SRGBColorSpace;
    texture.anisotropy = 8;
    return { texture, width: width / LINE, height: height / LINE };
  });
}

/** A label of one line, which has one size on the screen and stands on its position. */
export function tag(scope: Scope, text: string): Sprite | undefined {
  const line = text.slice(0, MAX_TAG_CHARACTERS).replace(/\s+/g, " ");
  const letters = lettering(scope, text.length > MAX_TAG_CHARACTERS ? `${line}…` : line, "plate");
  if (letters === undefined) return undefined;
  const material = new SpriteMaterial({
    map: letters.texture,
    sizeAttenuation: false,
    toneMapped: false,
    depthWrite: false,
  });
  const sprite = new Sprite(scope.own(material));
  sprite.scale.set(letters.width * TAG_HEIGHT, letters.height * TAG_HEIGHT, 1);
  sprite.center.set(0.5, -0.3);
  return sprite;
}
