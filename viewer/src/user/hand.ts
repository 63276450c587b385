// Clicking, grabbing and carrying entities, for a pointer or a controller.

import { Matrix4, Vector3 } from "three";

import type { App, Feature } from "../app";
import type { Hit } from "../draw/stage";
import type { Handle } from "../replica";
import type { Avatar } from "./avatar";

interface Hold {
  id: string;
  /** From the point that is held to the entity's origin, in the world's frame. */
  offset: Vector3;
}

export class Hand implements Feature {
  private hold: Hold | undefined;

  constructor(
    private readonly app: App,
    private readonly avatar: Avatar,
  ) {}

  get isHolding(): boolean {
    return this.hold !== undefined;
  }

  /** Selects what was hit, and tells its listeners. */
  click(hit: Hit | undefined): void {
    this.app.select(hit?.entity);
    if (hit)
      this.app.attempt((peer) =>
        peer.say(hit.entity, this.avatar.id, "select", { point: hit.point.toArray() }),
      );
  }

  /** Only the selection can be grabbed, so that looking around never moves anything. */
  canGrab(hit: Hit): boolean {
    const { peer, selected } = this.app;
    let entity: Handle | undefined = hit.entity;
    while (entity !== undefined && entity !== selected) entity = peer.parent(entity);
    return entity !== undefined && !peer.isEphemeral(entity);
  }

  /** Grabs the selection at a point, unless another peer holds it. */
  grab(point: Vector3): void {
    const { selected, stage } = this.app;
    const matrix = selected === undefined ? undefined : stage.worldMatrix(selected);
    if (selected === undefined || !matrix) return;
    this.app.attempt((peer) => {
      peer.own(selected);
      this.hold = { id: peer.id(selected), offset: new Vector3().setFromMatrixPosition(matrix).sub(point) };
    });
  }

  /** Brings the point that is held to another. It lets go if another peer has won the grab. */
  carryTo(point: Vector3): void {
    if (!this.hold) return;
    const { id, offset } = this.hold;
    const parent = this.app.peer.parent(id);
    const frame = parent === undefined ? undefined : this.app.stage.worldMatrix(parent);
    const position = point
      .clone()
      .add(offset)
      .applyMatrix4((frame?.clone() ?? new Matrix4()).invert())
      .toArray();
    if (!position.every(Number.isFinite)) return;
    if (!this.app.edit((peer) => peer.place(id, { position }))) this.release();
  }

  release(): void {
    if (this.hold) this.app.peer.release(this.hold.id);
    this.hold = undefined;
  }

  select(): void {
    this.release();
  }
}
