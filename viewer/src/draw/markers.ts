// Axes and bones, for entities with no geometry.

import * as three from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";

import type { Handle } from "../replica";
import { Batches } from "./batches";
import type { Scope } from "./memo";
import { dress, type Part } from "./part";
import { custom } from "./signs";
import { plainSurface } from "./surface";
import type { Trails } from "./trails";
import { AFFINE, grown, MIRRORED, NONE, SHOWN, type Tree } from "./tree";

/** A marker is picked from this far off, in radians, however small it looks. */
const PICKING_ANGLE = 0.012;

const point = new three.Vector3();
const sphere = new three.Sphere();
const box = new three.Box3();

export class Markers {
  /** For each entity: the length of its axes or 0, whether it has a bone, and the state that is shown. */
  private sizes = new Float32Array(0);
  private hasBone = new Uint8Array(0);
  private states = new Uint8Array(0);
  private readonly axes: Part;
  private readonly bone: Part;
  private readonly boneMatrix = new Float64Array(AFFINE);
  private readonly allAxes: Batches;
  private readonly allBones: Batches;

  constructor(
    scope: Scope,
    private readonly tree: Tree,
    group: three.Group,
    private readonly trails: Trails,
  ) {
    [this.allAxes, this.allBones] = [new Batches(group), new Batches(group)];
    this.axes = dress(
      scope,
      custom(scope, "axes", axesGeometry),
      plainSurface([1, 1, 1, 1], { isUnlit: true }),
    );
    this.bone = dress(scope, custom(scope, "bone", boneGeometry), plainSurface([1, 0.42, 0.08, 1]));
  }

  /** Gives a marker to exactly the entities that have a size. */
  assign(sizes: Float32Array): void {
    this.sizes = grown(this.sizes, sizes.length);
    [this.hasBone, this.states] = [grown(this.hasBone, sizes.length), grown(this.states, sizes.length)];
    for (let entity = 0; entity < sizes.length; entity++) {
      const hasBone = Number(sizes[entity] > 0 && sizes[this.tree.parent[entity]] > 0);
      // A bone's length may change with every pose, and the axes need only be about right.
      const isAboutRight = sizes[entity] <= this.sizes[entity] * 2 && this.sizes[entity] <= sizes[entity] * 2;
      if (isAboutRight && this.hasBone[entity] === hasBone) continue;
      this.remove(entity);
      this.sizes[entity] = sizes[entity];
      this.hasBone[entity] = hasBone;
      this.place(entity);
    }
  }

  remove(entity: Handle): void {
    if (entity >= this.sizes.length) return;
    this.sizes[entity] = 0;
    this.stage(entity, 0);
  }

  /** Follows an entity's matrix and state, if it has a marker. */
  place(entity: Handle): void {
    if (entity >= this.sizes.length || this.sizes[entity] === 0) return;
    const { world, state, parent, firstChild } = this.tree;
    if (this.states[entity] !== state[entity]) this.stage(entity, state[entity]);
    if ((state[entity] & SHOWN) === 0) return;
    const at = entity * AFFINE;
    this.allAxes.place(entity, world, at);
    const hasBone = this.hasBone[entity] !== 0;
    if (hasBone) {
      span(this.boneMatrix, world, parent[entity] * AFFINE + 9, at + 9);
      this.allBones.place(entity, this.boneMatrix, 0);
    }
    if (firstChild[entity] === NONE || !hasBone) this.trails.extend(entity, world, at + 9);
  }

  /** Hands what has changed to the renderer. */
  flush(): void {
    this.allAxes.flush();
    this.allBones.flush();
  }

  expand(entity: Handle, bounds: three.Box3): void {
    if (this.isShown(entity)) bounds.union(this.reach(entity).getBoundingBox(box));
  }

  /** How far along a ray an entity's marker is met, or infinity. */
  meet(entity: Handle, ray: three.Ray): number {
    if (!this.isShown(entity)) return Infinity;
    const { center, radius } = this.reach(entity);
    const distance = center.distanceTo(ray.origin);
    // From within, it would be met in every direction.
    if (distance < radius) return Infinity;
    sphere.radius = Math.max(radius * 0.7, distance * PICKING_ANGLE);
    return ray.intersectSphere(sphere, point)?.distanceTo(ray.origin) ?? Infinity;
  }

  private reach(entity: Handle): three.Sphere {
    const scale = point.fromArray(this.tree.world, entity * AFFINE).length();
    return sphere.set(this.tree.position(entity, point), this.sizes[entity] * scale);
  }

  private isShown(entity: Handle): boolean {
    return entity < this.states.length && (this.states[entity] & SHOWN) !== 0;
  }

  private stage(entity: Handle, state: number): void {
    this.allAxes.remove(entity);
    this.allBones.remove(entity);
    this.trails.lift(entity);
    this.states[entity] = state;
    if ((state & SHOWN) === 0) return;
    const size = this.sizes[entity];
    this.allAxes.add(
      entity,
      { ...this.axes, offset: new three.Matrix4().makeScale(size, size, size) },
      state,
    );
    if (this.hasBone[entity]) this.allBones.add(entity, this.bone, state & ~MIRRORED);
  }
}

/** Writes a matrix that takes the unit of Y from one point to another, and scales evenly. */
function span(out: Float64Array, world: Float64Array, from: number, to: number): void {
  const x = world[to] - world[from],
    y = world[to + 1] - world[from + 1],
    z = world[to + 2] - world[from + 2];
  const length = Math.sqrt(x * x + y * y + z * z);
  const level = Math.sqrt(x * x + z * z);
  const sideX = level > 0 ? z / level : 1,
    sideZ = level > 0 ? -x / level : 0;
  out[0] = sideX * length;
  out[1] = 0;
  out[2] = sideZ * length;
  out[3] = x;
  out[4] = y;
  out[5] = z;
  out[6] = -sideZ * y;
  out[7] = sideZ * x - sideX * z;
  out[8] = sideX * y;
  for (let k = 0; k < 3; k++) out[9 + k] = world[from + k];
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
