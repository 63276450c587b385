// Brackets round the corners of what is selected.

import { type Box3, BufferGeometry, LineBasicMaterial, LineSegments, Vector3 } from "three";

/** Each arm's share of its edge. */
const ARM = 0.25;

export class Selection extends LineSegments<BufferGeometry, LineBasicMaterial> {
  constructor() {
    const ends = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((bits) => {
      const corner = new Vector3(...[1, 2, 4].map((bit) => (bits & bit ? 0.5 : -0.5)));
      return [0, 1, 2].flatMap((k) => [
        corner,
        corner.clone().setComponent(k, corner.getComponent(k) * (1 - 2 * ARM)),
      ]);
    });
    const material = new LineBasicMaterial({
      color: 0xffb000,
      depthTest: false,
      transparent: true,
      toneMapped: false,
    });
    super(new BufferGeometry().setFromPoints(ends), material);
    this.renderOrder = 1;
    this.visible = false;
  }

  surround(bounds: Box3): void {
    this.visible = !bounds.isEmpty();
    bounds.getCenter(this.position);
    bounds.getSize(this.scale).addScalar(this.scale.length() * 0.04);
  }

  override dispose(): void {
    this.geometry.dispose();
    this.material.dispose();
  }
}
