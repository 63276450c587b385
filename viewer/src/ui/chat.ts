// Talk: the message `say`, with a line in `text`.

import type { App, Feature } from "../app";
import type { Message } from "../peer/peer";
import { ROOT } from "../replica";
import { type Avatar, colourOf, nicknameOf } from "../user/avatar";
import { el, isShortcut, slot } from "./dom";

const MAX_LINES = 200;
const MAX_LENGTH = 2000;

export class Chat implements Feature {
  private readonly log = el("div", { className: "log", role: "log" });
  private readonly input = el("input", {
    placeholder: "Say something…",
    ariaLabel: "Chat",
    maxLength: MAX_LENGTH,
  });
  private hasNews = false;

  constructor(
    private readonly app: App,
    private readonly avatar: Avatar,
  ) {
    slot("chat").append(this.log, this.input);
    this.input.onkeydown = (event) => {
      if (event.isComposing) return;
      if (event.key === "Enter" && this.input.value.trim()) this.say(this.input.value.trim());
      else if (event.key === "Enter" || event.key === "Escape") this.input.blur();
    };
    addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target === document.body && isShortcut(event)) this.input.focus();
    });
  }

  enter(): void {
    this.log.replaceChildren();
  }

  hear({ method, params, from, to, said }: Message): void {
    if (method !== "say" || params.text === undefined || typeof params.text === "object") return;
    // Talk that names no speaker comes from the entity that it is said on, unless that is this user.
    const isNamed = from !== this.app.peer.id(ROOT);
    this.show(isNamed ? from : to === this.avatar.id ? "" : to, String(params.text), !said);
  }

  private say(text: string): void {
    const { id } = this.avatar;
    if (!this.app.attempt((peer) => peer.say(id, id, "say", { text }))) return;
    this.input.value = "";
    const line = this.show(id, text, false);
    if (!this.app.visit.isOnline) line.append(el("small", {}, " said while offline, so it may not arrive"));
  }

  private show(speaker: string, text: string, isPrivate: boolean): HTMLElement {
    const { log } = this;
    const name = el("bdi", { className: "speaker" }, nicknameOf(this.app.peer, speaker) || "Someone");
    name.style.color = colourOf(this.app.peer, speaker);
    const words = el("bdi", {}, text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}…` : text);
    const line = log.appendChild(el("p", {}, name, isPrivate && el("small", {}, " to you"), " ", words));
    if (log.childElementCount > MAX_LINES) log.firstElementChild?.remove();
    this.hasNews = true;
    return line;
  }

  /** Scrolling needs a layout, which a flood of talk must not cause for each line. */
  update(): void {
    if (this.hasNews && !this.log.matches(":hover")) this.log.scrollTop = this.log.scrollHeight;
    this.hasNews = false;
  }
}
