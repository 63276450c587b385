// The sphere around the user in which groups are joined.

import type { App, Feature } from "../app";
import type { Navigation } from "./navigation";

export class Aura implements Feature {
  /** In metres. If it is infinite, every group is joined. */
  radius = 100;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
  ) {}

  enter(): void {
    this.tick();
  }

  /** An orbiting camera can be far from what it shows, so the aura is at that. */
  tick(): void {
    const { isOnFoot, eye, focus } = this.navigation;
    const centre = (isOnFoot ? eye : focus).toArray();
    if (centre.every(Number.isFinite)) this.app.peer.setAura(centre, this.radius);
  }
}
