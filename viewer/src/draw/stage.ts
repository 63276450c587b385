// What the rest of the page sees of drawing.

import {
  Box3,
  Matrix4,
  PerspectiveCamera,
  type Ray,
  Raycaster,
  Scene,
  Vector2,
  Vector3,
  WebGLRenderer,
} from "three";

import { type Frame, type Handle, type Replica, ROOT } from "../replica";
import { firstViewpoint, mainBounds, standAt, standBack } from "./framing";
import type { Picture } from "./memo";
import { Scenery } from "./scenery";
import { Selection } from "./selection";
import { Setting } from "./setting";

const FOV = 55;
const LEAST_NEAR = 1 / 32;
/** The precision of depth follows from the near plane, so the far one can be very far. */
const FAR_TO_NEAR = 2 ** 21;
/** How often the extent of a changing world is measured. */
const SURVEY_MS = 1000;
const MAX_PIXEL_RATIO = 2;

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
  readonly camera = new PerspectiveCamera(FOV);
  /** Whether moving entities with no shape leave trails. */
  trails = false;
  /** Outlined. */
  selected: Handle | undefined;
  /** The user's own avatar: neither it nor anything under it is drawn or picked. */
  hidden: Handle | undefined;

  private scenery: Scenery;
  private readonly setting: Setting;
  private readonly selection = new Selection();
  private readonly viewer = new Vector3();
  private readonly extent = new Box3();
  private readonly scratch = { box: new Box3(), point: new Vector3(), size: new Vector2() };
  private readonly last = {
    view: new Matrix4(),
    lens: new Matrix4(),
    selected: undefined as Handle | undefined,
  };
  private surveyDue = 0;
  private isSurveyed = false;
  private mustDraw = true;

  /** The canvas takes its size from its style. */
  constructor(
    canvas: HTMLCanvasElement,
    private replica: Replica,
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true });
    this.setting = new Setting(this.scene, this.renderer);
    this.scenery = new Scenery(replica);
    this.scene.add(this.scenery.group, this.selection);
    canvas.addEventListener("webglcontextrestored", this.restore);
    this.fitCanvas();
    this.frame();
  }

  /** Shows another replica, as after a gateway. The renderer, and so an XR session, carries on. */
  setReplica(replica: Replica): void {
    this.scenery.dispose();
    this.replica = replica;
    this.scenery = new Scenery(replica);
    this.scene.add(this.scenery.group);
    this.selected = this.hidden = undefined;
    this.setting.level = this.surveyDue = 0;
    this.mustDraw = true;
  }

  /**
   * Takes every frame of the replica from its first, and follows the camera and the canvas's size.
   * Call it after moving the camera. It says whether the picture has changed.
   */
  update(frame: Frame): boolean {
    const { camera, last, scenery } = this;
    this.fitCanvas();
    camera.getWorldPosition(this.viewer);
    scenery.tree.hide(this.hidden);
    const hasWorldChanged = scenery.update(frame, this.viewer, this.trails);
    if (hasWorldChanged) this.isSurveyed = false;
    const hasExtentChanged = !this.isSurveyed && performance.now() >= this.surveyDue && this.survey();
    const hasViewChanged =
      !last.view.equals(camera.matrixWorld) || !last.lens.equals(camera.projectionMatrix);
    const hasChanged =
      hasWorldChanged ||
      hasExtentChanged ||
      hasViewChanged ||
      this.mustDraw ||
      this.selected !== last.selected;
    if (!hasChanged) return this.renderer.xr.isPresenting;

    const { box } = this.scratch;
    this.selection.surround(
      this.selected === undefined ? box.makeEmpty() : scenery.bounds(this.selected, box),
    );
    this.fitDepth();
    last.view.copy(camera.matrixWorld);
    last.lens.copy(camera.projectionMatrix);
    last.selected = this.selected;
    this.mustDraw = false;
    return true;
  }

  render(): void {
    this.renderer.render(this.scene, this.camera);
  }

  /** Covers an entity with live video, or ends that. It must be ended when the entity is removed. */
  setPicture(entity: Handle, picture: Picture | undefined): void {
    this.scenery.memos.setPicture(entity, picture);
  }

  /** The nearest entity drawn at a point of the window, as in a pointer event. */
  pick(clientX: number, clientY: number): Hit | undefined {
    return this.pickAlong(this.rayAt(clientX, clientY));
  }

  pickAlong(ray: Ray): Hit | undefined {
    const met = this.scenery.meet(new Raycaster(ray.origin, ray.direction));
    return met && { entity: met[0], distance: met[1], point: ray.at(met[1], new Vector3()) };
  }

  /** The ray from the camera through a point of the window. */
  rayAt(clientX: number, clientY: number): Ray {
    const { left, top, width, height } = this.renderer.domElement.getBoundingClientRect();
    const point = new Vector2(((clientX - left) / width) * 2 - 1, 1 - ((clientY - top) / height) * 2);
    const caster = new Raycaster();
    this.camera.updateWorldMatrix(true, false);
    caster.setFromCamera(point, this.camera);
    return caster.ray;
  }

  /** From an entity's frame to the world's, as last drawn. */
  worldMatrix(entity: Handle): Matrix4 | undefined {
    const { tree } = this.scenery;
    return tree.has(entity) ? tree.matrix(entity, new Matrix4()) : undefined;
  }

  /** In the world's frame, of an entity and all under it, or of everything. It may be empty. */
  bounds(entity: Handle = ROOT): Box3 {
    return this.scenery.bounds(entity, new Box3());
  }

  /**
   * Puts the camera where it shows an entity, or else the world, by its first viewpoint if it has
   * one. Gives the point to orbit. Call it on arrival, and again when `isLoading` ends.
   */
  frame(entity?: Handle): Vector3 {
    const { scenery, camera } = this;
    const top = entity !== undefined && scenery.tree.has(entity) ? entity : ROOT;
    const viewpoint = top === ROOT ? firstViewpoint(scenery, this.replica) : top;
    const fov = viewpoint === undefined ? undefined : scenery.lookOf(viewpoint)?.fov;
    const bounds = mainBounds(scenery, this.replica, fov === undefined ? top : ROOT);
    if (bounds.isEmpty()) {
      const place = scenery.tree.position(top, new Vector3());
      bounds.set(new Vector3(-2, 0, -2).add(place), new Vector3(2, 2, 2).add(place));
    }
    // A model that is centred on its origin stands on the ground, and a floor's thickness is ignored.
    if (top === ROOT) this.setting.level = bounds.min.y < -0.15 * Math.abs(bounds.max.y) ? bounds.min.y : 0;
    camera.fov = FOV;
    const target =
      fov === undefined
        ? standBack(camera, bounds)
        : standAt(camera, this.worldMatrix(viewpoint!)!, fov, bounds);
    camera.updateProjectionMatrix();
    [this.surveyDue, this.isSurveyed, this.mustDraw] = [0, false, true];
    return target;
  }

  /** Whether models, images or a backlog of entities are still being made ready. */
  get isLoading(): boolean {
    return this.scenery.isLoading;
  }

  dispose(): void {
    this.renderer.domElement.removeEventListener("webglcontextrestored", this.restore);
    for (const part of [this.scenery, this.selection, this.setting, this.renderer]) part.dispose();
  }

  private readonly restore = () => {
    this.setting.relight();
    this.mustDraw = true;
  };

  private fitCanvas(): void {
    const { renderer, camera } = this;
    const { clientWidth: width, clientHeight: height } = renderer.domElement;
    const ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    const size = renderer.getSize(this.scratch.size);
    const fits = size.x === width && size.y === height && renderer.getPixelRatio() === ratio;
    if (renderer.xr.isPresenting || width * height === 0 || (fits && camera.aspect === width / height))
      return;
    renderer.setDrawingBufferSize(width, height, ratio);
    camera.aspect = width / height;
    camera.updateProjectionMatrix();
    this.mustDraw = true;
  }

  /** Says whether the world's extent has changed. */
  private survey(): boolean {
    const bounds = this.scenery.bounds(ROOT, this.scratch.box);
    const hasChanged = !bounds.equals(this.extent);
    this.extent.copy(bounds);
    [this.isSurveyed, this.surveyDue] = [true, performance.now() + SURVEY_MS];
    return hasChanged;
  }

  /** Fits the planes of the camera and the shadows to the world, which may be a hand or a city. */
  private fitDepth(): void {
    const { camera, extent, viewer, setting } = this;
    const height = Math.abs(viewer.y - setting.level);
    const gap = extent.isEmpty() ? height : extent.distanceToPoint(viewer);
    const near = Math.max(LEAST_NEAR, 2 ** Math.floor(Math.log2(Math.min(gap, height) / 50)));
    if (near !== camera.near) {
      [camera.near, camera.far] = [near, near * FAR_TO_NEAR];
      camera.updateProjectionMatrix();
    }
    const across = extent.getSize(this.scratch.point).length();
    const reach = Math.min(gap + across * 1.5, Math.max(40, gap * 4, height * 8));
    const { width, height: tall } = this.renderer.domElement;
    setting.follow(viewer, Math.max(reach, near * 4), Math.max(width, tall));
  }
}
