// Where a camera should stand to show a world.

import { Box3, MathUtils, Matrix4, type PerspectiveCamera, Vector3 } from "three";

import { type Handle, type Replica, ROOT } from "../replica";
import type { Scenery } from "./scenery";
import { NONE, SHOWN } from "./tree";

/** From a thing to the camera that shows it. */
const BACK = new Vector3(0.45, 0.36, 0.82).normalize();
/** What reaches this many times further than most things do is left out of the picture. */
const OUTLYING = 100;

/**
 * The bounds of an entity and all under it, without strays. Onlookers are left out too, or each
 * newcomer would stand behind the one before.
 */
export function mainBounds(scenery: Scenery, replica: Replica, top: Handle): Box3 {
  const boxes: Box3[] = [];
  for (let entity = top; entity !== NONE; entity = scenery.tree.after(entity, top)) {
    if (entity !== top && scenery.lookOf(entity)?.tag && replica.isA(entity, "misc:avatar")) continue;
    const box = scenery.expand(entity, new Box3());
    if (!box.isEmpty()) boxes.push(box);
  }
  const median = (of: (box: Box3) => number) => Float64Array.from(boxes, of).sort()[(boxes.length - 1) >> 1];
  const middle = new Vector3(
    ...(["x", "y", "z"] as const).map((k) => median(({ min, max }) => (min[k] + max[k]) / 2)),
  );
  const reach = ({ min, max }: Box3) => Math.max(min.distanceTo(middle), max.distanceTo(middle));
  const limit = Math.max(median(reach), 10) * OUTLYING;
  return boxes.reduce((all, box) => (reach(box) <= limit ? all.union(box) : all), new Box3());
}

/** The first viewpoint that shows, in the order of the tree, of those nearest the root. */
export function firstViewpoint(scenery: Scenery, replica: Replica): Handle | undefined {
  const queue = [ROOT];
  for (const entity of queue) {
    if ((scenery.tree.state[entity] & SHOWN) === 0 || replica.isEphemeral(entity)) continue;
    if (scenery.lookOf(entity)?.fov !== undefined) return entity;
    if (scenery.tree.firstChild[entity] !== NONE)
      replica.children(entity).forEach((child) => queue.push(child));
  }
  return undefined;
}

/** Takes a viewpoint's place, and gives the point straight ahead that is level with `bounds`. */
export function standAt(camera: PerspectiveCamera, matrix: Matrix4, fov: number, bounds: Box3): Vector3 {
  matrix.decompose(camera.position, camera.quaternion, new Vector3());
  camera.quaternion.normalize();
  camera.fov = MathUtils.radToDeg(fov);
  const ahead = new Vector3(0, 0, -1).applyQuaternion(camera.quaternion);
  const distance = bounds.getCenter(new Vector3()).sub(camera.position).dot(ahead);
  return ahead.multiplyScalar(Math.max(distance, 2)).add(camera.position);
}

/** Stands back until every corner of a box is in the picture, and gives its centre. */
export function standBack(camera: PerspectiveCamera, bounds: Box3): Vector3 {
  const centre = bounds.getCenter(new Vector3());
  const toCamera = new Matrix4().lookAt(BACK, new Vector3(), new Vector3(0, 1, 0)).transpose();
  const slope = Math.tan(MathUtils.degToRad(camera.fov) / 2) / 1.15;
  let distance = 0.2;
  for (let corner = 0; corner < 8; corner++) {
    const [x, y, z] = [1, 2, 4].map((bit) => (corner & bit ? bounds.max : bounds.min));
    const seen = new Vector3(x.x, y.y, z.z).sub(centre).applyMatrix4(toCamera);
    distance = Math.max(
      distance,
      seen.z + Math.max(Math.abs(seen.x) / camera.aspect, Math.abs(seen.y)) / slope,
    );
  }
  camera.position.copy(centre).addScaledVector(BACK, distance);
  camera.quaternion.setFromRotationMatrix(toCamera.transpose());
  return centre;
}
