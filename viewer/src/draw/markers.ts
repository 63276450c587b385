// Axes and bones, for entities with no geometry.

import * as three from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";

import type { Handle } from "../replica";
import type { Batches, Instance } from "./batches";
import type { Scope } from "./memo";
import { dress, type Part } from "./part";
import { custom } from "./signs";
import { plainSurface } from "./surface";
import type { Trails } from "./trails";
import { AFFINE, MIRRORED, NONE, SHOWN, type Tree } from "./tree";

/** A marker is picked from this far off, in radians, however small it looks. */
const PICKING_ANGLE = 0.012;

const scratch = new Float64Array(AFFINE);
const point = new three.Vector3();
const sphere = new three.Sphere();
const box = new three.Box3();

class Marker {
  state = 0;
  size = 0;
  hasBone = false;
  axes: Instance | undefined;
  bone: Instance | undefined;

  clear(): void {
    this.axes?.remove();
    this.bone?.remove();
    this.axes = this.bone = undefined;
    this.state = 0;
  }
}

export class Markers {
  private readonly markers: (Marker | undefined)[] = [];
  private readonly axes: Part;
  private readonly bone: Part;

  constructor(
    scope: Scope,
    private readonly tree: Tree,
    private readonly batches: Batches,
    private readonly trails: Trails,
  ) {
    this.axes = dress(
      scope,
      custom(scope, "axes", axesGeometry),
      plainSurface([1, 1, 1, 1], { isUnlit: true }),
    );
    this.bone = dress(scope, custom(scope, "bone", boneGeometry), plainSurface([1, 0.42, 0.08, 1]));
  }

  /** Gives a marker to exactly the entities that have a size. */
  assign(sizes: Float32Array): void {
    const { markers, tree } = this;
    while (markers.length < sizes.length) markers.push(undefined);
    for (let entity = 0; entity < sizes.length; entity++) {
      if (sizes[entity] === 0) {
        if (markers[entity]) this.remove(entity);
        continue;
      }
      const marker = (markers[entity] ??= new Marker());
      const hasBone = sizes[tree.parent[entity]] > 0;
      if (marker.size === sizes[entity] && marker.hasBone === hasBone) continue;
      if (marker.hasBone !== hasBone) marker.clear();
      [marker.size, marker.hasBone] = [sizes[entity], hasBone];
      this.place(entity);
    }
  }

  remove(entity: Handle): void {
    if (entity >= this.markers.length) return;
    this.markers[entity]?.clear();
    this.markers[entity] = undefined;
    this.trails.lift(entity);
  }

  /** Follows an entity's matrix and state, if it has a marker. */
  place(entity: Handle): void {
    const marker = this.markers[entity];
    if (marker === undefined) return;
    const { world, state, parent, firstChild } = this.tree;
    if (marker.state !== state[entity]) this.stage(entity, marker);
    if (marker.axes === undefined) return;
    const at = entity * AFFINE;
    for (let k = 0; k < AFFINE; k++) scratch[k] = world[at + k] * (k < 9 ? marker.size : 1);
    marker.axes.place(scratch, 0);
    if (marker.bone) {
      span(world, parent[entity] * AFFINE + 9, at + 9);
      marker.bone.place(scratch, 0);
    }
    if (firstChild[entity] === NONE || !marker.hasBone) this.trails.extend(entity, world, at + 9);
  }

  expand(entity: Handle, bounds: three.Box3): void {
    if (this.markers[entity]?.axes) bounds.union(this.reach(entity).getBoundingBox(box));
  }

  /** How far along a ray an entity's marker is met, or infinity. */
  meet(entity: Handle, ray: three.Ray): number {
    if (!this.markers[entity]?.axes) return Infinity;
    const { center, radius } = this.reach(entity);
    const distance = center.distanceTo(ray.origin);
    // From within, it would be met in every direction.
    if (distance < radius) return Infinity;
    sphere.radius = Math.max(radius * 0.7, distance * PICKING_ANGLE);
    return ray.intersectSphere(sphere, point)?.distanceTo(ray.origin) ?? Infinity;
  }

  private reach(entity: Handle): three.Sphere {
    const scale = point.fromArray(this.tree.world, entity * AFFINE).length();
    return sphere.set(this.tree.position(entity, point), this.markers[entity]!.size * scale);
  }

  private stage(entity: Handle, marker: Marker): void {
    marker.clear();
    this.trails.lift(entity);
    marker.state = this.tree.state[entity];
    if ((marker.state & SHOWN) === 0) return;
    marker.axes = this.batches.add(this.axes, marker.state);
    if (marker.hasBone) marker.bone = this.batches.add(this.bone, marker.state & ~MIRRORED);
  }
}

/** Puts in `scratch` a matrix that takes the unit of Y from one point to another, and scales evenly. */
function span(world: Float64Array, from: number, to: number): void {
  const x = world[to] - world[from],
    y = world[to + 1] - world[from + 1],
    z = world[to + 2] - world[from + 2];
  const length = Math.sqrt(x * x + y * y + z * z);
  const level = Math.sqrt(x * x + z * z);
  const sideX = level > 0 ? z / level : 1,
    sideZ = level > 0 ? -x / level : 0;
  scratch[0] = sideX * length;
  scratch[1] = 0;
  scratch[2] = sideZ * length;
  scratch[3] = x;
  scratch[4] = y;
  scratch[5] = z;
  scratch[6] = -sideZ * y;
  scratch[7] = sideZ * x - sideX * z;
  scratch[8] = sideX * y;
  for (let k = 0; k < 3; k++) scratch[9 + k] = world[from + k];
}

/** X is red, Y green and Z blue. */
function axesGeometry(): three.BufferGeometry {
  const colours = [
    [0.9, 0.03, 0.03],
    [0.03, 0.6, 0.03],
    [0.03, 0.12, 1],
  ];
  const rods = colours.map((colour, axis) => {
    const size = new three.Vector3().setScalar(0.07).setComponent(axis, 1);
    const middle = new three.Vector3().setComponent(axis, 0.5);
    const rod = new three.BoxGeometry(...size.toArray()).translate(...middle.toArray());
    const painted = Array.from({ length: rod.attributes.position.count }, () => colour);
    return rod.setAttribute("color", new three.Float32BufferAttribute(painted.flat(), 3));
  });
  return mergeGeometries(rods);
}

/** An octahedron, thickest near the parent. */
function boneGeometry(): three.BufferGeometry {
  const profile = [new three.Vector2(0, 0), new three.Vector2(0.09, 0.18), new three.Vector2(0, 1)];
  const geometry = new three.LatheGeometry(profile, 4).toNonIndexed();
  geometry.computeVertexNormals();
  return geometry;
}
