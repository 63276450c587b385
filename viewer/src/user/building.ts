// Adding primitives, and deleting entities.

import { Color, Euler, Quaternion } from "three";

import type { App } from "../app";
import { type Handle, ROOT, type Value } from "../replica";
import { ask, notify } from "../ui/notices";
import type { Navigation } from "./navigation";

export const PRIMITIVES = ["box", "sphere", "cylinder", "cone", "text"] as const;
export type Primitive = (typeof PRIMITIVES)[number];

/** Its size, as a share of its distance, so that it is visible in a world of any scale. */
const APPARENT_SIZE = 0.12;

const round = (value: number) => Number(value.toPrecision(2));

/** Adds a shape in the middle of the view, on whatever is there. Gives its id. */
export function addPrimitive(app: App, navigation: Navigation, kind: Primitive): string | undefined {
  const { peer, stage, canvas } = app;
  const { eye, focus } = navigation;
  const hit = stage.pick(canvas.clientWidth / 2, canvas.clientHeight / 2);
  const isNear = hit !== undefined && hit.distance < 2 * eye.distanceTo(focus);
  const point = isNear ? hit.point.clone() : focus;
  const size = round(point.distanceTo(eye) * APPARENT_SIZE);
  if (isNear) point.lerp(eye, APPARENT_SIZE).y += size / 4;

  const dimensions: Record<Primitive, Record<string, Value>> = {
    box: { size },
    sphere: { radius: size / 2 },
    cylinder: { radius: size / 2, height: size },
    cone: { radius: size / 2, height: size },
    text: { text: "Hello", size: size / 2 },
  };
  const colour = `#${new Color().setHSL(Math.random(), 0.7, 0.45).getHexString()}`;
  const yaw = kind === "text" ? Math.atan2(eye.x - point.x, eye.z - point.z) : 0;
  let name: string = kind;
  for (let number = 2; peer.findPath(`/${name}`) !== undefined; number++) name = `${kind}-${number}`;

  let id: string | undefined;
  app.edit(() => {
    id = peer.create(ROOT, {
      name,
      types: [`a3dl:object3D.${kind}`],
      properties: { ...dimensions[kind], colour, roughness: 0.5 },
      at: {
        position: point.toArray(),
        rotation: new Quaternion().setFromEuler(new Euler(0, yaw, 0)).toArray(),
      },
    });
  });
  return id;
}

/** There is no undoing it, so the user is asked if more than the one entity would go. */
export async function deleteEntity(app: App, entity: Handle): Promise<void> {
  const { peer } = app;
  const id = peer.id(entity);
  if (peer.isEphemeral(entity)) return notify("It goes when its peer leaves.");
  if (peer.childCount(entity) > 0) {
    const text = "Everything under it goes too, for everyone, and cannot be brought back.";
    if (!(await ask({ title: `Delete ${peer.name(entity)}?`, text, action: "Delete" }))) return;
  }
  if (app.peer === peer) app.edit(() => peer.destroy(id));
}
