// The types that extend `a3dl:object3D`, as parts.

import * as three from "three";

import { lettering } from "./lettering";
import type { Scope, Source } from "./memo";
import { meshPieces } from "./mesh";
import { modelPieces } from "./model/pieces";
import { dress, keep, type Part, type Piece } from "./part";
import { liveSurface, ownSurface, referredSurface, type Surface } from "./surface";
import { asLength, asNumbers, asText } from "./values";

/** Each fits a cube of one metre, with this many sides where it is round. */
const SOLIDS = {
  sphere: (sides: number) => new three.SphereGeometry(0.5, sides, sides / 2),
  box: () => new three.BoxGeometry(),
  cone: (sides: number) => new three.ConeGeometry(0.5, 1, sides),
  cylinder: (sides: number) => new three.CylinderGeometry(0.5, 0.5, 1, sides),
  plane: () => new three.PlaneGeometry(),
};

export function solid(user: Scope, kind: keyof typeof SOLIDS, size: number[], centre = [0, 0, 0]): Piece {
  const [geometry, coarse] = user.shared(`solid ${kind}`, (scope) =>
    [40, 10].map((sides) => keep(scope, topLeftFirst(SOLIDS[kind](sides), kind))),
  )!;
  // With no thickness at all, a shape would have no normals.
  const [x, y, z] = size.map((length) => Math.max(length, 1e-6));
  const offset = new three.Matrix4().makeScale(x, y, z).setPosition(centre[0], centre[1], centre[2]);
  return { geometry, coarse, topology: "triangles", offset };
}

/** In the vocabulary an image's top left is 0, 0. The plane is for canvases, which three.js turns over. */
function topLeftFirst(geometry: three.BufferGeometry, kind: string): three.BufferGeometry {
  const { uv } = geometry.attributes;
  for (let i = 0; kind !== "plane" && i < uv.count; i++) uv.setY(i, 1 - uv.getY(i));
  return geometry;
}

/** Everything that an entity's shape types draw. */
export function shapeParts(source: Source): Part[] {
  if (!source.isA("a3dl:object3D")) return screenParts(source);
  const { scope } = source;
  const is = (kind: string) => source.isA(`a3dl:object3D.${kind}`);
  const across = () => 2 * (asLength(source.get("radius")) ?? 0.5);
  const pieces: [Piece, Surface?][] = [];
  if (is("sphere")) pieces.push([solid(scope, "sphere", Array(3).fill(across()))]);
  if (is("box")) pieces.push([solid(scope, "box", boxSize(source))]);
  for (const kind of ["cone", "cylinder"] as const) {
    if (is(kind))
      pieces.push([solid(scope, kind, [across(), asLength(source.get("height")) ?? 1, across()])]);
  }
  const all = pieces.concat(
    is("polygonmesh") ? meshPieces(source) : [],
    is("model") ? modelPieces(source) : [],
  );

  const covering = liveSurface(source) ?? referredSurface(source);
  let own: Surface | undefined;
  const surface = (inner?: Surface) => covering ?? inner ?? (own ??= ownSurface(source));
  const parts = all.map(([piece, inner]) => dress(scope, piece, surface(inner)));
  return is("text") ? parts.concat(textParts(source, surface())) : parts;
}

/** Video from an entity with no shape shows on a board, one metre high. */
function screenParts(source: Source): Part[] {
  const [{ scope, picture }, surface] = [source, liveSurface(source)];
  return picture && surface ? [dress(scope, solid(scope, "box", [picture.aspect, 1, 0.01]), surface)] : [];
}

function boxSize(source: Source): number[] {
  const size = source.get("size");
  const sides = asNumbers(size, 3);
  return sides?.every((side) => side >= 0) ? sides : Array(3).fill(asLength(size) ?? 1);
}

/** Text takes only its material's colour, so that it can be read in any light. */
function textParts(source: Source, { colour }: Surface): Part[] {
  const text = asText(source.get("text"));
  const letters = text ? lettering(source.scope, text, "edged") : undefined;
  if (letters === undefined) return [];
  const line = asLength(source.get("size")) ?? 0.1;
  const piece = solid(source.scope, "plane", [letters.width * line, letters.height * line, 1]);
  const maps = { map: letters.texture };
  return [
    dress(source.scope, piece, {
      colour,
      alpha: "blend",
      isUnlit: true,
      isDoubleSided: true,
      factors: {},
      maps,
    }),
  ];
}
