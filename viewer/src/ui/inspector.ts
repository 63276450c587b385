// The panel that shows the selected entity, and edits it.

import { Euler, MathUtils, Quaternion } from "three";

import type { App, Feature } from "../app";
import { Refused } from "../peer/module";
import type { Transform } from "../peer/peer";
import type { Frame, Handle } from "../replica";
import { deleteEntity } from "../user/building";
import { GATEWAY, type Gateways } from "../user/gateways";
import type { Navigation } from "../user/navigation";
import { button, el, field, setText, slot } from "./dom";
import { Properties } from "./properties";

const PARTS = ["position", "rotation", "scale"] as const;
type Part = (typeof PARTS)[number];
const MAX_LISTED = 100;
/** Yaw first, so that it can go all the way round. */
const ORDER = "YXZ";

/** Three numbers for a part, with a rotation in degrees. */
function numbersOf(transform: Transform, part: Part): number[] {
  if (part !== "rotation") return transform[part];
  const { x, y, z } = new Euler().setFromQuaternion(new Quaternion().fromArray(transform.rotation), ORDER);
  return [x, y, z].map(MathUtils.radToDeg);
}

function partFrom(part: Part, numbers: number[]): Partial<Transform> {
  if (part !== "rotation") return { [part]: numbers };
  const [x, y, z] = numbers.map(MathUtils.degToRad);
  return { rotation: new Quaternion().setFromEuler(new Euler(x, y, z, ORDER)).toArray() };
}

/** The panel's contents for one entity. */
class Sheet {
  readonly parts: HTMLElement[];
  readonly properties: Properties;
  private readonly name: HTMLInputElement;
  private readonly path = el("bdi", { className: "path" });
  private readonly state = el("p", { className: "state" });
  private readonly types = el("span", { className: "types" });
  private readonly links = el("div");
  private readonly go: HTMLElement;
  private readonly remove: HTMLButtonElement;
  private readonly numbers: HTMLInputElement[][];
  private readonly editable: HTMLFieldSetElement;

  constructor(
    private readonly app: App,
    readonly entity: Handle,
    { navigation, gateways }: { navigation: Navigation; gateways: Gateways },
  ) {
    const refresh = () => this.refresh();
    this.name = field("Name", (name) => app.edit((peer) => peer.rename(entity, name)), refresh);
    this.numbers = PARTS.map((part) =>
      [..."xyz"].map((axis, index) =>
        field(`${part} ${axis}`, (text) => this.place(part, index, text), refresh),
      ),
    );
    const newType: HTMLInputElement = field(
      "New type",
      (type) => type.trim() && app.edit((peer) => peer.addType(entity, type.trim())),
      () => (newType.value = ""),
    );
    newType.placeholder = "add a type";
    this.properties = new Properties(app, entity);
    this.go = el(
      "button",
      { className: "primary", onclick: () => void gateways.offer(entity) },
      "Go through",
    );
    this.remove = button("bin", "Delete", () => void deleteEntity(app, entity));
    this.remove.classList.add("danger");

    this.editable = el(
      "fieldset",
      {},
      el("div", { className: "chips" }, this.types, newType),
      el("h3", {}, "Transform"),
      ...PARTS.map((part, index) =>
        el("div", { className: "row" }, el("span", { className: "key" }, part), ...this.numbers[index]),
      ),
      el("h3", {}, "Properties"),
      this.properties.element,
    );
    const show = button("frame", "Show it (F)", () => navigation.show(entity));
    const close = button("close", "Deselect (Esc)", () => app.select(undefined));
    this.parts = [
      el("header", {}, this.name, show, this.remove, close),
      el("div", { className: "body" }, this.path, this.state, this.go, this.editable, this.links),
    ];
    this.path.title = app.peer.id(entity);
    this.refresh();
    this.refreshLists();
  }

