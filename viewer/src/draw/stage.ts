// What the rest of the page sees of drawing.

import { Box3, Matrix4, PerspectiveCamera, Ray, Raycaster, Scene, Vector2, Vector3, WebGLRenderer } from "three";

import type { Frame, Handle, Replica } from "../replica";

export interface Hit {
  entity: Handle;
  /** In the world's frame. */
  point: Vector3;
  distance: number;
}

/** Draws a replica on a canvas. It reads the replica and never writes to it. */
export class Stage {
  readonly renderer: WebGLRenderer;
  readonly scene = new Scene();
  /** The caller moves it, or puts it under a rig of its own in `scene`. */
  readonly camera = new PerspectiveCamera(55, 1, 0.05, 2000);
  /** Whether moving entities with no shape leave trails. */
  trails = false;
  /** Outlined. */
  selected: Handle | undefined;
  /** The user's own avatar: neither it nor anything under it is drawn or picked. */
  hidden: Handle | undefined;

  constructor(
    canvas: HTMLCanvasElement,
    private replica: Replica,
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true });
  }

  /** Shows another replica, as after a gateway. The renderer, and so an XR session, carries on. */
  setReplica(replica: Replica): void {
    this.replica = replica;
  }

  /**
   * Takes every frame of the replica from its first, and follows the camera and the canvas's size. Call it
   * once a frame, after moving the camera. It says whether the picture has changed.
   */
  update(_frame: Frame): boolean {
    return true;
  }

  render(): void {
    this.renderer.render(this.scene, this.camera);
  }

  /** The nearest entity drawn at a point of the window, as in a pointer event. */
  pick(clientX: number, clientY: number): Hit | undefined {
    return this.pickAlong(this.rayAt(clientX, clientY));
  }

  pickAlong(_ray: Ray): Hit | undefined {
    return undefined;
  }

  /** The ray from the camera through a point of the window. */
  rayAt(clientX: number, clientY: number): Ray {
    const { left, top, width, height } = this.renderer.domElement.getBoundingClientRect();
    const point = new Vector2(((clientX - left) / width) * 2 - 1, 1 - ((clientY - top) / height) * 2);
    const caster = new Raycaster();
    caster.setFromCamera(point, this.camera);
    return caster.ray;
  }

  /** From an entity's frame to the world's, as last drawn. */
  worldMatrix(_entity: Handle): Matrix4 | undefined {
    return undefined;
  }

  /** In the world's frame, of an entity and all under it, or of everything. It may be empty. */
  bounds(_entity?: Handle): Box3 {
    return new Box3();
  }

  /**
   * Puts the camera where it shows an entity, or else the world, by its first viewpoint if it has
   * one. Gives the point to orbit. Call it on arrival, and again when `isLoading` ends.
   */
  frame(_entity?: Handle): Vector3 {
    this.camera.position.set(0, 2, 6);
    this.camera.lookAt(0, 1, 0);
    return new Vector3(0, 1, 0);
  }

  /** Whether models, images or a backlog of entities are still being made ready. */
  get isLoading(): boolean {
    return false;
  }

  dispose(): void {
    this.renderer.dispose();
  }
}
