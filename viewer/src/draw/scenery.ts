// Keeping a group of three.js objects in step with one replica.

import { Box3, Group, type Object3D, type Raycaster, Vector3 } from "three";

import { type Frame, type Handle, type Replica, ROOT } from "../replica";
import { Batches } from "./batches";
import { Census } from "./census";
import { Drawn } from "./drawn";
import { BLANK, type Look, readLook } from "./look";
import { Markers } from "./markers";
import { Memos, Scope } from "./memo";
import { Trails } from "./trails";
import { AFFINE, EVERY_CHILD, grown, NONE, SHOWN, Tree } from "./tree";

/** How long a frame may spend on reading looks. The rest wait for later frames. */
const BUILDING_MS = 12;
/** While looks wait, a count would be wrong as soon as it was made. */
const BACKLOG_CENSUS_MS = 1000;
/** Matrices are relative to a point that is never further than this from the viewer. */
const ORIGIN_METRES = 2000;
/** Only the nearest of each kind are used: every light costs in every pixel, and tags hide things. */
const MOST: Record<string, number> = { PointLight: 8, SpotLight: 4, DirectionalLight: 2, Sprite: 48 };

/** How many carriers a frame asks whether they are stubs. */
const STUB_CHECKS = 16;
const UNBATCHED = 255;

const box = new Box3();
const point = new Vector3();

export class Scenery {
  readonly group = new Group();
  readonly tree: Tree;
  readonly memos: Memos;
  private readonly batches = new Batches(this.group);
  private readonly trails = new Trails(this.group);
  private readonly census: Census;
  private readonly markers: Markers;
  private readonly lasting: Scope;
  private readonly drawn: (Drawn | undefined)[] = [];
  /** For each entity, the state in which its batches are all there is to place; else `UNBATCHED`. */
  private batchedIn = new Uint8Array(0);
  /** Those that have more than parts, and need more than placing. */
  private readonly special = new Set<Drawn>();
  private readonly outdated = new Set<Handle>();
  /** The scopes of looks that wait for an image or a model, while the last look still shows. */
  private readonly waiting = new Map<Handle, Scope>();
  /** Entities that are stubs, or may become one. */
  private readonly carriers = new Set<Handle>();
  /** The morph weights that animations give. */
  private readonly weights = new Map<Handle, number[]>();
  private readonly viewer = new Vector3();
  private extras: Object3D[] = [];
  private countedAt = -Infinity;

  constructor(private readonly replica: Replica) {
    this.tree = new Tree(replica);
    this.memos = new Memos(replica);
    this.census = new Census(this.tree);
    this.lasting = new Scope(this.memos, () => {});
    this.markers = new Markers(this.lasting, this.tree, this.group, this.trails);
  }

  get isLoading(): boolean {
    return this.outdated.size + this.waiting.size > 0;
  }

  /** Says whether the picture has changed. */
  update(frame: Frame, viewer: Vector3, hasTrails: boolean): boolean {
    const { tree } = this;
    this.memos.sweep();
    this.trails.begin(hasTrails);
    let hasChanged = this.takeChanges(frame);
    hasChanged = this.buildLooks() || hasChanged;
    const hasViewerMoved = this.follow(viewer);
    tree.settle();
    if (hasViewerMoved || tree.movedCount > 0) this.chooseLevels();
    hasChanged = this.recount() || hasChanged;

    this.placeMoved();
    hasChanged ||= tree.movedCount > 0;
    hasChanged ||= frame.weights.length > 0;
    if (hasChanged) this.morph(frame);
    if (hasChanged || hasViewerMoved) this.placeSpecial();
    this.batches.flush();
    this.markers.flush();
    return this.trails.flush() || hasChanged;
  }

  lookOf(entity: Handle): Look | undefined {
    return this.drawn[entity]?.look;
  }

  /** Widens a box to hold what is drawn for one entity, without what is under it. */
  expand(entity: Handle, bounds: Box3): Box3 {
    this.drawn[entity]?.expand(bounds);
    this.markers.expand(entity, bounds);
    return bounds;
  }

  bounds(top: Handle, bounds: Box3): Box3 {
    bounds.makeEmpty();
    if (!this.tree.has(top)) return bounds;
    for (let entity = top; entity !== NONE; entity = this.tree.after(entity, top))
      this.expand(entity, bounds);
    return bounds;
  }

