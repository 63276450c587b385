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
} from "three";

import { ghostOf, giveShadows, type Part } from "./part";
import { AFFINE, grown, MIRRORED, STALE } from "./tree";

/** Up to this many, a batch's bounds are kept, so that it can be sorted, and skipped when out of sight. */
const FEW = 32;
/** From this many, round things get fewer sides. */
const CROWD = 1000;

const IDENTITY = new Matrix4();
const WHITE = new Color(1, 1, 1);

/** One part of one entity, in its batch. */
export class Instance {
  constructor(
    readonly batch: Batch,
    public slot: number,
  ) {}

  /** Takes the entity's matrix from `world[at]`. */
  place(world: Float64Array, at: number): void {
    this.batch.place(this.slot, world, at);
  }

  remove(): void {
    this.batch.remove(this);
  }
}

export class Batches {
  private readonly all = new Map<string, Batch>();
  private readonly changed: Batch[] = [];

  /** Matrices are kept relative to the group's position, since a GPU has only 32 bits for them. */
  constructor(readonly group: Group) {}

  /** Adds a part for an entity in that state. It must be placed before it is drawn. */
  add(part: Part, state: number): Instance {
    const isStale = (state & STALE) !== 0;
    const material = isStale ? ghostOf(part.material) : part.material;
    const offset = part.offset ?? IDENTITY;
    const isMirrored = ((state & MIRRORED) !== 0) !== offset.determinant() < 0;
    const name = `${part.geometry.id} ${material.uuid} ${isMirrored}`;
    let batch = this.all.get(name);
    if (batch === undefined) {
      batch = new Batch(name, part, material, isMirrored, this.group, this.changed);
      this.all.set(name, batch);
    }
    return batch.add(offset, isStale ? WHITE : (part.tint ?? WHITE));
  }

  /** Hands what has changed to the renderer, and says whether anything had. */
  flush(): boolean {
    const hasChanged = this.changed.length > 0;
    for (let batch; (batch = this.changed.pop());) {
      if (!batch.flush()) this.all.delete(batch.name);
    }
    return hasChanged;
  }
}

class Batch {
  private mesh!: InstancedMesh;
  private matrices = new Float32Array(0);
  private tints = new Float32Array(0);
  private offsets = new Float32Array(0);
  private readonly instances: Instance[] = [];
  /** The slots that have changed, the last excluded. */
  private low = 0;
  private high = 0;
  private readonly sign: number;

  constructor(
    readonly name: string,
    private readonly part: Part,
    private readonly material: Material,
    isMirrored: boolean,
    private readonly group: Group,
    private readonly changed: Batch[],
  ) {
    // three.js tells front from back for a whole mesh, so mirror images are mirrored back within one.
    this.sign = isMirrored ? -1 : 1;
    this.resize(1);
  }

  add(offset: Matrix4, tint: Color): Instance {
    const slot = this.instances.length;
    if (slot * 16 === this.matrices.length) this.resize(slot * 4);
    for (let i = 0; i < AFFINE; i++) this.offsets[slot * AFFINE + i] = offset.elements[i + Math.floor(i / 3)];
    this.matrices[slot * 16 + 15] = 1;
    tint.toArray(this.tints, slot * 3);
    this.mesh.instanceColor!.needsUpdate = true;
    this.touch(slot);
    this.instances.push(new Instance(this, slot));
    return this.instances[slot];
  }

  remove({ slot }: Instance): void {
    const last = this.instances.pop()!;
    const from = last.slot;
    this.touch(slot);
    if (from === slot) return;
    this.matrices.copyWithin(slot * 16, from * 16, (from + 1) * 16);
    this.offsets.copyWithin(slot * AFFINE, from * AFFINE, (from + 1) * AFFINE);
    this.tints.copyWithin(slot * 3, from * 3, (from + 1) * 3);
    this.mesh.instanceColor!.needsUpdate = true;
    this.instances[(last.slot = slot)] = last;
  }

  place(slot: number, world: Float64Array, at: number): void {
    const { matrices, offsets, sign } = this;
    const origin = this.group.position;
    const ax = world[at] * sign,
      ay = world[at + 1],
      az = world[at + 2];
    const bx = world[at + 3] * sign,
      by = world[at + 4],
      bz = world[at + 5];
    const cx = world[at + 6] * sign,
      cy = world[at + 7],
      cz = world[at + 8];
    let from = slot * AFFINE;
    let to = slot * 16;
    for (let column = 0; column < 3; column++, from += 3, to += 4) {
      const x = offsets[from],
        y = offsets[from + 1],
        z = offsets[from + 2];
      matrices[to] = ax * x + bx * y + cx * z;
      matrices[to + 1] = ay * x + by * y + cy * z;
      matrices[to + 2] = az * x + bz * y + cz * z;
    }
    const x = offsets[from],
      y = offsets[from + 1],
      z = offsets[from + 2];
    matrices[to] = ax * x + bx * y + cx * z + (world[at + 9] - origin.x) * sign;
    matrices[to + 1] = ay * x + by * y + cy * z + (world[at + 10] - origin.y);
    matrices[to + 2] = az * x + bz * y + cz * z + (world[at + 11] - origin.z);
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
    this.offsets = grown(this.offsets, capacity * AFFINE);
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
