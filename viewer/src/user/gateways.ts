// Going through gateways. Any member can put one anywhere, so the user is always asked first.

import { Vector3 } from "three";

import type { App, Feature } from "../app";
import { Refused } from "../peer/module";
import type { Gateway } from "../peer/peer";
import { Barred, type Following, type Visit } from "../peer/visit";
import type { Handle } from "../replica";
import { el } from "../ui/dom";
import { ask, notify } from "../ui/notices";
import type { Navigation } from "./navigation";

export const GATEWAY = "a3dl:gateway";
/** How near the user must walk, in metres. */
const THRESHOLD = 0.75;
/** From the eyes down to the middle of the body. */
const WAIST = 0.7;
/** How long to wait for the edits here to be confirmed, and for the line to the other world. */
const PATIENCE = 10_000;

async function until(condition: () => boolean): Promise<boolean> {
  const deadline = performance.now() + PATIENCE;
  while (!condition() && performance.now() < deadline)
    await new Promise((resolve) => setTimeout(resolve, 50));
  return condition();
}

export class Gateways implements Feature {
  private lastWaist: Vector3 | undefined;
  /** The one that the user is standing in, which asks only once. */
  private inside: Handle | undefined;
  private isBusy = false;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
  ) {}

  enter(): void {
    this.lastWaist = this.inside = undefined;
  }

  update(): void {
    if (!this.navigation.isOnFoot) return;
    const waist = this.navigation.eye;
    waist.y -= WAIST;
    const last = this.lastWaist ?? waist;
    this.lastWaist = waist;
    if (last.equals(waist)) return;
    const near = this.app.peer.ofType(GATEWAY).find((gateway) => this.isNear(gateway, last, waist));
    if (near !== undefined && near !== this.inside) void this.offer(near);
    this.inside = near;
  }

  /** Asks the user whether to go through a gateway, and goes. */
  async offer(entity: Handle): Promise<void> {
    let gateway: Gateway | undefined;
    if (this.isBusy || !this.app.attempt((peer) => (gateway = peer.gateway(entity))) || !gateway) return;
    this.isBusy = true;
    try {
      await this.cross(gateway);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      notify(error.message);
    } finally {
      this.isBusy = false;
    }
  }

  /** Whether a step passed it. A slow frame's step can be longer than a gateway is deep. */
  private isNear(gateway: Handle, from: Vector3, to: Vector3): boolean {
    const { stage } = this.app;
    const matrix = stage.worldMatrix(gateway);
    if (!matrix) return false;
    const box = stage.bounds(gateway).clone().expandByPoint(new Vector3().setFromMatrixPosition(matrix));
    return [to, to.clone().lerp(from, 0.5)].some((point) => box.distanceToPoint(point) < THRESHOLD);
  }

  private async cross(gateway: Gateway): Promise<void> {
    const following: Following = { allowOpen: false, allowEmpty: false };
    const ticket = el("input", { type: "password", placeholder: "Its ticket, if it is not your own world" });
    ticket.autocomplete = "off";
    ticket.ariaLabel = "Ticket";
    const route = gateway.via.length > 0 ? ` It is reached through ${gateway.via.join(", ")}.` : "";
    let question = {
      title: `Go to ${gateway.world}?`,
      text: `This gateway leads there.${route}`,
      action: "Go",
    };

    while (await ask({ ...question, field: ticket })) {
      following.ticket = ticket.value.trim() || undefined;
      try {
        notify(`Looking for ${gateway.world}…`);
        return await this.arrive(await this.app.visit.follow(gateway, following), gateway);
      } catch (error) {
        if (!(error instanceof Barred) || !error.unless || following[error.unless]) throw error;
        following[error.unless] = true;
        const text = `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
        question =
          error.unless === "allowOpen"
            ? { title: `${gateway.world} is open`, text, action: "Go anyway" }
            : { title: `Nobody is in ${gateway.world}`, text, action: "Enter it anyway" };
      }
    }
  }

  private async arrive(visit: Visit, gateway: Gateway): Promise<void> {
    const { app } = this;
    if (visit !== app.visit) {
      const hasLine = await Promise.race([
        visit.started.then(() => true),
        until(() => visit.peer !== undefined),
      ]);
      if (!hasLine || !(await until(() => !app.visit.hasUnconfirmedEdits))) {
        visit.end();
        throw new Refused(
          hasLine ? "nobody holds your last edits yet, so leaving would lose them" : "it is out of reach",
        );
      }
      app.moveTo(visit);
    }
    this.navigation.arriveAt(`/${(gateway.at ?? "").replace(/^\/+/, "")}`);
    notify(`You are in ${visit.peer.world.name}`);
  }
}
