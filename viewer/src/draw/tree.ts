// Where each entity is in the world and whether it shows, in flat arrays indexed by handle.

import { Matrix4, Vector3 } from "three";

import { type Frame, type Handle, type Replica, ROOT, TRANSFORM_LENGTH } from "../replica";
import { faceViewer } from "./billboard";

/** Numbers in a matrix here: its three axes, then its origin. */
export const AFFINE = 12;
export const NONE = -1;
/** As a choice of child. */
export const EVERY_CHILD = -2;

/** The bits of `Tree.state`. An entity inherits each. */
export const SHOWN = 1;
export const STALE = 2;
export const MIRRORED = 4;

const LIVE = 1;
const DIRTY = 2;
const OWN_POSE_STALE = 4;
const CONCEALED = 8;
const BILLBOARD = 16;
const POSED = 32;

/** Nothing further away or larger is drawn: a GPU's arithmetic would overflow. */
const MAX_METRES = 1e12;
const IDENTITY = Float64Array.of(1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0);

type Column = Uint8Array | Int32Array | Uint32Array | Float32Array | Float64Array;

/** The array itself if it is long enough, or else a longer copy. */
export function grown<T extends Column>(array: T, length: number, fill = 0): T {
  if (array.length >= length) return array;
  const longer = new (array.constructor as new (length: number) => T)(length);
  longer.fill(fill, array.length);
  longer.set(array);
  return longer;
}

export class Tree {
  parent = new Int32Array(0);
  firstChild = new Int32Array(0);
  local = new Float64Array(0);
  world = new Float64Array(0);
  state = new Uint8Array(0);
  /** The first `movedCount` are those whose matrix or state has been worked out in this frame. */
  moved = new Uint32Array(0);
  movedCount = 0;
  /** Rises when an entity comes, goes, changes parent or gets its first pose. */
  shape = 0;

  private next = new Int32Array(0);
  private previous = new Int32Array(0);
  private flags = new Uint8Array(0);
  private choice = new Int32Array(0);
  private dirty = new Uint32Array(0);
  private dirtyCount = 0;
  private movedIn = new Uint32Array(0);
  private frameNumber = 1;
  private cleanIn = new Uint32Array(0);
  private pass = 0;
  private hidden: Handle | undefined;
  private readonly axes = new Map<Handle, Vector3>();
  private readonly viewer = new Vector3();

  constructor(private readonly replica: Replica) {
    this.start(ROOT);
  }

  get capacity(): number {
    return this.flags.length;
  }

  has(entity: Handle): boolean {
    return (this.flags[entity] & LIVE) !== 0;
  }

  isPosed(entity: Handle): boolean {
    return (this.flags[entity] & POSED) !== 0;
  }

  hasMoved(entity: Handle): boolean {
    return this.movedIn[entity] === this.frameNumber;
  }

  /** The entity after this one in a walk of all under `top`, parents first; or `NONE`. */
  after(entity: Handle, top: Handle): Handle {
    if (this.firstChild[entity] !== NONE) return this.firstChild[entity];
    while (entity !== top && this.next[entity] === NONE) entity = this.parent[entity];
    return entity === top ? NONE : this.next[entity];
  }

  matrix(entity: Handle, target: Matrix4): Matrix4 {
    const { elements } = target.identity();
    for (let i = 0; i < AFFINE; i++) elements[i + Math.floor(i / 3)] = this.world[entity * AFFINE + i];
    return target;
  }

  position(entity: Handle, target: Vector3): Vector3 {
    return target.fromArray(this.world, entity * AFFINE + 9);
  }

  /** Begins a frame. `regrouped` is told of each entity whose list of children has changed. */
  apply(frame: Frame, regrouped: (parent: Handle) => void): void {
    this.frameNumber++;
    this.movedCount = 0;
    // The replica gives only the latest parents, so all let go before any takes hold.
    for (const { kind, entity } of frame.changes) {
      if (kind === "added") this.start(entity);
      if (kind === "moved" || kind === "removed") this.detach(entity, regrouped);
      if (kind === "removed") this.end(entity);
    }
    for (const { kind, entity } of frame.changes) {
      if (kind === "added" || kind === "moved") this.attach(entity, regrouped);
    }
    this.takePoses(frame);
  }