  /** The first entity along a ray, and how far along it is. */
  meet(caster: Raycaster): [Handle, number] | undefined {
    const { ray, params } = caster;
    let [first, nearest] = [NONE, Infinity];
    for (let entity = ROOT; entity !== NONE; entity = this.tree.after(entity, ROOT)) {
      let distance = this.markers.meet(entity, ray);
      this.drawn[entity]?.expand(box.makeEmpty());
      if (this.drawn[entity] && !box.isEmpty()) {
        // Points and lines have no width to hit.
        const slack = box.getCenter(point).distanceTo(ray.origin) * 0.005;
        params.Line.threshold = params.Points.threshold = slack;
        const isNear =
          box.expandByScalar(slack).distanceToPoint(ray.origin) < nearest && ray.intersectsBox(box);
        if (isNear) distance = Math.min(distance, this.drawn[entity]!.meet(caster));
      }
      if (distance < nearest) [first, nearest] = [entity, distance];
    }
    return first === NONE ? undefined : [first, nearest];
  }

  dispose(): void {
    for (let entity = 0; entity < this.drawn.length; entity++) this.forget(entity);
    this.batches.flush();
    this.markers.flush();
    this.lasting.release();
    this.memos.sweep();
    this.trails.dispose();
    this.group.removeFromParent();
  }

  private takeChanges(frame: Frame): boolean {
    const { tree, memos } = this;
    tree.apply(frame, (parent) => {
      memos.noticeChildren(parent);
      // Its group may have been left.
      if (parent !== ROOT && tree.firstChild[parent] === NONE) this.carriers.add(parent);
    });
    this.checkStubs();
    while (this.drawn.length < tree.capacity) this.drawn.push(undefined);
    this.batchedIn = grown(this.batchedIn, tree.capacity, UNBATCHED);
    let hasRemovals = false;
    for (const change of frame.changes) {
      const { kind, entity } = change;
      if (kind === "removed") this.forget(entity);
      else if (!tree.has(entity)) continue;
      hasRemovals ||= kind === "removed";
      memos.notice(change);
      // A move may be a new name, which a tag shows, or a change to its group.
      if (kind === "added" || kind === "moved") this.outdated.add(entity);
    }
    return hasRemovals;
  }

  /** No change tells of a group being joined or left, so carriers are asked in turn. */
  private checkStubs(): void {
    const { carriers, replica } = this;
    for (let left = Math.min(carriers.size, STUB_CHECKS); left > 0; left--) {
      const entity = carriers.values().next().value!;
      carriers.delete(entity);
      if (!this.tree.has(entity)) continue;
      const isStub = replica.isStub(entity);
      if (isStub !== (this.lookOf(entity)?.outline !== undefined)) this.outdated.add(entity);
      if (isStub || replica.bounds(entity)) carriers.add(entity);
    }
  }

  private buildLooks(): boolean {
    if (this.outdated.size === 0) return false;
    const deadline = performance.now() + BUILDING_MS;
    for (const entity of this.outdated) {
      this.outdated.delete(entity);
      this.buildLook(entity);
      if (performance.now() > deadline) break;
    }
    return true;
  }

  private buildLook(entity: Handle): void {
    const scope = new Scope(this.memos, () => this.outdated.add(entity));
    let look = BLANK;
    try {
      look = readLook(scope.read(entity));
    } catch (error) {
      this.memos.warn(error);
    }
    if (look.outline) this.carriers.add(entity);
    this.census.enter(entity, look, scope.isWaiting);
    this.tree.conceal(entity, look.isAsset === true);
    this.tree.setBillboard(entity, look.axis);
    if (!look.detail) this.tree.choose(entity, look.choice);
    this.waiting.get(entity)?.release();
    this.waiting.delete(entity);
    if (scope.isWaiting) return void this.waiting.set(entity, scope);

    this.undraw(entity);
    const drawn = (this.drawn[entity] = new Drawn(entity, look, scope, this.tree, this.batches));
    drawn.cover(look.parts.length > 0 || this.census.hasShapeUnder(entity));
    if (look.light || look.tag || look.detail || look.standIn || drawn.hasSkin) this.special.add(drawn);
    this.tree.touch(entity);
  }

