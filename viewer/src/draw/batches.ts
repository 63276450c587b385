// Drawing all the parts that share a geometry and a material in one call.

import {
  Color,
  DynamicDrawUsage,
  type Group,
  InstancedBufferAttribute,
  InstancedMesh,
  type Material,
  Matrix4,
  Sphere,
  type Vector3,
} from "three";

import type { Handle } from "../replica";
import { ghostOf, giveShadows, type Part } from "./part";
import { AFFINE, grown, MIRRORED, NONE, STALE } from "./tree";

/** Up to this many, a batch's bounds are kept, so that it can be sorted, and skipped when out of sight. */
const FEW = 32;
/** From this many, round things get fewer sides. */
const CROWD = 1000;

const IDENTITY = new Matrix4();
const WHITE = new Color(1, 1, 1);

/** An instance is one part of one entity. They are numbers in flat arrays, as objects would be cache misses. */
export class Batches {
  private readonly all = new Map<string, Batch>();
  private readonly changed: Batch[] = [];
  /** For each entity, its first instance. */
  private first = new Int32Array(0);
  /** For each instance: the entity's next, and where it is. */
  private next = new Int32Array(0);
  private slots = new Uint32Array(0);
  private readonly homes: (Batch | undefined)[] = [];
  private readonly spare: number[] = [];

  /** Matrices are kept relative to the group's position, since a GPU has only 32 bits for them. */
  constructor(readonly group: Group) {}

  /** Adds a part for an entity in that state. It must be placed before it is drawn. */
  add(entity: Handle, part: Part, state: number): void {
    const isStale = (state & STALE) !== 0;
    const material = isStale ? ghostOf(part.material) : part.material;
    const offset = part.offset ?? IDENTITY;
    const isMirrored = ((state & MIRRORED) !== 0) !== offset.determinant() < 0;
    const isOffset = offset.elements.some((number, i) => i % 5 !== 0 && number !== 0);
    const name = `${part.geometry.id} ${material.uuid} ${isMirrored} ${isOffset}`;
    let batch = this.all.get(name);
    if (batch === undefined) {
      batch = new Batch(name, part, material, { isMirrored, isOffset }, this.group, this.changed);
      this.all.set(name, batch);
    }
    const instance = this.spare.pop() ?? this.homes.length;
    if (entity >= this.first.length) this.first = grown(this.first, entity * 2 + 1, NONE);
    if (instance >= this.next.length) {
      [this.next, this.slots] = [grown(this.next, instance * 2 + 1), grown(this.slots, instance * 2 + 1)];
    }
    this.homes[instance] = batch;
    this.slots[instance] = batch.add(instance, offset, isStale ? WHITE : (part.tint ?? WHITE));
    this.next[instance] = this.first[entity];
    this.first[entity] = instance;
  }

  /** Gives an entity's parts the matrix at `world[at]`. */
  place(entity: Handle, world: Float64Array, at: number): void {
    if (entity >= this.first.length) return;
    for (let instance = this.first[entity]; instance !== NONE; instance = this.next[instance]) {
      this.homes[instance]!.place(this.slots[instance], world, at);
    }
  }

  remove(entity: Handle): void {
    if (entity >= this.first.length) return;
    for (let instance = this.first[entity]; instance !== NONE; instance = this.next[instance]) {
      const slot = this.slots[instance];
      this.slots[this.homes[instance]!.remove(slot)] = slot;
      this.homes[instance] = undefined;
      this.spare.push(instance);
    }
    this.first[entity] = NONE;
  }

  /** Hands what has changed to the renderer. */
  flush(): void {
    for (let batch; (batch = this.changed.pop());) {
      if (!batch.flush()) this.all.delete(batch.name);
    }
  }
}

class Batch {
  private mesh!: InstancedMesh;
  private matrices = new Float32Array(0);
  private tints = new Float32Array(0);
  /** Most parts are only scaled from their entity's frame. The rest are in batches that have offsets. */
  private scales = new Float32Array(0);
  private offsets: Float32Array | undefined;
  private readonly origin: Vector3;
  private readonly instances: number[] = [];
  /** The slots that have changed, the last excluded. */
  private low = 0;
  private high = 0;
  private readonly sign: number;

  constructor(
    readonly name: string,
    private readonly part: Part,
    private readonly material: Material,
    { isMirrored, isOffset }: { isMirrored: boolean; isOffset: boolean },
    private readonly group: Group,
    private readonly changed: Batch[],
  ) {
    // three.js tells front from back for a whole mesh, so mirror images are mirrored back within one.
    this.sign = isMirrored ? -1 : 1;
    this.origin = group.position;
    this.offsets = isOffset ? new Float32Array(0) : undefined;
    this.resize(1);
  }

