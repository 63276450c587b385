// OBJ, 3DS and VRML97 models, as pieces.

import * as three from "three";

import type { Handle } from "../../replica";
import type { Scope, Source } from "../memo";
import { keep, type Piece } from "../part";
import { imageIn, plainSurface, type Surface } from "../surface";
import { asBytes, asChoice } from "../values";
import type { Parsed, ParsedGeometry, ParsedMap, ParsedMaterial } from "./parsed";
import { parseModel } from "./parser";

const FILE = "file:";
/** These formats have an image's bottom left at 0, 0. */
const TURN_OVER = new three.Matrix3(1, 0, 0, 0, -1, 1, 0, 0, 1);

export function modelPieces({ scope: user, entity }: Source): [Piece, Surface | undefined][] {
  const pieces = user.shared(`model ${entity}`, (scope) => {
    const parsed = scope.later(`parsed ${entity}`, (memo) => parse(memo, entity));
    if (parsed === undefined) return [];
    const geometries = parsed.geometries.map((attributes) => toGeometry(scope, attributes));
    const surfaces = parsed.materials.map((material) => toSurface(scope, entity, material));
    return parsed.pieces.map(({ geometry, material, topology, matrix }): [Piece, Surface | undefined] => [
      { geometry: geometries[geometry], topology, offset: new three.Matrix4().fromArray(matrix) },
      material === undefined ? undefined : surfaces[material],
    ]);
  });
  return pieces ?? [];
}

async function parse(scope: Scope, entity: Handle): Promise<Parsed | undefined> {
  const source = scope.read(entity);
  const format = asChoice(source.get("format"), { obj: "obj", "3ds": "3ds", vrml: "vrml" });
  const data = asBytes(source.get("data"));
  if (!format || !data) return undefined;
  const files = new Map<string, Uint8Array>();
  for (const key of source.keys(FILE)) {
    const bytes = asBytes(source.get(key));
    if (bytes) files.set(key.slice(FILE.length), bytes);
  }
  let isWanted = true;
  scope.defer(() => (isWanted = false));
  return parseModel(() => (isWanted ? { format, data, files } : undefined));
}

function toGeometry(scope: Scope, attributes: ParsedGeometry): three.BufferGeometry {
  const geometry = new three.BufferGeometry();
  for (const [name, { array, width }] of Object.entries(attributes)) {
    scope.spend(array.byteLength);
    geometry.setAttribute(name, new three.BufferAttribute(array, width));
  }
  return keep(scope, geometry);
}

function toSurface(scope: Scope, entity: Handle, material: ParsedMaterial): Surface {
  const { colour, emissive, roughness, isDoubleSided } = material;
  const maps: Surface["maps"] = {};
  for (const [name, map] of Object.entries(material.maps)) {
    const texture = toTexture(scope, entity, map);
    if (texture === undefined) continue;
    texture.colorSpace = name === "map" || name === "emissiveMap" ? three.SRGBColorSpace : three.NoColorSpace;
    maps[name] = texture;
  }
  const alpha = colour[3] < 1 || maps.alphaMap ? "blend" : maps.map ? "mask" : "opaque";
  return plainSurface(colour, {
    alpha,
    isDoubleSided,
    factors: { emissive, roughness, normalScale: 1 },
    maps,
  });
}

function toTexture(
  scope: Scope,
  entity: Handle,
  { image, matrix, repeats }: ParsedMap,
): three.Texture | undefined {
  const isFile = typeof image === "string";
  const texture = isFile
    ? imageIn(scope, entity, FILE + image)?.clone()
    : Object.assign(new three.DataTexture(image.data, image.width, image.height), { needsUpdate: true });
  if (texture === undefined) return undefined;
  [texture.wrapS, texture.wrapT] = repeats.map((does) =>
    does ? three.RepeatWrapping : three.ClampToEdgeWrapping,
  );
  texture.matrixAutoUpdate = false;
  texture.matrix.fromArray(matrix);
  if (isFile) texture.matrix.premultiply(TURN_OVER);
  return scope.own(texture);
}