  /** What is cheap to read, and changes with no event of its own. */
  refresh(): void {
    const { entity } = this;
    const { peer } = this.app;
    const show = (input: HTMLInputElement, text: string) =>
      input === document.activeElement || (input.value = text);
    show(this.name, peer.name(entity));
    setText(this.path, peer.path(entity));
    const transform = peer.transform(entity);
    PARTS.forEach((part, row) => {
      const numbers = transform ? numbersOf(transform, part) : [];
      numbers.forEach((number, axis) => show(this.numbers[row][axis], String(Number(number.toFixed(3)))));
    });
    const isTheirs = !peer.mayWrite(entity);
    const isHeld = peer.grab(entity) === "theirs";
    this.name.readOnly = this.editable.disabled = isTheirs || isHeld;
    this.remove.disabled = isTheirs || peer.isEphemeral(entity);
    const stub = peer.isStub(entity)
      ? "What is under it is in a group that is not joined. To join it, click the world's name."
      : "";
    const theirs = peer.isEphemeral(entity)
      ? "It belongs to another peer, and goes with that."
      : "It is guarded: only its guardian can change it.";
    setText(this.state, isHeld ? "Somebody is holding it." : isTheirs ? theirs : stub);
  }

  refreshLists(): void {
    const { app, entity } = this;
    const types = app.peer.types(entity).slice(0, MAX_LISTED);
    const chips = types.map((type) => {
      const remove = button("close", `Remove ${type}`, () =>
        app.edit((peer) => peer.removeType(entity, type)),
      );
      return el("span", { className: "chip" }, el("bdi", {}, type), remove);
    });
    this.types.replaceChildren(...chips);
    this.go.hidden = !app.peer.isA(entity, GATEWAY);

    const links = app.peer.links(entity).slice(0, MAX_LISTED);
    const rows = links.map(({ name, target, address }) => {
      const onclick = () => app.select(app.peer.find(address) ?? entity);
      const text = el("bdi", {}, target === undefined ? address : app.peer.path(target));
      const to = el("button", { className: "link", disabled: target === undefined, onclick }, text);
      return el("div", { className: "row" }, el("bdi", { className: "key" }, name), to);
    });
    this.links.replaceChildren(...(rows.length > 0 ? [el("h3", {}, "Links"), ...rows] : []));
  }

  /** The other two numbers come from the world, since their fields are rounded. */
  private place(part: Part, axis: number, text: string): void {
    this.app.edit((peer) => {
      const transform = peer.transform(this.entity);
      if (!text.trim() || !Number.isFinite(Number(text))) throw new Refused(`a ${part} takes numbers`);
      if (transform)
        peer.place(this.entity, partFrom(part, numbersOf(transform, part).with(axis, Number(text))));
    });
  }
}

export class Inspector implements Feature {
  private readonly panel = slot("inspector");
  private sheet: Sheet | undefined;
  private readonly changedKeys = new Set<string>();
  private haveListsChanged = false;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
    private readonly gateways: Gateways,
  ) {}

  select(): void {
    const { app, navigation, gateways } = this;
    // A field commits when it is left, which must come before its removal.
    if (this.panel.contains(document.activeElement)) (document.activeElement as HTMLElement).blur();
    this.sheet =
      app.selected === undefined ? undefined : new Sheet(app, app.selected, { navigation, gateways });
    this.panel.replaceChildren(...(this.sheet?.parts ?? []));
    this.panel.hidden = !this.sheet;
  }

  update({ changes }: Frame): void {
    for (const change of changes) {
      if (change.entity !== this.sheet?.entity) continue;
      if (change.kind === "property") this.changedKeys.add(change.key);
      this.haveListsChanged ||= change.kind === "typed" || change.kind === "linked";
    }
  }

  tick(): void {
    if (!this.sheet || document.hidden) return;
    this.sheet.refresh();
    if (this.haveListsChanged) this.sheet.refreshLists();
    if (this.changedKeys.size > 0) this.sheet.properties.refresh(this.changedKeys);
    this.haveListsChanged = false;
    this.changedKeys.clear();
  }
}
