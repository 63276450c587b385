// The mouse or a finger on the canvas: a click selects, and a drag of the selection carries it.

import { Plane, Vector3 } from "three";

import type { App, Feature } from "../app";
import type { Hit } from "../draw/stage";
import type { Hand } from "./hand";
import type { Navigation } from "./navigation";

/** In pixels. A press that moves less is a click. */
const SLOP = 4;
/** The sine of the flattest angle at which a drag follows the ground. */
const GRAZING = 0.12;
/** Near the horizon a pixel is a long way, so one drag stays within this many times the distance. */
const MAX_THROW = 8;

interface Press {
  pointer: number;
  x: number;
  y: number;
  hit: Hit | undefined;
  /** Where the point that is held has got to, if the press is on the selection. */
  held: Vector3 | undefined;
  hasMoved: boolean;
}

export class Pointer implements Feature {
  private press: Press | undefined;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
    private readonly hand: Hand,
  ) {
    const { canvas, stage } = app;
    // This must decide before the camera's controls see the press.
    canvas.addEventListener("pointerdown", (event) => this.down(event), { capture: true });
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.up(event));
    canvas.addEventListener("pointercancel", () => this.end());
    canvas.addEventListener("dblclick", (event) => {
      const hit = stage.pick(event.clientX, event.clientY);
      if (hit) navigation.show(hit.entity);
    });
  }

  enter(): void {
    this.end();
  }

  private down(event: PointerEvent): void {
    if (event.button !== 0 || !event.isPrimary) return this.end();
    const hit = this.app.stage.pick(event.clientX, event.clientY);
    const held = hit && this.hand.canGrab(hit) ? hit.point.clone() : undefined;
    this.press = { pointer: event.pointerId, x: event.clientX, y: event.clientY, hit, held, hasMoved: false };
    if (held) {
      this.navigation.followsPointer = false;
      this.app.canvas.setPointerCapture(event.pointerId);
    }
  }

  private move(event: PointerEvent): void {
    const { press } = this;
    if (press?.pointer !== event.pointerId) return;
    if (!press.hasMoved) {
      press.hasMoved = Math.hypot(event.clientX - press.x, event.clientY - press.y) > SLOP;
      if (press.hasMoved && press.held) this.hand.grab(press.held);
    }
    if (!press.held || !press.hit || !this.hand.isHolding) return;
    this.app.canvas.classList.add("carrying");

    const { stage } = this.app;
    const towards = press.held.clone().sub(this.navigation.eye).normalize();
    const isLevel = !event.shiftKey && Math.abs(towards.y) > GRAZING;
    const normal = isLevel
      ? new Vector3(0, 1, 0)
      : stage.camera.getWorldDirection(new Vector3()).setY(0).normalize();
    const plane = new Plane().setFromNormalAndCoplanarPoint(normal, press.held);
    const point = stage.rayAt(event.clientX, event.clientY).intersectPlane(plane, new Vector3());
    if (!point || point.distanceTo(press.hit.point) > MAX_THROW * press.hit.distance) return;
    if (event.shiftKey) press.held.setY(point.y);
    else if (isLevel) press.held.copy(point);
    else press.held.copy(point.setY(press.held.y));
    this.hand.carryTo(press.held);
  }

  private up(event: PointerEvent): void {
    if (this.press?.pointer !== event.pointerId) return;
    if (!this.press.hasMoved) this.hand.click(this.press.hit);
    this.end();
  }

  private end(): void {
    this.press = undefined;
    this.hand.release();
    this.navigation.followsPointer = true;
    this.app.canvas.classList.remove("carrying");
  }
}