  private undraw(entity: Handle): void {
    const drawn = this.drawn[entity];
    this.batchedIn[entity] = UNBATCHED;
    if (drawn === undefined) return;
    drawn.clear();
    drawn.scope.release();
    this.special.delete(drawn);
    this.drawn[entity] = undefined;
  }

  private forget(entity: Handle): void {
    this.undraw(entity);
    this.markers.remove(entity);
    this.weights.delete(entity);
    this.census.enter(entity, undefined);
    this.waiting.get(entity)?.release();
    this.waiting.delete(entity);
    this.outdated.delete(entity);
  }

  /** Says whether the viewer has moved. */
  private follow(viewer: Vector3): boolean {
    if (this.viewer.equals(viewer)) return false;
    this.viewer.copy(viewer);
    this.tree.setViewer(viewer);
    if (this.group.position.distanceTo(viewer) > ORIGIN_METRES) {
      this.group.position.copy(viewer).round();
      this.trails.clear();
      this.tree.touch(ROOT);
    }
    return true;
  }

  private chooseLevels(): void {
    const { tree } = this;
    for (const { entity, look } of this.special) {
      if (!look.detail) continue;
      const { ranges, levels } = look.detail;
      const scale = point.fromArray(tree.world, entity * AFFINE).length();
      const distance = tree.position(entity, point).distanceTo(this.viewer) / scale;
      let level = 0;
      while (level < levels.length - 1 && level < ranges.length && distance >= ranges[level]) level++;
      if (level === ranges.length) level = levels.length - 1;
      tree.choose(entity, levels[level] ?? EVERY_CHILD);
    }
    tree.settle();
  }

  private recount(): boolean {
    if (!this.census.isDue) return false;
    const now = performance.now();
    if (this.outdated.size > 0 && now < this.countedAt + BACKLOG_CENSUS_MS) return false;
    this.countedAt = now;
    this.census.count();
    this.markers.assign(this.census.sizes);
    for (const drawn of this.special) {
      if (!drawn.look.standIn) continue;
      drawn.cover(drawn.look.parts.length > 0 || this.census.hasShapeUnder(drawn.entity));
      this.place(drawn.entity);
    }
    return true;
  }

  private placeMoved(): void {
    const { batches, markers, batchedIn } = this;
    const { moved, movedCount, state, world } = this.tree;
    for (let i = 0; i < movedCount; i++) {
      const entity = moved[i];
      if (batchedIn[entity] === state[entity]) batches.place(entity, world, entity * AFFINE);
      else this.place(entity);
      markers.place(entity);
    }
  }

  private place(entity: Handle): void {
    this.batchedIn[entity] = this.drawn[entity]?.place() ? this.tree.state[entity] : UNBATCHED;
  }

  private morph(frame: Frame): void {
    for (const [entity, weights] of frame.weights) {
      if (weights) this.weights.set(entity, weights);
      else if (this.weights.delete(entity)) this.drawn[entity]?.morph(null);
    }
    // Any of them may have been put on the stage anew.
    for (const [entity, weights] of this.weights) this.drawn[entity]?.morph(weights);
  }

  /** Poses skins, and puts the nearest lights and tags on the stage. */
  private placeSpecial(): void {
    const candidates: [number, Object3D, Drawn][] = [];
    for (const drawn of this.special) {
      const { entity, look } = drawn;
      if ((this.tree.state[entity] & SHOWN) === 0) continue;
      if (drawn.hasSkin) drawn.poseSkins();
      if (!look.light && !look.tag) continue;
      const distance = this.tree.position(entity, point).distanceTo(this.viewer);
      for (const object of [look.light, look.tag]) if (object) candidates.push([distance, object, drawn]);
    }
    const counts: Record<string, number> = {};
    const chosen = candidates
      .sort(([a], [b]) => a - b)
      .filter(([, { type }]) => (counts[type] = (counts[type] ?? 0) + 1) <= MOST[type]);
    const extras = chosen.map(([, object]) => object);
    for (const object of this.extras) if (!extras.includes(object)) object.removeFromParent();
    this.extras = extras;
    for (const [, object, drawn] of chosen) {
      if (object.parent === null) this.group.add(object);
      object.matrixAutoUpdate = object === drawn.look.tag;
      if (object === drawn.look.light) drawn.placeObject(object);
      else if (!this.bounds(drawn.entity, box).isEmpty())
        box.getCenter(object.position).setY(box.max.y).sub(this.group.position);
    }
  }
}
