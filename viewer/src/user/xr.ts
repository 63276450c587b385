// WebXR: the headset is the camera, a trigger selects and carries, and a thumbstick walks and turns.

import { BufferGeometry, Group, Line, LineBasicMaterial, Ray, Vector3, type XRTargetRaySpace } from "three";

import type { App, Feature } from "../app";
import { notify } from "../ui/notices";
import type { Hand } from "./hand";
import type { Navigation } from "./navigation";

const MODE = "immersive-vr";
/** In metres a second. */
const SPEED = 2;
/** Turning in steps is easier on the stomach. */
const TURN = Math.PI / 6;
const DEAD_ZONE = 0.2;
const UP = new Vector3(0, 1, 0);

function rayOf(controller: XRTargetRaySpace): Ray {
  controller.updateWorldMatrix(true, false);
  return new Ray(new Vector3(), new Vector3(0, 0, -1)).applyMatrix4(controller.matrixWorld);
}

export class Immersion implements Feature {
  /** The user's room, placed in the world. */
  private readonly rig = new Group();
  private carrying: { controller: XRTargetRaySpace; distance: number } | undefined;
  private isTurning = false;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
    private readonly hand: Hand,
  ) {
    for (const index of [0, 1]) {
      const controller = app.stage.renderer.xr.getController(index);
      const beam = new BufferGeometry().setFromPoints([new Vector3(), new Vector3(0, 0, -5)]);
      controller.add(new Line(beam, new LineBasicMaterial({ color: 0x5ce0d8 })));
      controller.addEventListener("selectstart", () => this.press(controller));
      controller.addEventListener(
        "selectend",
        () => this.carrying?.controller === controller && this.letGo(),
      );
      this.rig.add(controller);
    }
  }

  static async isOffered(): Promise<boolean> {
    return (await navigator.xr?.isSessionSupported(MODE).catch(() => false)) ?? false;
  }

  async toggle(): Promise<void> {
    const { xr } = this.app.stage.renderer;
    try {
      if (xr.isPresenting) await xr.getSession()?.end();
      else await this.begin(await navigator.xr!.requestSession(MODE, { requiredFeatures: ["local-floor"] }));
    } catch (error) {
      notify(`The headset cannot be used: ${(error as Error).message}`);
    }
  }

  steer(seconds: number): void {
    const { renderer, camera } = this.app.stage;
    const sources = renderer.xr.getSession()?.inputSources;
    if (!sources) return;
    for (const { gamepad, handedness } of sources) {
      // In the standard mapping, the thumbstick follows the touchpad.
      const [x = 0, y = 0] = gamepad?.axes.slice(2) ?? [];
      if (handedness === "right") {
        this.turn(x);
      } else if (Math.hypot(x, y) > DEAD_ZONE) {
        const ahead = camera.getWorldDirection(new Vector3()).setY(0).normalize();
        const right = ahead.clone().cross(UP);
        this.rig.position
          .addScaledVector(right, x * SPEED * seconds)
          .addScaledVector(ahead, -y * SPEED * seconds);
      }
    }
    this.rig.updateMatrixWorld(true);
    if (this.carrying)
      this.hand.carryTo(rayOf(this.carrying.controller).at(this.carrying.distance, new Vector3()));
  }

  private async begin(session: XRSession): Promise<void> {
    const { renderer, scene, camera } = this.app.stage;
    const before = camera.clone();
    const ahead = camera.getWorldDirection(new Vector3());
    renderer.xr.enabled = true;
    await renderer.xr.setSession(session);
    this.rig.position.copy(before.position).setY(0);
    this.rig.rotation.set(0, Math.atan2(-ahead.x, -ahead.z), 0);
    scene.add(this.rig.add(camera));
    this.navigation.isSuspended = true;
    session.addEventListener("end", () => {
      this.letGo();
      scene.remove(this.rig.remove(camera));
      camera.copy(before, false);
      this.navigation.isSuspended = false;
      this.app.redraw();
    });
  }

  private turn(push: number): void {
    const isPushed = Math.abs(push) > (this.isTurning ? DEAD_ZONE : 0.7);
    if (isPushed && !this.isTurning) {
      const { eye } = this.navigation;
      const angle = -Math.sign(push) * TURN;
      this.rig.position.sub(eye).applyAxisAngle(UP, angle).add(eye);
      this.rig.rotateY(angle);
    }
    this.isTurning = isPushed;
  }

  private press(controller: XRTargetRaySpace): void {
    if (this.carrying) return;
    const hit = this.app.stage.pickAlong(rayOf(controller));
    if (!hit || !this.hand.canGrab(hit)) return this.hand.click(hit);
    this.hand.grab(hit.point);
    this.carrying = { controller, distance: hit.distance };
  }

  private letGo(): void {
    this.carrying = undefined;
    this.hand.release();
  }
}
