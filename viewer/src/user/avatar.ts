// The user's avatar: an ephemeral entity that follows the camera.

import { Quaternion, Vector3 } from "three";

import type { App, Feature } from "../app";
import type { Peer, Subject } from "../peer/peer";
import { ROOT } from "../replica";
import { AVATAR, EYE_HEIGHT, type Navigation, UP } from "./navigation";

export const MAX_NICKNAME = 40;
const SEND_EVERY = 50;

const COLOURS = {
  Amber: "#ffb648",
  Coral: "#ff7d6b",
  Rose: "#f783b8",
  Violet: "#b197fc",
  Azure: "#5cb3ff",
  Teal: "#3bd6c6",
  Jade: "#69db7c",
  Lime: "#c0e35a",
};
const ANIMALS = ["Otter", "Heron", "Manta", "Seal", "Orca", "Tern", "Turtle", "Puffin", "Marlin", "Gannet"];

const any = <T>(items: T[]) => items[Math.floor(Math.random() * items.length)];

/** What to call an avatar, or any other entity. */
export function nicknameOf(peer: Peer, entity: Subject): string {
  const nickname = peer.property(entity, "nickname");
  return (typeof nickname === "string" && nickname.trim() ? nickname : peer.name(entity)).slice(
    0,
    MAX_NICKNAME,
  );
}

/** Only a plain colour reaches a style, where other text could name a URL. */
export function colourOf(peer: Peer, entity: Subject): string {
  const colour = peer.property(entity, "colour");
  return typeof colour === "string" && /^#[\da-f]{6}$/i.test(colour) ? colour : "#9db4d0";
}

/** The nickname, as far as a path can hold it. `lost+found` is not for anybody. */
function entityName(nickname: string): string {
  return nickname.replace(/[/~.+\p{Cc}\s]+/gu, "-");
}

function clean(nickname: string): string {
  return [...nickname.trim()].slice(0, MAX_NICKNAME).join("");
}

export class Avatar implements Feature {
  /** In the present world. */
  id = "";
  nickname: string;
  private readonly colour: string;
  private readonly sent = { position: new Vector3(), rotation: new Quaternion(), at: 0 };
  private readonly now = { position: new Vector3(), rotation: new Quaternion() };

  constructor(
    private readonly app: App,
    private readonly navigation: Navigation,
  ) {
    const [shade, colour] = any(Object.entries(COLOURS));
    const given = new URLSearchParams(location.hash.slice(1)).get("name") ?? "";
    this.nickname = clean(given) || `${shade} ${any(ANIMALS)}`;
    this.colour = colour;
  }

  rename(nickname: string): void {
    this.nickname = clean(nickname) || this.nickname;
    history.replaceState(null, "", `#${new URLSearchParams({ name: this.nickname })}`);
    this.app.attempt((peer) => {
      peer.setProperty(this.id, "nickname", this.nickname);
      peer.rename(this.id, entityName(this.nickname));
    });
  }

  enter(): void {
    this.id = this.app.peer.create(ROOT, {
      name: entityName(this.nickname),
      ephemeral: true,
      types: [AVATAR, "misc:talkative"],
      properties: { nickname: this.nickname, colour: this.colour, presence: presence() },
    });
    this.app.stage.hidden = undefined;
    this.send();
  }

  update(): void {
    const { stage, peer } = this.app;
    if (stage.hidden === undefined) stage.hidden = peer.find(this.id);
    const { position, rotation } = this.look();
    const hasMoved = !position.equals(this.sent.position) || !rotation.equals(this.sent.rotation);
    if (hasMoved && performance.now() - this.sent.at >= SEND_EVERY) this.send();
  }

  tick(): void {
    const { peer } = this.app;
    if (peer.property(this.id, "presence") !== presence()) peer.setProperty(this.id, "presence", presence());
  }

  /** An avatar stands upright on its origin. */
  private look(): Avatar["now"] {
    const { eye, levelAhead } = this.navigation;
    this.now.position.copy(eye).y -= EYE_HEIGHT;
    this.now.rotation.setFromAxisAngle(UP, Math.atan2(-levelAhead.x, -levelAhead.z));
    return this.now;
  }

  private send(): void {
    const { position, rotation } = this.look();
    this.sent.position.copy(position);
    this.sent.rotation.copy(rotation);
    this.sent.at = performance.now();
    const pose = { position: position.toArray(), rotation: rotation.toArray() };
    // Framing a world of absurd size can leave the camera nowhere.
    if ([...pose.position, ...pose.rotation].every(Number.isFinite)) this.app.peer.place(this.id, pose);
  }
}

function presence(): string {
  return document.hidden ? "away" : "ready";
}
