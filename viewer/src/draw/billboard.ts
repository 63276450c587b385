// Turning an entity to the viewer.

import { Matrix3, Matrix4, Quaternion, Vector3 } from "three";

const basis = new Matrix3();
const other = new Matrix3();
const turn = new Matrix4();
const spin = new Quaternion();
const toViewer = new Vector3();
const up = new Vector3();
const front = new Vector3();
const ORIGIN = new Vector3();

/** Turns the +Z of the axes at `world[at]` to the viewer: about `axis`, or freely if that is zero. */
export function faceViewer(world: Float64Array, at: number, axis: Vector3, viewer: Vector3): void {
  const inverse = other.copy(basis.fromArray(world, at)).invert();
  toViewer
    .fromArray(world, at + 9)
    .subVectors(viewer, toViewer)
    .applyMatrix3(inverse);
  if (axis.lengthSq() === 0) {
    turn.identity().lookAt(toViewer, ORIGIN, up.set(0, 1, 0).applyMatrix3(inverse).normalize());
  } else {
    front.set(0, 0, 1).projectOnPlane(axis);
    const cosine = front.dot(toViewer);
    const sine = front.cross(toViewer).dot(axis);
    turn.makeRotationFromQuaternion(spin.setFromAxisAngle(axis, Math.atan2(sine, cosine)));
  }
  world.set(basis.multiply(other.setFromMatrix4(turn)).elements, at);
}
