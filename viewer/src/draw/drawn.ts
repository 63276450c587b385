// One entity's look, on the stage.

import { Box3, Matrix4, type Object3D, type Raycaster } from "three";

import type { Handle } from "../replica";
import type { Batches } from "./batches";
import type { Look } from "./look";
import type { Scope } from "./memo";
import { ghostOf, objectOf, type Part, weigh } from "./part";
import { AFFINE, SHOWN, STALE, type Tree } from "./tree";

/** As a state: nothing has been put on the stage. */
const UNSTAGED = 0;

const box = new Box3();
const matrix = new Matrix4();

export class Drawn {
  private state = UNSTAGED;
  /** What cannot be in a batch. */
  private singles: [Object3D, Part][] | undefined;
  private parts: Part[] = [];
  /** Round the parts that are not skinned, in the entity's frame. */
  private readonly extent = new Box3();
  private isCovered: boolean | undefined;
  hasSkin = false;

  constructor(
    readonly entity: Handle,
    readonly look: Look,
    readonly scope: Scope,
    private readonly tree: Tree,
    private readonly batches: Batches,
  ) {
    this.cover(true);
  }

  /** Says whether there is a shape at or under the entity, so that it needs no stand-in. */
  cover(isCovered: boolean): void {
    if (isCovered === this.isCovered) return;
    this.isCovered = isCovered;
    this.clear();
    const { parts, standIn, outline } = this.look;
    this.parts = parts.concat((!isCovered && standIn) || [], outline ?? []);
    this.hasSkin = parts.some(({ skin }) => skin);
    this.extent.makeEmpty();
    for (const { geometry, offset, skin } of this.parts) {
      if (!skin) this.extent.union(box.copy(geometry.boundingBox!).applyMatrix4(offset ?? matrix.identity()));
    }
  }

  /** Follows the entity's matrix and state. Says whether, in that state, it is all in batches. */
  place(): boolean {
    const { tree, entity } = this;
    if (tree.state[entity] !== this.state) this.stage(tree.state[entity]);
    this.batches.place(entity, tree.world, entity * AFFINE);
    if (this.singles === undefined) return true;
    for (const [object, { skin, offset }] of this.singles) {
      if (skin) continue;
      this.placeObject(object);
      if (offset) object.matrix.multiply(offset);
    }
    return false;
  }

  /** Gives an object of the batches' group the entity's matrix. */
  placeObject(object: Object3D): void {
    const { elements } = this.tree.matrix(this.entity, object.matrix);
    for (let k = 0; k < 3; k++) elements[12 + k] -= this.batches.group.position.getComponent(k);
    object.matrixWorldNeedsUpdate = true;
  }

  /** Gives its morph targets other weights, or with `null` their own. */
  morph(weights: readonly number[] | null): void {
    for (const [object, part] of this.singles ?? []) weigh(object, weights ?? part.weights);
  }

  poseSkins(): void {
    for (const { skin } of this.parts) skin?.pose(this.tree, this.batches.group.position);
  }

  /** Widens a box in the world's frame to hold what is drawn. */
  expand(bounds: Box3): void {
    if ((this.state & SHOWN) === 0) return;
    if (this.hasSkin) for (const { skin, geometry } of this.parts) skin?.expand(bounds, geometry, this.tree);
    if (this.extent.isEmpty()) return;
    const { min, max } = this.extent;
    const { world } = this.tree;
    for (let row = 0, at = this.entity * AFFINE; row < 3; row++, at++) {
      const a = world[at],
        b = world[at + 3],
        c = world[at + 6];
      const middle = (a * (min.x + max.x) + b * (min.y + max.y) + c * (min.z + max.z)) / 2 + world[at + 9];
      const half =
        (Math.abs(a) * (max.x - min.x) + Math.abs(b) * (max.y - min.y) + Math.abs(c) * (max.z - min.z)) / 2;
      bounds.min.setComponent(row, Math.min(bounds.min.getComponent(row), middle - half));
      bounds.max.setComponent(row, Math.max(bounds.max.getComponent(row), middle + half));
    }
  }

  /** How far along a ray it is first met, or infinity. A stub's outline is met only at its edges. */
  meet(caster: Raycaster): number {
    let nearest = Infinity;
    for (const part of this.parts) {
      if (part.topology === "triangles" && this.look.outline?.includes(part)) continue;
      const object = objectOf(part);
      if (part.skin) object.matrixWorld.makeTranslation(this.batches.group.position);
      else this.tree.matrix(this.entity, object.matrixWorld).multiply(part.offset ?? matrix.identity());
      nearest = Math.min(nearest, caster.intersectObject(object, false)[0]?.distance ?? Infinity);
    }
    return nearest;
  }

  /** Takes it off the stage. */
  clear(): void {
    this.batches.remove(this.entity);
    for (const [object] of this.singles ?? []) object.removeFromParent();
    [this.singles, this.state] = [undefined, UNSTAGED];
  }

  private stage(state: number): void {
    this.clear();
    this.state = state;
    if ((state & SHOWN) === 0) return;
    for (const part of this.parts) {
      if (part.tint) {
        this.batches.add(this.entity, part, state);
        continue;
      }
      const object = objectOf(part, (state & STALE) === 0 ? part.material : ghostOf(part.material));
      this.batches.group.add(object);
      (this.singles ??= []).push([object, part]);
    }
  }
}
