// Voice chat, and the world's audio and video streams.

import type { App, Feature } from "../app";
import type { RtpHeader } from "../peer/peer";
import { button, el, slot } from "../ui/dom";
import { notify } from "../ui/notices";
import type { Avatar } from "../user/avatar";
import { Ears } from "./ears";
import { Microphone } from "./microphone";
import { Screen } from "./screen";
import { Sources } from "./sources";
import { Voice } from "./voice";

const MAX_VOICES = 64;
const MAX_SCREENS = 16;

export class Media implements Feature {
  /** Browsers have WebCodecs only on `localhost` or over HTTPS. */
  private readonly isOffered = ["AudioDecoder", "AudioEncoder", "VideoDecoder"].every((name) => name in globalThis);
  private readonly voices: Sources;
  private readonly screens: Sources;
  private readonly speaker = button("speaker", "Sound", () => this.setHearing(!this.isHearing));
  private readonly mouth = button("microphone", "Microphone", () => this.setSpeaking(!this.microphone));
  private isHearing = true;
  private microphone: Microphone | undefined;
  private openEars: Ears | undefined;

  constructor(
    private readonly app: App,
    private readonly avatar: Avatar,
  ) {
    const refuse = (entity: string, why: string) => notify(`Cannot play ${app.peer.path(entity) || "a stream"}: ${why}`);
    this.voices = new Sources(MAX_VOICES, (first) => new Voice(app, this.ears, first), refuse);
    this.screens = new Sources(MAX_SCREENS, (first) => new Screen(app, first), refuse);
    for (const control of this.isOffered ? [] : [this.speaker, this.mouth]) {
      Object.assign(control, { disabled: true, title: "Sound and video need WebCodecs, on localhost or over HTTPS" });
    }
    slot("toolbar").append(el("hr"), this.speaker, this.mouth);
  }

  /** Made when first needed, so that a silent world keeps no audio thread running. */
  get ears(): Ears {
    if (!this.openEars && !navigator.userActivation.hasBeenActive) notify("Click anywhere to hear this world");
    return (this.openEars ??= new Ears());
  }

  /** Whether the user has turned the sound off. */
  get isMuted(): boolean {
    return this.isOffered && !this.isHearing;
  }

  /** Those in another world were not who the user chose to speak to. */
  enter(): void {
    this.setSpeaking(false);
    this.setHearing(this.isHearing && this.isOffered);
    this.screens.clear();
  }

  run(): void {
    for (const packet of this.app.peer.takePackets()) {
      if (packet.format.isVideo) this.screens.push(packet);
      else if (this.isHearing) this.voices.push(packet);
    }
  }

  update(): void {
    this.voices.follow();
    this.screens.follow();
  }

  tick(): void {
    if (document.hidden) this.update();
    // A hidden tab draws nothing, so it is sent no video.
    this.app.peer.listen({ audio: this.isHearing, video: this.isOffered && !document.hidden });
  }

  private setHearing(isOn: boolean): void {
    this.isHearing = isOn;
    this.speaker.ariaPressed = String(isOn);
    this.voices.clear();
  }

  private setSpeaking(isOn: boolean): void {
    const fail = (why: string) => {
      notify(`The microphone is off: ${why}`);
      this.setSpeaking(false);
    };
    this.microphone?.close();
    this.microphone = isOn ? new Microphone(this.ears, (header, opus) => this.speak(header, opus), fail) : undefined;
    this.mouth.ariaPressed = String(isOn);
  }

  private speak(header: RtpHeader, opus: Uint8Array): void {
    if (this.app.peer.standing().status === "joining") return;
    if (!this.app.attempt((peer) => peer.speak(this.avatar.id, header, opus))) this.setSpeaking(false);
  }
}
