// Polygon meshes: their primitives, as geometry.

import { BufferAttribute, BufferGeometry } from "three";

import type { Handle, Value } from "../replica";
import type { Scope, Source } from "./memo";
import { keep, type Piece, type Topology } from "./part";
import { readSkin } from "./skin";
import { referredSurface, type Surface } from "./surface";
import { asArray, asChoice, asNumbers, type Numbers } from "./values";

const MAX_MORPH_TARGETS = 256;

/** Each key, its name in three.js, and the widths that it may have. */
const ATTRIBUTES: [string, string, ...number[]][] = [
  ["normals", "normal", 3],
  ["tangents", "tangent", 4],
  ["colours", "color", 3, 4],
  ["uvs", "uv", 2],
  ["uvs1", "uv1", 2],
  ["uvs2", "uv2", 2],
  ["uvs3", "uv3", 2],
  ["joints", "skinIndex", 4],
  ["influences", "skinWeight", 4],
];

const MODES: Record<string, Topology> = {
  points: "points",
  lines: "lines",
  line_loop: "line_loop",
  line_strip: "line_strip",
  triangles: "triangles",
  triangle_strip: "triangles",
  triangle_fan: "triangles",
};

/** The primitives of an `a3dl:object3D.polygonmesh`, each with its own material if it has one. */
export function meshPieces(shape: Source): [Piece, Surface | undefined][] {
  const { scope } = shape;
  const entity = scope.follow(shape.get("mesh"));
  const mesh = entity === undefined ? undefined : scope.read(entity);
  const weights = asNumbers(shape.get("weights")) ?? asNumbers(mesh?.get("weights")) ?? [];
  const skin = readSkin(scope, shape.get("skin"));
  return (mesh?.children() ?? [shape.entity]).flatMap((primitive) => {
    const piece = scope.shared(`primitive ${primitive}`, (memo) => readPrimitive(memo, primitive));
    if (piece === undefined) return [];
    const { geometry } = piece;
    const posed = {
      ...piece,
      weights: geometry.morphAttributes.position && weights,
      skin: piece.topology === "triangles" && skin?.fits(geometry) ? skin : undefined,
    };
    return [[posed, mesh && referredSurface(scope.read(primitive))]];
  });
}

function readPrimitive(scope: Scope, entity: Handle): Piece | undefined {
  const source = scope.read(entity);
  const vertices = asArray(scope, source.get("vertices"));
  if (vertices?.width !== 3 || vertices.count === 0) return undefined;
  const { count } = vertices;
  const attribute = (key: string, widths: number[]) => {
    const numbers = asArray(scope, source.get(key));
    return numbers?.count === count && widths.includes(numbers.width)
      ? toAttribute(scope, numbers)
      : undefined;
  };

  const geometry = new BufferGeometry().setAttribute("position", toAttribute(scope, vertices));
  for (const [key, name, ...widths] of ATTRIBUTES) {
    const values = attribute(key, widths);
    if (values) geometry.setAttribute(name, name === "skinWeight" ? summingToOne(values) : values);
  }
  if (!geometry.hasAttribute("normal")) geometry.deleteAttribute("tangent");

  const numbered = source.keys("target").map((key) => Number(/^target(\d+)\./.exec(key)?.[1] ?? -1));
  const targets = numbered.reduce((most, n) => (n < MAX_MORPH_TARGETS ? Math.max(most, n + 1) : most), 0);
  if (targets > 0) {
    // They go to the GPU as a texture of four floats for each position and each normal.
    scope.spend(targets * count * 32);
    const still = new BufferAttribute(new Float32Array(count * 3), 3);
    const all = (key: string) =>
      Array.from({ length: targets }, (_, i) => attribute(`target${i}.${key}`, [3]) ?? still);
    geometry.morphTargetsRelative = true;
    geometry.morphAttributes.position = all("vertices");
    if (geometry.hasAttribute("normal")) geometry.morphAttributes.normal = all("normals");
  }

  const faces = readFaces(source.get("faces"));
  const mode = faces ? undefined : source.get("mode");
  const given = faces ? undefined : asArray(scope, source.get("indices"));
  const indices = faces ?? triangulate(mode, given?.width === 1 ? given.array : undefined, count);
  if (indices) {
    scope.spend(indices.length * 4);
    for (let i = 0; i < indices.length; i++) {
      if (indices[i] >>> 0 === indices[i] && indices[i] < count) continue;
      throw new Error(`${source.replica.path(entity)} has ${count} vertices, and names vertex ${indices[i]}`);
    }
    geometry.setIndex(new BufferAttribute(Uint32Array.from(indices), 1));
  }
  return { geometry: keep(scope, geometry), topology: asChoice(mode, MODES) ?? "triangles" };
}

function toAttribute(scope: Scope, { array, width, normalised }: Numbers): BufferAttribute {
  scope.spend(array.byteLength);
  if (!(array instanceof Uint32Array)) return new BufferAttribute(array, width, normalised);
  // three.js would hand these to a shader as integers.
  return new BufferAttribute(
    Float32Array.from(array, (n) => (normalised ? n / 0xffffffff : n)),
    width,
  );
}

/** Only four joints move a vertex, so they take up the share of any others. */
function summingToOne(influences: BufferAttribute): BufferAttribute {
  const shares = Float32Array.from(influences.array);
  for (let at = 0; at < shares.length; at += 4) {
    const sum = shares[at] + shares[at + 1] + shares[at + 2] + shares[at + 3];
    for (let k = 0; k < 4; k++) shares[at + k] = sum > 0 ? shares[at + k] / sum : Number(k === 0);
  }
  return new BufferAttribute(shares, 4);
}

function readFaces(value: Value | undefined): number[] | undefined {
  if (!Array.isArray(value)) return undefined;
  const indices: number[] = [];
  for (const face of value) {
    const corners = asNumbers(face);
    if (corners === undefined) return undefined;
    for (let i = 2; i < corners.length; i++) indices.push(corners[0], corners[i - 1], corners[i]);
  }
  return indices;
}

/** Turns a strip or a fan into a list of triangles, and leaves anything else as it is. */
function triangulate(mode: Value | undefined, indices: ArrayLike<number> | undefined, vertices: number) {
  if (mode !== "triangle_strip" && mode !== "triangle_fan") return indices;
  const list = new Float64Array(Math.max(0, (indices?.length ?? vertices) - 2) * 3);
  for (let i = 0; i * 3 < list.length; i++) {
    const corners = mode === "triangle_fan" ? [0, i + 1, i + 2] : [i, i + 1 + (i % 2), i + 2 - (i % 2)];
    corners.forEach((corner, k) => (list[i * 3 + k] = indices?.[corner] ?? corner));
  }
  return list;
}
