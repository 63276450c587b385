// The inspector's list of properties.

import type { App } from "../app";
import { type Handle, referenceId } from "../replica";
import { button, el, field } from "./dom";
import { describeValue, parseValue, spellValue } from "./values";

const MAX_SHOWN = 200;

class Property {
  readonly element: HTMLElement;
  private readonly input: HTMLInputElement;
  private readonly swatch = el("input", { type: "color" });
  private readonly jump: HTMLElement;
  private target: string | undefined;

  constructor(
    private readonly app: App,
    private readonly entity: Handle,
    private readonly key: string,
  ) {
    this.input = field(
      key,
      (text) => app.edit((peer) => peer.setProperty(entity, key, parseValue(text))),
      () => this.refresh(),
    );
    this.swatch.ariaLabel = `Pick ${key}`;
    this.swatch.oninput = () => app.edit((peer) => peer.setProperty(entity, key, this.swatch.value));
    this.jump = button("chevron", "Select what it refers to", () =>
      app.select(app.peer.find(this.target ?? "") ?? entity),
    );
    const remove = button("close", `Remove ${key}`, () =>
      app.edit((peer) => peer.removeProperty(entity, key)),
    );
    const name = el("bdi", { className: "key", title: key }, key);
    this.element = el("div", { className: "row" }, name, this.swatch, this.input, this.jump, remove);
  }

  refresh(): void {
    const value = this.app.peer.property(this.entity, this.key) ?? "";
    const text = spellValue(value);
    this.input.readOnly = text === undefined;
    if (document.activeElement !== this.input) this.input.value = text ?? describeValue(value);
    this.swatch.hidden = !/^#[\da-f]{6}$/i.test(text ?? "");
    if (!this.swatch.hidden) this.swatch.value = text!;
    this.target = referenceId(value);
    this.jump.hidden = this.target === undefined;
  }
}

export class Properties {
  private readonly rows = new Map<string, Property>();
  private readonly list = el("div");
  private readonly more = el("p", { className: "empty" });
  readonly element: HTMLElement;

  constructor(
    private readonly app: App,
    private readonly entity: Handle,
  ) {
    const key = el("input", { className: "key", placeholder: "key", ariaLabel: "New key", required: true });
    const value = el("input", { placeholder: "value", ariaLabel: "New value" });
    const add = button("plus", "Add the property", () => {});
    add.type = "submit";
    const form = el("form", { className: "row" }, key, value, add);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (app.edit((peer) => peer.setProperty(entity, key.value.trim(), parseValue(value.value))))
        form.reset();
    };
    this.element = el("div", {}, this.list, this.more, form);
    this.refresh(new Set());
  }

  /** Reads only the values that are new or have changed, since one can be megabytes. */
  refresh(changed: Set<string>): void {
    const all = this.app.peer.keys(this.entity);
    const keys = all.slice(0, MAX_SHOWN);
    for (const [key, row] of this.rows) {
      if (keys.includes(key)) continue;
      this.rows.delete(key);
      row.element.remove();
    }
    keys.forEach((key, index) => {
      const known = this.rows.get(key);
      const row = known ?? new Property(this.app, this.entity, key);
      if (!known) this.list.insertBefore(row.element, this.list.children[index] ?? null);
      if (!known || changed.has(key)) row.refresh();
      this.rows.set(key, row);
    });
    this.more.textContent =
      all.length > keys.length ? `and ${(all.length - keys.length).toLocaleString()} more` : "";
  }
}
