// The page's loop, and what its features share.

import { Stage } from "./draw/stage";
import { Refused } from "./peer/module";
import type { Message, Peer } from "./peer/peer";
import type { Visit } from "./peer/visit";
import type { Frame, Handle } from "./replica";
import { notify } from "./ui/notices";

const TICK = 250;
/** A longer frame is a pause, and moves the user no further. */
const LONGEST_STEP = 0.25;

/** A part of the page. `main.ts` lists them. */
export interface Feature {
  /** The user is in a world, the first or another. Handles and ids from before mean nothing. */
  enter?(): void;
  /** Before each frame: the time to move the camera, and to write. */
  steer?(seconds: number): void;
  /** After the stage has taken a frame. A hidden tab has no frames. */
  update?(frame: Frame): void;
  /** Each time that the peer has run, and so may have packets. */
  run?(): void;
  /** Four times a second, in a hidden tab too. */
  tick?(): void;
  hear?(message: Message): void;
  /** The selection has changed. */
  select?(): void;
}

export class App {
  readonly stage: Stage;
  private features: Feature[] = [];
  private lastFrame = 0;
  private lastTick = 0;
  private isStale = true;

  constructor(
    readonly canvas: HTMLCanvasElement,
    public visit: Visit,
  ) {
    this.stage = new Stage(canvas, visit.peer);
  }

  get peer(): Peer {
    return this.visit.peer;
  }

  get selected(): Handle | undefined {
    return this.stage.selected;
  }

  start(features: Feature[]): void {
    this.features = features;
    this.begin();
    this.stage.renderer.setAnimationLoop(() => this.drawFrame());
    addEventListener("pagehide", () => {
      this.stage.renderer.setAnimationLoop(null);
      this.visit.end();
    });
    // A page that comes back from the history has left its world.
    addEventListener("pageshow", (event) => event.persisted && location.reload());
    addEventListener("beforeunload", (event) => {
      if (this.visit.hasUnconfirmedEdits && !this.visit.isOnline) event.preventDefault();
    });
    // Browsers freeze hidden tabs, but not those that hold a lock.
    void navigator.locks?.request("peer", { mode: "shared" }, () => new Promise(() => {}));
  }

  /** Leaves this world for that of a visit that has started. */
  moveTo(visit: Visit): void {
    this.select(undefined);
    this.visit.end();
    this.visit = visit;
    this.stage.setReplica(visit.peer);
    this.begin();
  }

  select(entity: Handle | undefined): void {
    if (entity === this.selected) return;
    this.stage.selected = entity;
    for (const feature of this.features) feature.select?.();
  }

  /** Runs something that the core may refuse, and if it does tells the user why. Says whether it ran. */
  attempt(action: (peer: Peer) => void): boolean {
    try {
      action(this.peer);
      return true;
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      notify(error.message);
      return false;
    }
  }

  /** The same for a lasting change, which the user must not lose by leaving. */
  edit(action: (peer: Peer) => void): boolean {
    this.visit.noteEdit();
    return this.attempt(action);
  }

  /** Has the next frame drawn, for a change that the stage does not know of. */
  redraw(): void {
    this.isStale = true;
  }

  private begin(): void {
    for (const feature of this.features) feature.enter?.();
    this.visit.onRun = () => this.attend();
    this.redraw();
  }

  private attend(): void {
    for (const message of this.peer.takeMessages()) {
      for (const feature of this.features) feature.hear?.(message);
    }
    for (const feature of this.features) feature.run?.();
    if (performance.now() - this.lastTick < TICK) return;
    this.lastTick = performance.now();
    this.visit.confirmEdits();
    for (const feature of this.features) feature.tick?.();
  }

  private drawFrame(): void {
    const now = performance.now();
    const seconds = Math.min((now - this.lastFrame) / 1000, LONGEST_STEP);
    this.lastFrame = now;
    for (const feature of this.features) feature.steer?.(seconds);
    const frame = this.peer.frame();
    if (frame.changes.some(({ kind, entity }) => kind === "removed" && entity === this.selected)) {
      this.select(undefined);
    }
    const hasChanged = this.stage.update(frame);
    for (const feature of this.features) feature.update?.(frame);
    if (hasChanged || this.isStale || this.stage.renderer.xr.isPresenting) this.stage.render();
    this.isStale = false;
  }
}