  /** Keeps an entity, and all under it, from being drawn. */
  conceal(entity: Handle, isConcealed: boolean): void {
    this.setFlag(entity, CONCEALED, isConcealed);
  }

  /** The same for the user's own avatar. */
  hide(entity: Handle | undefined): void {
    if (entity === this.hidden) return;
    for (const each of [this.hidden, entity]) if (each !== undefined) this.touch(each);
    this.hidden = entity;
  }

  /** Shows only one child, or `NONE`, or `EVERY_CHILD`. */
  choose(entity: Handle, child: Handle): void {
    if (this.choice[entity] === child) return;
    this.choice[entity] = child;
    this.touch(entity);
  }

  /** Turns an entity to the viewer about an axis, or freely if that is zero. */
  setBillboard(entity: Handle, axis: Vector3 | undefined): void {
    this.setFlag(entity, BILLBOARD, axis !== undefined);
    if (axis === undefined) return void this.axes.delete(entity);
    this.axes.set(entity, axis);
    this.touch(entity);
  }

  setViewer(position: Vector3): void {
    if (this.viewer.equals(position)) return;
    this.viewer.copy(position);
    for (const entity of this.axes.keys()) this.touch(entity);
  }

  /** Has an entity, and all under it, worked out again. */
  touch(entity: Handle): void {
    if ((this.flags[entity] & (LIVE | DIRTY)) !== LIVE) return;
    this.flags[entity] |= DIRTY;
    if (this.dirtyCount === this.dirty.length) this.dirty = grown(this.dirty, this.dirtyCount * 2 + 64);
    this.dirty[this.dirtyCount++] = entity;
  }

  /** Works out what was touched, in time proportional to that and what is under it. */
  settle(): void {
    const { flags, parent, cleanIn, dirty } = this;
    const pass = ++this.pass;
    for (let i = 0; i < this.dirtyCount; i++) {
      let top = dirty[i];
      if ((flags[top] & DIRTY) === 0) continue;
      for (let above = parent[top]; above !== NONE && cleanIn[above] !== pass; above = parent[above]) {
        if ((flags[above] & DIRTY) !== 0) top = above;
        cleanIn[above] = pass;
      }
      for (let entity = top; entity !== NONE; entity = this.after(entity, top)) this.workOut(entity);
    }
    this.dirtyCount = 0;
  }

  private takePoses({ posed, handles, transforms, stale }: Frame): void {
    const { flags, local } = this;
    for (let i = 0; i < posed; i++) {
      const entity = handles[i];
      if ((flags[entity] & LIVE) === 0) continue;
      const from = i * TRANSFORM_LENGTH;
      const to = entity * TRANSFORM_LENGTH;
      for (let k = 0; k < TRANSFORM_LENGTH; k++) local[to + k] = transforms[from + k];
      flags[entity] = (flags[entity] & ~OWN_POSE_STALE) | (stale[i] === 0 ? 0 : OWN_POSE_STALE);
      if ((flags[entity] & POSED) === 0 && this.replica.age(entity) !== undefined) {
        flags[entity] |= POSED;
        this.shape++;
      }
      this.touch(entity);
    }
  }

  private workOut(entity: Handle): void {
    const { local, world } = this;
    const flags = (this.flags[entity] &= ~DIRTY);
    const parent = this.parent[entity];
    const at = entity * AFFINE;
    const from = entity * TRANSFORM_LENGTH;
    const above = parent === NONE ? IDENTITY : world;
    const isWithinReach = compose(world, at, above, parent === NONE ? 0 : parent * AFFINE, local, from);
    if ((flags & BILLBOARD) !== 0) faceViewer(world, at, this.axes.get(entity)!, this.viewer);

    let state = parent === NONE ? SHOWN : this.state[parent];
    const choice = parent === NONE ? EVERY_CHILD : this.choice[parent];
    const isChosen = choice === EVERY_CHILD || choice === entity;
    if (!(isChosen && isWithinReach) || (flags & CONCEALED) !== 0 || entity === this.hidden) {
      state &= ~SHOWN;
    }
    if ((flags & OWN_POSE_STALE) !== 0) state |= STALE;
    if (local[from + 7] * local[from + 8] * local[from + 9] < 0) state ^= MIRRORED;
    this.state[entity] = state;

    if (this.movedIn[entity] === this.frameNumber) return;
    this.movedIn[entity] = this.frameNumber;
    this.moved[this.movedCount++] = entity;
  }

