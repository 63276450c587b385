// Images from the world's bytes. No address is ever made for one, so nothing can be fetched.

import { Texture } from "three";

import type { Scope } from "./memo";

/** A larger image is refused unread, and one with a longer side is scaled down. */
const MAX_PIXELS = 8192 * 8192;
const MAX_SIDE = 4096;

/** A texture to be cloned for each use. Clones that sample alike share their memory on the GPU. */
export async function decodeImage(scope: Scope, bytes: Uint8Array<ArrayBuffer>): Promise<Texture> {
  const [width, height] = imageSize(bytes);
  if (width * height > MAX_PIXELS) throw new Error(`an image of ${width} × ${height} pixels is too large`);
  const [resizeWidth, resizeHeight] = [Math.min(width, MAX_SIDE), Math.min(height, MAX_SIDE)];
  scope.spend(resizeWidth * resizeHeight * 4);
  const bitmap = await inTurn(() =>
    createImageBitmap(new Blob([bytes]), {
      premultiplyAlpha: "none",
      colorSpaceConversion: "none",
      resizeWidth,
      resizeHeight,
    }),
  );
  scope.defer(() => bitmap.close());
  const texture = new Texture(bitmap);
  texture.flipY = false;
  texture.anisotropy = 8;
  return texture;
}

let decoding: Promise<unknown> = Promise.resolve();

/** One at a time, since an image takes its full size until it has been scaled. */
function inTurn<T>(decode: () => Promise<T>): Promise<T> {
  const result = decoding.then(decode);
  decoding = result.catch(() => undefined);
  return result;
}

/** From the header: a small file can unpack to gigabytes. */
function imageSize(bytes: Uint8Array): [number, number] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const has = (at: number, text: string) => [...text].every((c, i) => bytes[at + i] === c.charCodeAt(0));
  const little = (at: number) => view.getUint32(at, true);
  if (bytes.length >= 30) {
    if (has(0, "\x89PNG")) return [view.getUint32(16), view.getUint32(20)];
    if (has(0, "GIF8")) return [little(6) & 0xffff, little(8) & 0xffff];
    if (has(0, "BM")) return [little(18), Math.abs(view.getInt32(22, true))];
    if (has(8, "WEBPVP8 ")) return [little(26) & 0x3fff, (little(26) >> 16) & 0x3fff];
    if (has(8, "WEBPVP8L")) return [(little(21) & 0x3fff) + 1, ((little(21) >> 14) & 0x3fff) + 1];
    if (has(8, "WEBPVP8X")) return [(little(23) >>> 8) + 1, (little(26) >>> 8) + 1];
  }
  for (let at = has(0, "\xff\xd8") ? 2 : bytes.length; at + 9 <= bytes.length && bytes[at] === 0xff;) {
    const marker = bytes[at + 1];
    const startsFrame = marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (startsFrame) return [view.getUint16(at + 7), view.getUint16(at + 5)];
    at += marker === 0xff ? 1 : 2 + view.getUint16(at + 2);
  }
  throw new Error("an image is not a PNG, JPEG, WebP, GIF or BMP file");
}
