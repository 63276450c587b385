// All that the vocabulary says of how one entity looks.

import * as three from "three";

import type { Handle } from "../replica";
import type { Source } from "./memo";
import type { Part } from "./part";
import { shapeParts } from "./shapes";
import { bulb, type Sign, signOf } from "./signs";
import { EVERY_CHILD, NONE } from "./tree";
import { asColour, asLength, asNumber, asNumbers } from "./values";

export interface Look extends Partial<Sign> {
  readonly parts: Part[];
  readonly light?: three.Light;
  readonly isAsset?: boolean;
  /** Whether it stands for a glTF file, whose nodes are no trackers. */
  readonly isFile?: boolean;
  /** A viewpoint's vertical field of view, in radians. */
  readonly fov?: number;
  /** The only child that is shown, or `NONE`, or `EVERY_CHILD`. */
  readonly choice: Handle;
  readonly detail?: { readonly ranges: number[]; readonly levels: Handle[] };
  /** A billboard's axis, of unit length, or zero if it turns freely. */
  readonly axis?: three.Vector3;
}

export const BLANK: Look = { parts: [], choice: EVERY_CHILD };

const ASSETS = [
  "assets",
  "mesh",
  "primitive",
  "material",
  "texture",
  "image",
  "array",
  "skin",
  "animation",
].map((name) => `a3dl:${name}`);

/** The picture is exposed for a sun of 3 lux, so daylight in its true units would leave all white. */
const MAX_LUX = 6;

export function readLook(source: Source): Look {
  if (ASSETS.some((type) => source.isA(type))) return { ...BLANK, isAsset: true };
  const parts = shapeParts(source);
  const light = source.isA("a3dl:light") ? readLight(source) : undefined;
  const isLamp = light !== undefined && !(light instanceof three.DirectionalLight);
  return {
    parts,
    light,
    ...(signOf(source) ?? (isLamp && { standIn: bulb(source.scope, light.color) })),
    isFile: source.keys("source_hash").length > 0,
    fov: source.isA("a3dl:viewpoint") ? (asNumber(source.get("fov"), 0.01, 3) ?? Math.PI / 4) : undefined,
    choice: source.isA("a3dl:switch") ? readChoice(source) : EVERY_CHILD,
    detail: source.isA("a3dl:lod")
      ? { ranges: asNumbers(source.get("ranges")) ?? [], levels: source.children() }
      : undefined,
    axis: source.isA("a3dl:billboard")
      ? new three.Vector3().fromArray(asNumbers(source.get("axis"), 3) ?? [0, 0, 0]).normalize()
      : undefined,
  };
}

function readChoice(source: Source): Handle {
  const index = asNumber(source.get("choice"), -1);
  return source.children()[Number.isInteger(index) ? index! : 0] ?? NONE;
}

function readLight(source: Source): three.Light {
  const colour = new three.Color().fromArray(asColour(source.get("colour")) ?? [1, 1, 1]);
  const intensity = asLength(source.get("intensity")) ?? 1;
  const range = asLength(source.get("range")) ?? 0;
  const kind = source.get("kind");
  if (kind !== "spot" && kind !== "directional") return new three.PointLight(colour, intensity, range);
  const outer = asNumber(source.get("outer_angle"), 1e-3, Math.PI / 2) ?? Math.PI / 4;
  const inner = asNumber(source.get("inner_angle"), 0, outer) ?? 0;
  const light =
    kind === "spot"
      ? new three.SpotLight(colour, intensity, range, outer, 1 - inner / outer)
      : new three.DirectionalLight(colour, Math.min(intensity, MAX_LUX));
  light.target.position.set(0, 0, -1);
  return light.add(light.target);
}