  private setFlag(entity: Handle, flag: number, isSet: boolean): void {
    if (((this.flags[entity] & flag) !== 0) === isSet) return;
    this.flags[entity] ^= flag;
    this.touch(entity);
  }

  private start(entity: Handle): void {
    if (entity >= this.capacity) this.grow(Math.max(256, entity * 2));
    this.flags[entity] = LIVE;
    this.choice[entity] = EVERY_CHILD;
    this.local.set([0, 0, 0, 0, 0, 0, 1, 1, 1, 1], entity * TRANSFORM_LENGTH);
    this.touch(entity);
  }

  private end(entity: Handle): void {
    this.flags[entity] = this.state[entity] = 0;
    this.axes.delete(entity);
  }

  private attach(entity: Handle, regrouped: (parent: Handle) => void): void {
    if (!this.has(entity) || this.parent[entity] !== NONE) return;
    const parent = this.replica.parent(entity) ?? ROOT;
    const sibling = this.firstChild[parent];
    if (sibling !== NONE) this.previous[sibling] = entity;
    this.next[entity] = sibling;
    this.previous[entity] = NONE;
    this.parent[entity] = parent;
    this.firstChild[parent] = entity;
    this.shape++;
    this.touch(entity);
    regrouped(parent);
  }

  private detach(entity: Handle, regrouped: (parent: Handle) => void): void {
    const [parent, previous, next] = [this.parent[entity], this.previous[entity], this.next[entity]];
    if (parent === NONE) return;
    if (previous === NONE) this.firstChild[parent] = next;
    else this.next[previous] = next;
    if (next !== NONE) this.previous[next] = previous;
    this.parent[entity] = NONE;
    this.shape++;
    regrouped(parent);
  }

  private grow(capacity: number): void {
    for (const links of ["parent", "firstChild", "next", "previous", "choice"] as const) {
      this[links] = grown(this[links], capacity, NONE);
    }
    for (const numbers of ["moved", "movedIn", "cleanIn"] as const) {
      this[numbers] = grown(this[numbers], capacity);
    }
    this.flags = grown(this.flags, capacity);
    this.state = grown(this.state, capacity);
    this.local = grown(this.local, capacity * TRANSFORM_LENGTH);
    this.world = grown(this.world, capacity * AFFINE);
  }
}

/** Writes the product of a parent's matrix and a transform, and says whether that can be drawn. */
// prettier-ignore
function compose(
  out: Float64Array,
  at: number,
  above: Float64Array,
  p: number,
  local: Float64Array,
  l: number,
) {
  const x = local[l + 3], y = local[l + 4], z = local[l + 5], w = local[l + 6];
  const sx = local[l + 7], sy = local[l + 8], sz = local[l + 9];
  // A rotation need not be of unit length.
  const n = 2 / (x * x + y * y + z * z + w * w);
  const xx = n * x * x, yy = n * y * y, zz = n * z * z;
  const xy = n * x * y, xz = n * x * z, yz = n * y * z;
  const wx = n * w * x, wy = n * w * y, wz = n * w * z;
  const ax = (1 - yy - zz) * sx, ay = (xy + wz) * sx, az = (xz - wy) * sx;
  const bx = (xy - wz) * sy, by = (1 - xx - zz) * sy, bz = (yz + wx) * sy;
  const cx = (xz + wy) * sz, cy = (yz - wx) * sz, cz = (1 - xx - yy) * sz;
  const px = local[l], py = local[l + 1], pz = local[l + 2];
  let extent = 0;
  for (let row = 0; row < 3; row++) {
    const a = above[p + row], b = above[p + 3 + row], c = above[p + 6 + row];
    extent += Math.abs(out[at + row] = a * ax + b * ay + c * az);
    extent += Math.abs(out[at + 3 + row] = a * bx + b * by + c * bz);
    extent += Math.abs(out[at + 6 + row] = a * cx + b * cy + c * cz);
    extent += Math.abs(out[at + 9 + row] = a * px + b * py + c * pz + above[p + 9 + row]);
  }
  return extent < MAX_METRES;
}
