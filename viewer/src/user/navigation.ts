// Moving the camera: orbiting a point, or walking.

import { Quaternion, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

import type { App, Feature } from "../app";
import type { Handle } from "../replica";
import { isShortcut } from "../ui/dom";

export type Mode = "orbit" | "walk";

export const AVATAR = "misc:avatar";
export const EYE_HEIGHT = 1.6;
/** How far a newcomer stays from the other users, in metres. */
const ELBOW_ROOM = 1.2;
/** In metres a second. */
const WALKING_SPEED = 3;
const HURRY = 4;
/** Walking is orbiting a point this near. */
const NOSE = 0.01;
/** How far ahead the user is taken to be looking, when walking. */
const REACH = 3;
/** How often a world that is still arriving is framed again, in milliseconds. */
const REFRAME = 1000;
export const UP = new Vector3(0, 1, 0);

/** To the right, up and ahead, by the key's place and not its letter. */
const KEYS = new Map<string, [number, number, number]>([
  ["KeyW", [0, 0, 1]],
  ["KeyS", [0, 0, -1]],
  ["KeyA", [-1, 0, 0]],
  ["KeyD", [1, 0, 0]],
  ["KeyE", [0, 1, 0]],
  ["KeyQ", [0, -1, 0]],
  ["ArrowUp", [0, 0, 1]],
  ["ArrowDown", [0, 0, -1]],
  ["ArrowLeft", [-1, 0, 0]],
  ["ArrowRight", [1, 0, 0]],
]);

export class Navigation implements Feature {
  mode: Mode = "orbit";
  /** Whether something else has the camera, as a headset does. */
  isSuspended = false;
  /** Called when the mode has changed. */
  onMode = () => {};
  private readonly controls: OrbitControls;
  private readonly pressed = new Set<string>();
  private isHurrying = false;
  /** Until the user moves or all has arrived, the camera keeps showing this path. */
  private arrival: string | undefined;
  private reframeAt = 0;

  constructor(private readonly app: App) {
    this.controls = new OrbitControls(app.stage.camera, app.canvas);
    this.controls.addEventListener("start", () => (this.arrival = undefined));
    addEventListener("keydown", (event) => {
      this.isHurrying = event.shiftKey;
      if (isShortcut(event) && KEYS.has(event.code)) this.pressed.add(event.code);
    });
    addEventListener("keyup", (event) => {
      this.isHurrying = event.shiftKey;
      this.pressed.delete(event.code);
    });
    addEventListener("blur", () => this.pressed.clear());
    const stride = (event: WheelEvent) =>
      this.mode === "walk" && this.step(0, 0, -Math.sign(event.deltaY) / 2);
    app.canvas.addEventListener("wheel", stride, { passive: true });
  }

  /** Where the user's eyes are. */
  get eye(): Vector3 {
    return this.app.stage.camera.getWorldPosition(new Vector3());
  }

  get isOnFoot(): boolean {
    return this.mode === "walk" || this.isSuspended;
  }

  /** What the user is attending to. */
  get focus(): Vector3 {
    return this.isOnFoot ? this.eye.addScaledVector(this.ahead, REACH) : this.controls.target.clone();
  }

  /** Whether the pointer moves the camera. */
  set followsPointer(follows: boolean) {
    this.controls.enabled = follows;
  }

  setMode(mode: Mode): void {
    if (mode === this.mode) return;
    const { position } = this.app.stage.camera;
    const ahead = mode === "walk" ? this.levelAhead : this.ahead;
    if (mode === "walk") position.y = EYE_HEIGHT;
    this.mode = mode;
    this.arrival = undefined;
    this.lookAt(position.clone().addScaledVector(ahead, REACH));
    this.onMode();
  }

  /** Puts the camera where it shows an entity, or else the world. */
  show(entity?: Handle): void {
    this.arrival = undefined;
    this.frame(entity);
    if (entity === undefined) this.standAside();
  }

  /** Shows the entity with this path once that has arrived. */
  arriveAt(path: string): void {
    this.arrival = path;
  }

  enter(): void {
    this.arriveAt("/");
  }

  update(): void {
    if (this.arrival === undefined) return;
    const { peer, stage } = this.app;
    const { status, settled } = peer.standing();
    const isComplete = status === "caughtUp" && settled && !stage.isLoading;
    if (!isComplete && performance.now() < this.reframeAt) return;
    this.reframeAt = performance.now() + REFRAME;
    this.frame(this.arrival === "/" ? undefined : peer.findPath(this.arrival));
    if (!isComplete) return;
    this.arrival = undefined;
    this.standAside();
  }

  steer(seconds: number): void {
    if (this.pressed.size === 0) return;
    const way = new Vector3();
    for (const code of this.pressed) way.add(new Vector3(...KEYS.get(code)!));
    const speed = this.mode === "walk" ? WALKING_SPEED : Math.max(this.controls.getDistance() / 2, 0.1);
    way.setLength(speed * seconds * (this.isHurrying ? HURRY : 1));
    this.step(way.x, way.y, way.z);
  }

  private step(right: number, up: number, forwards: number): void {
    if (this.isSuspended) return;
    const ahead = this.levelAhead;
    const shift = new Vector3().crossVectors(ahead, UP).multiplyScalar(right);
    shift.addScaledVector(UP, up).addScaledVector(ahead, forwards);
    this.app.stage.camera.position.add(shift);
    this.controls.target.add(shift);
    this.arrival = undefined;
  }

  /** Everyone arrives at the same spot, and would look out of another's head. */
  private standAside(): void {
    const { peer, stage } = this.app;
    const others = peer.ofType(AVATAR).filter((entity) => entity !== stage.hidden);
    const places = others.flatMap((entity) => stage.worldMatrix(entity)?.clone() ?? []);
    const eyes = places.map((matrix) => new Vector3(0, EYE_HEIGHT, 0).applyMatrix4(matrix));
    const [start, focus, right] = [this.eye, this.focus, this.levelAhead.cross(UP)];
    const spots = [0, 1, -1, 2, -2, 3, -3].map((steps) =>
      start.clone().addScaledVector(right, steps * 1.01 * ELBOW_ROOM),
    );
    const free = spots.find((spot) => eyes.every((eye) => eye.distanceTo(spot) >= ELBOW_ROOM));
    if (!free || this.isSuspended) return;
    stage.camera.position.copy(free);
    this.lookAt(focus);
  }

  private frame(entity: Handle | undefined): void {
    if (!this.isSuspended) this.lookAt(this.app.stage.frame(entity));
  }

  private lookAt(point: Vector3): void {
    const { controls } = this;
    const { position } = this.app.stage.camera;
    const walks = this.mode === "walk";
    controls.target.copy(walks ? point.clone().sub(position).setLength(NOSE).add(position) : point);
    controls.enableZoom = controls.enablePan = !walks;
    controls.rotateSpeed = walks ? 0.35 : 0.7;
    controls.update();
  }

  private get ahead(): Vector3 {
    return this.app.stage.camera.getWorldDirection(new Vector3());
  }

  /** The camera's right is level even when it looks straight down. */
  get levelAhead(): Vector3 {
    const right = new Vector3(1, 0, 0).applyQuaternion(
      this.app.stage.camera.getWorldQuaternion(new Quaternion()),
    );
    return right.cross(UP).negate().normalize();
  }
}