  /** Gives the instance's slot. */
  add(instance: number, offset: Matrix4, tint: Color): number {
    const slot = this.instances.length;
    if (slot * 16 === this.matrices.length) this.resize(slot * 4);
    const { elements } = offset;
    this.offsets?.set(
      elements.filter((_, i) => i % 4 !== 3),
      slot * AFFINE,
    );
    this.scales.set(this.offsets ? [1, 1, 1] : [elements[0], elements[5], elements[10]], slot * 3);
    this.matrices[slot * 16 + 15] = 1;
    tint.toArray(this.tints, slot * 3);
    this.mesh.instanceColor!.needsUpdate = true;
    this.touch(slot);
    this.instances.push(instance);
    return slot;
  }

  /** Fills a slot with the last instance, and gives that. */
  remove(slot: number): number {
    const last = this.instances.pop()!;
    const from = this.instances.length;
    this.touch(slot);
    if (from === slot) return last;
    this.matrices.copyWithin(slot * 16, from * 16, (from + 1) * 16);
    this.scales.copyWithin(slot * 3, from * 3, (from + 1) * 3);
    this.offsets?.copyWithin(slot * AFFINE, from * AFFINE, (from + 1) * AFFINE);
    this.tints.copyWithin(slot * 3, from * 3, (from + 1) * 3);
    this.mesh.instanceColor!.needsUpdate = true;
    return (this.instances[slot] = last);
  }

  place(slot: number, world: Float64Array, at: number): void {
    const { matrices, scales, sign, origin } = this;
    if (this.offsets !== undefined) {
      world = multiply(world, at, this.offsets, slot * AFFINE);
      at = 0;
    }
    // Written out, as it runs for every pose.
    const to = slot * 16;
    const x = scales[slot * 3];
    const y = scales[slot * 3 + 1];
    const z = scales[slot * 3 + 2];
    matrices[to] = world[at] * x * sign;
    matrices[to + 1] = world[at + 1] * x;
    matrices[to + 2] = world[at + 2] * x;
    matrices[to + 4] = world[at + 3] * y * sign;
    matrices[to + 5] = world[at + 4] * y;
    matrices[to + 6] = world[at + 5] * y;
    matrices[to + 8] = world[at + 6] * z * sign;
    matrices[to + 9] = world[at + 7] * z;
    matrices[to + 10] = world[at + 8] * z;
    matrices[to + 12] = (world[at + 9] - origin.x) * sign;
    matrices[to + 13] = world[at + 10] - origin.y;
    matrices[to + 14] = world[at + 11] - origin.z;
    this.touch(slot);
  }

  /** Says whether anything is left in it. If not, it has been freed. */
  flush(): boolean {
    const { mesh, part } = this;
    const count = this.instances.length;
    if (count === 0) {
      mesh.removeFromParent().dispose();
      return false;
    }
    mesh.count = count;
    mesh.geometry = (count >= CROWD && part.coarse) || part.geometry;
    mesh.frustumCulled = count <= FEW;
    if (mesh.frustumCulled) mesh.computeBoundingSphere();
    // A range is still there if nothing was drawn since the last flush.
    const { instanceMatrix } = mesh;
    const unsent = instanceMatrix.updateRanges.pop();
    const start = Math.min(this.low * 16, unsent?.start ?? Infinity);
    instanceMatrix.addUpdateRange(
      start,
      Math.max(this.high * 16, unsent ? unsent.start + unsent.count : 0) - start,
    );
    instanceMatrix.needsUpdate = true;
    this.high = 0;
    return true;
  }

  private touch(slot: number): void {
    if (this.high === 0) {
      this.changed.push(this);
      this.low = slot;
    }
    if (slot < this.low) this.low = slot;
    if (slot >= this.high) this.high = slot + 1;
  }

  private resize(capacity: number): void {
    this.mesh?.removeFromParent().dispose();
    this.matrices = grown(this.matrices, capacity * 16);
    this.tints = grown(this.tints, capacity * 3);
    this.scales = grown(this.scales, capacity * 3);
    this.offsets &&= grown(this.offsets, capacity * AFFINE);
    const mesh = (this.mesh = new InstancedMesh(this.part.geometry, this.material, 0));
    mesh.instanceMatrix = new InstancedBufferAttribute(this.matrices, 16).setUsage(DynamicDrawUsage);
    mesh.instanceColor = new InstancedBufferAttribute(this.tints, 3);
    mesh.boundingSphere = new Sphere();
    giveShadows(mesh, this.material);
    mesh.matrixAutoUpdate = false;
    mesh.matrix.makeScale(this.sign, 1, 1);
    this.group.add(mesh);
  }
}

const product = new Float64Array(AFFINE);

/** The result holds until the next call. */
function multiply(left: Float64Array, l: number, right: Float32Array, r: number): Float64Array {
  for (let column = 0; column < AFFINE; column += 3) {
    for (let row = 0; row < 3; row++) {
      product[column + row] =
        left[l + row] * right[r + column] +
        left[l + 3 + row] * right[r + column + 1] +
        left[l + 6 + row] * right[r + column + 2] +
        (column === 9 ? left[l + 9 + row] : 0);
    }
  }
  return product;
}
