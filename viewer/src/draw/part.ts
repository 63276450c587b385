// The unit of drawing: a geometry with a material.

import * as three from "three";

import type { Scope } from "./memo";
import type { Skin } from "./skin";
import type { Surface } from "./surface";

export type Topology = "triangles" | "points" | "lines" | "line_strip" | "line_loop";

export interface Piece {
  /** Its bounding box has been computed. */
  readonly geometry: three.BufferGeometry;
  /** Serves in its place where there are very many. */
  readonly coarse?: three.BufferGeometry;
  readonly topology: Topology;
  /** From the geometry's frame to the entity's. */
  readonly offset?: three.Matrix4;
  readonly weights?: number[];
  readonly skin?: Skin;
}

export interface Part extends Piece {
  readonly material: three.Material;
  /** Multiplies the material's colour. Exactly the parts that are drawn in batches have one. */
  readonly tint?: three.Color;
}

/** Finishes a geometry, which then lasts as long as the scope. */
export function keep(scope: Scope, geometry: three.BufferGeometry): three.BufferGeometry {
  geometry.computeBoundingBox();
  return scope.own(geometry);
}

export function dress(scope: Scope, piece: Piece, surface: Surface): Part {
  const { geometry, topology } = piece;
  const isBatched = topology === "triangles" && !piece.skin && !piece.weights;
  // Solid things of all colours share a batch. Others need their own, to be drawn back to front.
  const isTinted = isBatched && surface.alpha !== "blend";
  const [red, green, blue, alpha] = surface.colour;
  const maps = Object.entries(topology === "triangles" ? surface.maps : {}).filter(([, { channel }]) =>
    geometry.hasAttribute(channel === 0 ? "uv" : `uv${channel}`),
  );
  const fitted: Fitted = {
    ...surface,
    colour: isTinted ? [1, 1, 1, alpha] : surface.colour,
    maps: Object.fromEntries(maps),
    topology,
    isBatched,
    hasColours: geometry.hasAttribute("color"),
    hasNormals: geometry.hasAttribute("normal"),
    hasTangents: geometry.hasAttribute("tangent"),
  };
  const name = JSON.stringify({ ...fitted, maps: maps.map(([use, { id }]) => use + id) });
  const material = scope.shared(`material ${name}`, (memo) => memo.own(makeMaterial(fitted)))!;
  const tint = isTinted ? new three.Color(red, green, blue) : new three.Color(1, 1, 1);
  return { ...piece, material, tint: isBatched ? tint : undefined };
}

interface Fitted extends Surface {
  readonly topology: Topology;
  readonly isBatched: boolean;
  readonly hasColours: boolean;
  readonly hasNormals: boolean;
  readonly hasTangents: boolean;
}

function makeMaterial(fitted: Fitted): three.Material {
  const material = blankMaterial(fitted);
  const [red, green, blue, alpha] = fitted.colour;
  material.color.setRGB(red, green, blue);
  material.vertexColors = fitted.hasColours;
  material.opacity = fitted.alpha === "opaque" ? 1 : alpha;
  material.transparent = fitted.alpha === "blend";
  material.depthWrite = !material.transparent;
  material.alphaTest = fitted.alpha === "mask" ? (fitted.cutoff ?? 0.5) : 0;
  material.side = fitted.isDoubleSided ? three.DoubleSide : three.FrontSide;

  const fields = material as unknown as Record<string, unknown>;
  for (const [name, value] of Object.entries({ ...fitted.factors, ...fitted.maps })) {
    const field = fields[name];
    if (field instanceof three.Color) field.fromArray(value as number[]);
    // Tangents that three.js derives run the other way, for an image whose top left is 0, 0.
    else if (field instanceof three.Vector2)
      field.set(1, fitted.hasTangents ? 1 : -1).multiplyScalar(value as number);
    else if (field !== undefined) fields[name] = value;
  }
  return material;
}

function blankMaterial({ topology, isUnlit, isExtended, hasNormals }: Fitted) {
  if (topology === "points") return new three.PointsMaterial({ size: 3, sizeAttenuation: false });
  if (topology !== "triangles") return new three.LineBasicMaterial();
  if (isUnlit) return new three.MeshBasicMaterial();
  return new (isExtended ? three.MeshPhysicalMaterial : three.MeshStandardMaterial)({
    flatShading: !hasNormals,
  });
}

const ghosts = new WeakMap<three.Material, three.Material>();

/** How a material looks under a stale pose: grey and faint. It is freed with the material. */
export function ghostOf(material: three.Material): three.Material {
  const known = ghosts.get(material);
  if (known) return known;
  const ghost = material.clone() as three.MeshStandardMaterial;
  ghost.color.setScalar(0.2);
  ghost.emissive?.setScalar(0);
  Object.assign(ghost, { vertexColors: false, transparent: true, depthWrite: false });
  ghost.opacity *= 0.45;
  ghost.alphaTest *= 0.45;
  ghosts.set(material, ghost);
  material.addEventListener("dispose", () => ghost.dispose());
  return ghost;
}

const depths = new WeakMap<three.Material, three.Material>();

export function giveShadows(mesh: three.Object3D, material: three.Material): void {
  mesh.castShadow = !material.transparent;
  mesh.receiveShadow = true;
  if (!mesh.castShadow || !(material as three.MeshBasicMaterial).map) return;
  // The depth material that three.js shares would hold on to the texture, and upload it after it is freed.
  if (!depths.has(material)) {
    const depth = new three.MeshDepthMaterial();
    depths.set(material, depth);
    material.addEventListener("dispose", () => depth.dispose());
  }
  mesh.customDepthMaterial = depths.get(material);
}

const CLASSES: Record<
  Topology,
  new (geometry: three.BufferGeometry, material: three.Material) => three.Object3D
> = {
  triangles: three.Mesh,
  points: three.Points,
  lines: three.LineSegments,
  line_strip: three.Line,
  line_loop: three.LineLoop,
};

export function weigh(object: three.Object3D, weights: readonly number[] | undefined): void {
  (object as three.Mesh).morphTargetInfluences?.forEach((_, i, all) => (all[i] = weights?.[i] ?? 0));
}

/** A part as an object of its own, which its user places by setting `matrix`. */
export function objectOf(part: Part, material = part.material): three.Object3D {
  const object =
    part.skin?.bind(part.geometry, material) ?? new CLASSES[part.topology](part.geometry, material);
  object.matrixAutoUpdate = false;
  if (object instanceof three.Mesh) {
    giveShadows(object, material);
    weigh(object, part.weights);
  }
  return object;
}
