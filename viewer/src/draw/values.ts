// Properties as the vocabulary means them. One that makes no sense is `undefined`, as if absent.

import { Color, SRGBColorSpace } from "three";

import type { Value } from "../replica";
import type { Scope } from "./memo";

type Maybe = Value | undefined;

/** No length, angle or factor is larger, so that products of them stay finite on a GPU. */
const LARGEST = 1e9;

export function asNumber(value: Maybe, least = -LARGEST, most = LARGEST): number | undefined {
  return typeof value === "number" && value >= least && value <= most ? value : undefined;
}

export function asLength(value: Maybe): number | undefined {
  return asNumber(value, 0);
}

export function asNumbers(value: Maybe, length?: number): number[] | undefined {
  if (!Array.isArray(value) || value.length !== (length ?? value.length)) return undefined;
  return value.every((item) => asNumber(item) !== undefined) ? (value as number[]) : undefined;
}

export function asText(value: Maybe): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function asBytes(value: Maybe): Uint8Array<ArrayBuffer> | undefined {
  return value instanceof Uint8Array ? (value as Uint8Array<ArrayBuffer>) : undefined;
}

export function asMap(value: Maybe): Record<string, Maybe> | undefined {
  return typeof value === "object" && !Array.isArray(value) && !(value instanceof Uint8Array)
    ? value
    : undefined;
}

/** What a table has under a word. */
export function asChoice<T>(value: Maybe, table: Record<string, T>): T | undefined {
  return typeof value === "string" && Object.hasOwn(table, value) ? table[value] : undefined;
}

/** Linear red, green and blue, and alpha. */
export type Rgba = [number, number, number, number];

export function asColour(value: Maybe): Rgba | undefined {
  if (typeof value === "string") return cssColour(value);
  const parts = asNumbers(value, 3) ?? asNumbers(value, 4);
  if (!parts?.every((part) => part >= 0 && part <= 1)) return undefined;
  return [parts[0], parts[1], parts[2], parts[3] ?? 1];
}

let palette: OffscreenCanvasRenderingContext2D | undefined;

function cssColour(text: string): Rgba | undefined {
  if (text.length > 100) return undefined;
  palette ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
  // A canvas ignores what is no colour, and gives the common ones back in one of two forms.
  palette.fillStyle = palette.createLinearGradient(0, 0, 0, 0);
  palette.fillStyle = text;
  const style: unknown = palette.fillStyle;
  if (typeof style !== "string") return undefined;
  if (style.startsWith("#")) return [...new Color(style).toArray(), 1] as Rgba;
  let [red, green, blue, alpha] = style.match(/[\d.]+/g)?.map(Number) ?? [];
  if (!style.startsWith("rgba(")) {
    palette.clearRect(0, 0, 1, 1);
    palette.fillRect(0, 0, 1, 1);
    [red, green, blue, alpha] = palette.getImageData(0, 0, 1, 1).data;
    alpha /= 255;
  }
  const { r, g, b } = new Color().setRGB(red / 255, green / 255, blue / 255, SRGBColorSpace);
  return [r, g, b, alpha];
}

const ARRAY_TYPES = {
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  u32: Uint32Array,
  f32: Float32Array,
};

export interface Numbers {
  readonly array: Int8Array | Uint8Array | Int16Array | Uint16Array | Uint32Array | Float32Array;
  readonly width: number;
  readonly count: number;
  readonly normalised: boolean;
}

/** An array in any of its forms: packed, a plain list, or a reference to either. */
export function asArray(scope: Scope, value: Maybe): Numbers | undefined {
  const entity = scope.follow(value);
  if (entity === undefined) return inlineArray(value);
  return scope.shared(`array ${entity}`, (memo) => inlineArray(memo.read(entity).get("array")));
}

function inlineArray(value: Maybe): Numbers | undefined {
  const numbers = Array.isArray(value) ? listed(value) : packed(asMap(value) ?? {});
  if (numbers === undefined || !Number.isInteger(numbers.count)) return undefined;
  const { array } = numbers;
  if (array instanceof Float32Array) {
    for (let i = 0; i < array.length; i++) if (!(Math.abs(array[i]) <= LARGEST)) return undefined;
  }
  return numbers;
}

function listed(list: Value[]): Numbers | undefined {
  const width = Array.isArray(list[0]) ? list[0].length : 1;
  const isEven = list.every((item) => (Array.isArray(item) ? item.length : 1) === width);
  const flat = isEven && width > 0 ? asNumbers(list.flat()) : undefined;
  return flat && { array: Float32Array.from(flat), width, count: list.length, normalised: false };
}

function packed(map: Record<string, Maybe>): Numbers | undefined {
  const [type, width, data] = [asChoice(map.type, ARRAY_TYPES), asNumber(map.width, 1), asBytes(map.data)];
  if (!type || !width || !Number.isInteger(width) || !data) return undefined;
  const size = type.BYTES_PER_ELEMENT;
  if (data.length % size !== 0) return undefined;
  const { buffer, byteOffset } = data.byteOffset % size === 0 ? data : data.slice();
  const array = new type(buffer, byteOffset, data.length / size);
  return {
    array,
    width,
    count: array.length / width,
    normalised: map.normalised === true && type !== Float32Array,
  };
}
