// Skins: meshes that bend with entities.

import {
  Bone,
  Box3,
  type BufferGeometry,
  DetachedBindMode,
  type Material,
  Matrix4,
  Skeleton,
  SkinnedMesh,
  Sphere,
  Vector3,
} from "three";

import type { Handle, Value } from "../replica";
import type { Scope } from "./memo";
import type { Tree } from "./tree";
import { asArray } from "./values";

const MAX_JOINTS = 4096;

const box = new Box3();
const matrix = new Matrix4();
const shift = new Matrix4();

export function readSkin(user: Scope, reference: Value | undefined): Skin | undefined {
  const entity = user.follow(reference);
  if (entity === undefined) return undefined;
  return user.shared(`skin ${entity}`, (scope) => {
    const source = scope.read(entity);
    const references = source.get("joints");
    if (!Array.isArray(references) || references.length > MAX_JOINTS) return undefined;
    const joints = references.flatMap((joint) => scope.follow(joint) ?? []);
    // Reading a joint outdates the skin when the joint goes.
    joints.forEach((joint) => scope.read(joint));
    if (joints.length < references.length) return undefined;
    const given = asArray(scope, source.get("inverse_bind_matrices"));
    const inverses = joints.map((_, i) =>
      given?.width === 16 && i < given.count ? new Matrix4().fromArray(given.array, i * 16) : new Matrix4(),
    );
    return new Skin(
      joints,
      scope.own(
        new Skeleton(
          joints.map(() => new Bone()),
          inverses,
        ),
      ),
    );
  });
}

/** As in glTF, the joints alone say where a skinned mesh is, and its own entity does not. */
export class Skin {
  private isPosed = false;

  constructor(
    private readonly joints: Handle[],
    private readonly skeleton: Skeleton,
  ) {}

  fits(geometry: BufferGeometry): boolean {
    const isSkinned = geometry.hasAttribute("skinIndex") && geometry.hasAttribute("skinWeight");
    return isSkinned && (reachOfJoints(geometry)?.length ?? Infinity) <= this.joints.length;
  }

  bind(geometry: BufferGeometry, material: Material): SkinnedMesh {
    const mesh = new SkinnedMesh(geometry, material);
    mesh.bindMode = DetachedBindMode;
    mesh.bind(this.skeleton, new Matrix4());
    // Or three.js would bend every vertex to find it.
    mesh.boundingSphere = new Sphere(new Vector3(), Infinity);
    mesh.frustumCulled = false;
    this.isPosed = false;
    return mesh;
  }

  /** Follows the joints, as seen from `origin`. */
  pose(tree: Tree, origin: Vector3): void {
    shift.makeTranslation(-origin.x, -origin.y, -origin.z);
    for (let i = 0; i < this.joints.length; i++) {
      if (this.isPosed && !tree.hasMoved(this.joints[i])) continue;
      tree.matrix(this.joints[i], this.skeleton.bones[i].matrixWorld).premultiply(shift);
    }
    this.isPosed = true;
  }

  /** Widens a box in the world's frame to hold the bent geometry. */
  expand(bounds: Box3, geometry: BufferGeometry, tree: Tree): void {
    reachOfJoints(geometry)?.forEach((reach, i) => {
      tree.matrix(this.joints[i], matrix).multiply(this.skeleton.boneInverses[i]);
      bounds.union(box.copy(reach).applyMatrix4(matrix));
    });
  }
}

const reaches = new WeakMap<BufferGeometry, Box3[] | undefined>();

/** For each joint, a box round the vertices that it moves; or nothing if one is no joint's index. */
function reachOfJoints(geometry: BufferGeometry): Box3[] | undefined {
  if (reaches.has(geometry)) return reaches.get(geometry);
  reaches.set(geometry, undefined);
  const { position, skinIndex, skinWeight } = geometry.attributes;
  const boxes: Box3[] = [];
  const vertex = new Vector3();
  for (let i = 0; i < position.count; i++) {
    vertex.fromBufferAttribute(position, i);
    for (let k = 0; k < 4; k++) {
      if (skinWeight.getComponent(i, k) === 0) continue;
      const joint = skinIndex.getComponent(i, k);
      if (joint >>> 0 !== joint || joint >= MAX_JOINTS) return undefined;
      (boxes[joint] ??= new Box3()).expandByPoint(vertex);
    }
  }
  reaches.set(geometry, boxes);
  return boxes;
}
