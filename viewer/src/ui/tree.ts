// The tree of entities. Only the rows that can be seen have elements, so any world fits.

import type { App, Feature } from "../app";
import { type Frame, type Handle, ROOT } from "../replica";
import type { Navigation } from "../user/navigation";
import { el, type Icon, icon, setText, slot } from "./dom";

/** As in the style sheet. */
const ROW_HEIGHT = 26;
const INDENT = 14;
const MAX_INDENT = 12;
const MAX_FOUND = 1000;
/** Listing a large tree that keeps changing takes at most one part in this many of the page's time. */
const RESTRAINT = 30;

/** The first whose type an entity has. */
const ICONS: [string, Icon][] = [
  ["misc:avatar", "person"],
  ["a3dl:gateway", "gateway"],
  ["a3dl:light", "light"],
  ["a3dl:object3D.sphere", "sphere"],
  ["a3dl:object3D.cylinder", "cylinder"],
  ["a3dl:object3D.cone", "cone"],
  ["a3dl:object3D.text", "text"],
  ["a3dl:object3D.", "box"],
];

class Row {
  entity: Handle = ROOT;
  readonly twisty = el("span", { className: "twisty" }, icon("chevron"));
  private readonly symbol = el("span", { className: "symbol" });
  private readonly name = el("bdi");
  private readonly note = el("small");
  private shownIcon: Icon | undefined;
  readonly element = el("div", { role: "treeitem" }, this.twisty, this.symbol, this.name, this.note);

  show({ peer, selected }: App, entity: Handle, at: number, depth: number, isOpen: boolean): void {
    const { element } = this;
    const [count, types] = [peer.childCount(entity), peer.types(entity)];
    const match = ICONS.find(([start]) => types.some((type) => type.startsWith(start)));
    const symbol = match?.[1] ?? (count > 0 ? "folder" : "axes");
    if (symbol !== this.shownIcon) this.symbol.replaceChildren(icon((this.shownIcon = symbol)));
    this.entity = entity;
    setText(this.name, peer.name(entity));
    setText(this.note, peer.isStub(entity) ? "not joined" : count > 0 ? count.toLocaleString() : "");
    element.style.top = `${at * ROW_HEIGHT}px`;
    element.style.paddingLeft = `${Math.min(depth, MAX_INDENT) * INDENT}px`;
    element.ariaLevel = String(depth + 1);
    element.ariaExpanded = count > 0 ? String(isOpen) : null;
    element.ariaSelected = String(entity === selected);
  }
}

export class TreePanel implements Feature {
  private readonly panel = slot("tree");
  private readonly search = el("input", {
    type: "search",
    placeholder: "Find an entity",
    ariaLabel: "Find an entity",
  });
  private readonly sheet = el("div", { className: "sheet" });
  private readonly empty = el("p", { className: "empty" });
  private readonly list = el(
    "div",
    { className: "list", role: "tree", tabIndex: 0, ariaLabel: "Entities" },
    this.sheet,
  );
  private readonly rows: Row[] = [];
  private readonly open = new Set<Handle>();
  private entities: Handle[] = [];
  private depths: number[] = [];
  private isOutdated = true;
  private listAt = 0;

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
  ) {
    this.panel.append(this.search, this.list, this.empty);
    this.search.oninput = () => this.relist();
    this.list.onscroll = () => this.showRows();
    this.list.onkeydown = (event) => this.onKey(event);
    new ResizeObserver(() => this.showRows()).observe(this.list);
  }

  enter(): void {
    this.open.clear();
    this.search.value = "";
    this.relist();
  }

  update({ changes }: Frame): void {
    for (const { kind, entity } of changes) {
      if (kind === "removed") this.open.delete(entity);
      this.isOutdated ||= kind === "added" || kind === "moved" || kind === "removed" || kind === "typed";
    }
    if (this.isOutdated && !this.panel.hidden && performance.now() >= this.listAt) this.relist();
  }

  /** Opens the way to the selection, and scrolls to it. */
  select(): void {
    const { peer, selected } = this.app;
    if (selected !== undefined && !this.entities.includes(selected)) {
      for (let above = peer.parent(selected); above !== undefined; above = peer.parent(above))
        this.open.add(above);
      this.relist();
    }
    const at = selected === undefined ? -1 : this.entities.indexOf(selected);
    if (at >= 0) {
      const top = at * ROW_HEIGHT;
      this.list.scrollTop = Math.min(
        top,
        Math.max(this.list.scrollTop, top + ROW_HEIGHT - this.list.clientHeight),
      );
    }
    this.showRows();
  }

  private relist(): void {
    const began = performance.now();
    const { peer } = this.app;
    const wanted = this.search.value.trim();
    [this.entities, this.depths] = [wanted ? peer.search(wanted, MAX_FOUND) : [], []];
    // A tree can be deeper than the call stack.
    const stack = wanted ? [] : [peer.children(ROOT).values()];
    while (stack.length > 0) {
      const { done, value: entity } = stack[stack.length - 1].next();
      if (done) {
        stack.pop();
        continue;
      }
      this.entities.push(entity);
      this.depths.push(stack.length - 1);
      if (this.open.has(entity)) stack.push(peer.children(entity).values());
    }
    this.sheet.style.height = `${this.entities.length * ROW_HEIGHT}px`;
    const isCut = wanted && this.entities.length === MAX_FOUND;
    setText(
      this.empty,
      isCut
        ? `Only the first ${MAX_FOUND} are shown.`
        : wanted && !this.entities.length
          ? "Nothing has such a name."
          : "",
    );
    this.showRows();
    this.isOutdated = false;
    this.listAt = performance.now() + RESTRAINT * (performance.now() - began);
  }

  private showRows(): void {
    const first = Math.floor(this.list.scrollTop / ROW_HEIGHT);
    const count = Math.min(Math.ceil(this.list.clientHeight / ROW_HEIGHT) + 1, this.entities.length - first);
    while (this.rows.length < count) this.rows.push(this.makeRow());
    for (const row of this.rows.splice(Math.max(count, 0))) row.element.remove();
    this.rows.forEach((row, index) => {
      const entity = this.entities[first + index];
      row.show(this.app, entity, first + index, this.depths[first + index] ?? 0, this.open.has(entity));
    });
  }

  private makeRow(): Row {
    const row = new Row();
    const isOnTwisty = (event: Event) =>
      row.element.ariaExpanded !== null && row.twisty.contains(event.target as Node);
    row.element.onclick = (event) => {
      if (isOnTwisty(event)) this.setOpen(row.entity, !this.open.has(row.entity));
      else this.choose(row.entity);
    };
    row.element.ondblclick = (event) => isOnTwisty(event) || this.navigation.show(row.entity);
    this.sheet.append(row.element);
    return row;
  }

  /** A row can outlast its entity by a moment. */
  private choose(entity: Handle | undefined): void {
    if (entity !== undefined && this.app.peer.id(entity)) this.app.select(entity);
  }

  private setOpen(entity: Handle, isOpen: boolean): void {
    if (isOpen) this.open.add(entity);
    else this.open.delete(entity);
    this.relist();
  }

  private onKey(event: KeyboardEvent): void {
    const { selected } = this.app;
    const at = selected === undefined ? -1 : this.entities.indexOf(selected);
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      this.choose(this.entities[at + (event.key === "ArrowDown" ? 1 : -1)]);
    } else if (event.key === "ArrowRight" || event.key === "ArrowLeft") {
      if (selected !== undefined) this.setOpen(selected, event.key === "ArrowRight");
    } else {
      return;
    }
    event.preventDefault();
  }
}
