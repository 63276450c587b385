// The row of tools, and the keys that stand for them.

import type { App, Feature } from "../app";
import { addPrimitive, deleteEntity, PRIMITIVES } from "../user/building";
import type { Navigation } from "../user/navigation";
import { Immersion } from "../user/xr";
import { button, el, type Icon, isShortcut, setText, slot } from "./dom";

/** In a narrower window the tree starts closed. */
const ROOMY = 900;

const HINTS = {
  orbit: "Drag to orbit · right-drag to pan · scroll to zoom · click to select",
  walk: "W A S D to walk · Q E down and up · Shift to hurry · drag to look around",
  selected: "Drag it to move it · with Shift, up and down · Delete removes it · Esc deselects",
};

export class Toolbar implements Feature {
  /** The id of what was just added, which is selected once it has a handle. */
  private added: string | undefined;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
    immersion: Immersion,
  ) {
    const orbit = button("orbit", "Orbit", () => navigation.setMode("orbit"), "Orbit");
    const walk = button("walk", "Walk", () => navigation.setMode("walk"), "Walk");
    navigation.onMode = () => {
      orbit.ariaPressed = String(navigation.mode === "orbit");
      walk.ariaPressed = String(navigation.mode === "walk");
      this.select();
    };
    navigation.onMode();
    const shapes = PRIMITIVES.map((kind) =>
      button(kind, `Add a ${kind}`, () => (this.added = addPrimitive(app, navigation, kind))),
    );
    const headset = button("headset", "Enter VR", () => void immersion.toggle(), "VR");
    headset.hidden = true;
    void Immersion.isOffered().then((isOffered) => (headset.hidden = !isOffered));

    const toolbar = slot("toolbar");
    toolbar.append(
      orbit,
      walk,
      el("hr"),
      ...shapes,
      el("hr"),
      button("frame", "Show the whole world (Home)", () => navigation.show()),
      toggle("trails", "Trails", app.stage.trails, (isOn) => (app.stage.trails = isOn)),
      toggle("tree", "Entities", innerWidth >= ROOMY, (isOn) => (slot("tree").hidden = !isOn)),
      headset,
    );
    // After a click the keys are the world's again.
    toolbar.onmousedown = (event) => {
      event.preventDefault();
      (document.activeElement as HTMLElement | null)?.blur();
    };
    addEventListener("keydown", (event) => isShortcut(event) && !event.repeat && this.onKey(event));
  }

  select(): void {
    const { peer, selected } = this.app;
    const isMovable = selected !== undefined && !peer.isEphemeral(selected);
    setText(slot("hint"), HINTS[isMovable ? "selected" : this.navigation.mode]);
  }

  update(): void {
    if (this.added !== undefined) this.app.select(this.app.peer.find(this.added));
    this.added = undefined;
  }

  private onKey({ key }: KeyboardEvent): void {
    const { app, navigation } = this;
    if (key === "Escape") app.select(undefined);
    else if (key === "Home") navigation.show();
    else if (key === "f") navigation.show(app.selected);
    else if (key === "Delete" && app.selected !== undefined) void deleteEntity(app, app.selected);
  }
}

function toggle(name: Icon, label: string, isOn: boolean, set: (isOn: boolean) => void): HTMLElement {
  const apply = () => {
    element.ariaPressed = String(isOn);
    set(isOn);
  };
  const element = button(name, label, () => {
    isOn = !isOn;
    apply();
  });
  apply();
  return element;
}
