// Which entities are only places, and of those which are worth a marker.

import { type Handle, ROOT, TRANSFORM_LENGTH } from "../replica";
import type { Look } from "./look";
import { grown, NONE, type Tree } from "./tree";

/** Not yet read, or an asset. */
const UNKNOWN = 0;
const BARE = 1;
const SHAPE = 2;
/** The top of a glTF file, with no shape of its own. */
const FILE = 3;

/** The length of a marker's axes in metres, or at a joint as a share of its bones. */
const LONE_SIZE = 0.15;
const JOINT_SIZE = 0.22;

export class Census {
  /** For each entity, the length of its marker's axes, or 0 if it has none. */
  sizes = new Float32Array(0);
  private kinds = new Uint8Array(0);
  private order = new Uint32Array(0);
  /** How many shapes there are under each entity, and how many bare entities at or under it. */
  private shapes = new Uint32Array(0);
  private bare = new Uint32Array(0);
  private longestBone = new Float32Array(0);
  private isInFile = new Uint8Array(0);
  private countedShape = -1;

  constructor(private readonly tree: Tree) {}

  get isDue(): boolean {
    return this.countedShape !== this.tree.shape;
  }

  enter(entity: Handle, look: Look | undefined, isLoading = false): void {
    const isShape = look && (isLoading || look.parts.length > 0 || look.standIn || look.outline);
    const kind = !look || look.isAsset ? UNKNOWN : isShape ? SHAPE : look.isFile ? FILE : BARE;
    this.kinds = grown(this.kinds, this.tree.capacity);
    if (this.kinds[entity] !== kind) this.countedShape = -1;
    this.kinds[entity] = kind;
  }

  hasShapeUnder(entity: Handle): boolean {
    return this.shapes[entity] > 0;
  }

  /** Goes through the whole tree, so it is for when that has changed shape and not for every pose. */
  count(): void {
    const { tree } = this;
    this.countedShape = tree.shape;
    this.kinds = grown(this.kinds, tree.capacity);
    for (const name of ["order", "shapes", "bare"] as const)
      this[name] = grown(this[name], tree.capacity).fill(0);
    for (const name of ["sizes", "longestBone"] as const)
      this[name] = grown(this[name], tree.capacity).fill(0);
    this.isInFile = grown(this.isInFile, tree.capacity);
    const { kinds, order, shapes, bare, sizes, longestBone, isInFile } = this;

    let count = 0;
    for (let entity = tree.after(ROOT, ROOT); entity !== NONE; entity = tree.after(entity, ROOT)) {
      order[count++] = entity;
      isInFile[entity] = kinds[entity] === FILE ? 1 : isInFile[tree.parent[entity]];
    }
    for (let i = count - 1; i >= 0; i--) {
      const entity = order[i];
      const parent = tree.parent[entity];
      if (this.isPlace(entity)) {
        bare[entity]++;
        longestBone[parent] = Math.max(longestBone[parent], this.boneLength(entity));
      }
      bare[parent] += bare[entity];
      shapes[parent] += shapes[entity] + (kinds[entity] === SHAPE ? 1 : 0);
    }
    for (let i = 0; i < count; i++) {
      const entity = order[i];
      const inherited = sizes[tree.parent[entity]];
      // What holds shapes is scenery, but a skeleton with a hat is still a skeleton.
      const isSkeletal = inherited > 0 || bare[entity] > 4 * shapes[entity];
      if (!this.isPlace(entity) || !isSkeletal) continue;
      const bone = longestBone[entity] || (inherited > 0 ? this.boneLength(entity) : 0);
      sizes[entity] = bone * JOINT_SIZE || inherited || LONE_SIZE;
    }
  }

  /** An entity with children that was never given a pose is a folder. */
  private isPlace(entity: Handle): boolean {
    const { tree } = this;
    const isFolder = !tree.isPosed(entity) && tree.firstChild[entity] !== NONE;
    return this.kinds[entity] === BARE && this.isInFile[entity] === 0 && !isFolder;
  }

  private boneLength(entity: Handle): number {
    const { local } = this.tree;
    const at = entity * TRANSFORM_LENGTH;
    return Math.sqrt(local[at] ** 2 + local[at + 1] ** 2 + local[at + 2] ** 2);
  }
}
