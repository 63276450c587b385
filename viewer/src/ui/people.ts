// The user's name, and who else is here.

import type { App, Feature } from "../app";
import { type Avatar, colourOf, MAX_NICKNAME, nicknameOf } from "../user/avatar";
import { AVATAR, type Navigation } from "../user/navigation";
import { el, slot } from "./dom";

const MAX_SHOWN = 6;

export class People implements Feature {
  private readonly others = el("div", { className: "others", role: "group", ariaLabel: "Other users" });
  private readonly badge = el("span", { className: "badge" });
  private shown = "";

  constructor(
    private readonly app: App,
    private readonly avatar: Avatar,
    private readonly navigation: Navigation,
  ) {
    const name = el("input", {
      value: avatar.nickname,
      ariaLabel: "Your name",
      maxLength: MAX_NICKNAME,
      spellcheck: false,
    });
    name.onchange = () => {
      avatar.rename(name.value);
      name.value = avatar.nickname;
      name.blur();
    };
    slot("people").append(
      this.others,
      el("label", { className: "me card", title: "Your name" }, this.badge, name),
    );
  }

  tick(): void {
    if (document.hidden) return;
    const { peer } = this.app;
    const me = peer.find(this.avatar.id);
    const others = peer.ofType(AVATAR).filter((entity) => entity !== me);
    const people = [this.avatar.id, ...others.slice(0, MAX_SHOWN).map((entity) => peer.id(entity))].map(
      (id) => ({
        id,
        name: nicknameOf(peer, id),
        colour: colourOf(peer, id),
        isAway: peer.property(id, "presence") === "away",
      }),
    );
    const shown = JSON.stringify([people, others.length]);
    if (shown === this.shown) return;
    this.shown = shown;

    const badges = people.map(({ id, name, colour, isAway }, index) => {
      const onclick = () => this.navigation.show(peer.find(id));
      const badge =
        index === 0
          ? this.badge
          : el("button", { className: "badge", title: name, ariaLabel: name, onclick });
      badge.textContent = [...name][0] ?? "";
      badge.style.backgroundColor = colour;
      badge.classList.toggle("away", isAway);
      return badge;
    });
    const more = others.length - MAX_SHOWN;
    this.others.replaceChildren(
      ...badges.slice(1),
      ...(more > 0 ? [el("span", { className: "badge more" }, `+${more}`)] : []),
    );
  }
}
