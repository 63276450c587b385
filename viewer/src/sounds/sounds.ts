// Playing the sounds that entities hold, as their playbacks say.

import type { App, Feature } from "../app";
import { asBytes } from "../draw/values";
import { type Ears, Emitter } from "../media/ears";
import type { Playhead } from "../peer/peer";
import type { Frame, Handle } from "../replica";
import { decodeWav } from "./wav";

/** A start that is learnt of within this many seconds is played from its beginning. */
const GRACE = 0.25;
/** The time constants of starting and stopping, which would otherwise click. */
const ATTACK = 0.001;
const RELEASE = 0.01;
const MOST_SOUNDS = 256;
/** Of the files that are decoded at once. */
const MOST_BYTES = 128 << 20;

/** A sound that plays, or is about to. */
interface Sound {
  readonly size: number;
  buffer?: AudioBuffer;
  /** The playback that was seen last, which stays the same when it is stopped. */
  take?: string;
  /** Whether that was seen in time to be played whole. */
  isFresh?: boolean;
  playing?: Playing;
}

/** One run of a sound, which is `lag` seconds behind the world. */
class Playing {
  readonly emitter: Emitter;
  private readonly source: AudioBufferSourceNode;
  private readonly fader: GainNode;

  constructor(
    ears: Ears,
    id: string,
    buffer: AudioBuffer,
    { speed, loop, seconds }: Playhead,
    readonly lag: number,
  ) {
    const { context } = ears;
    this.emitter = new Emitter(ears, id);
    this.source = new AudioBufferSourceNode(context, { buffer, playbackRate: speed, loop: loop === "repeat" });
    // Like the mixer, it places a sound as mono.
    this.fader = new GainNode(context, { gain: 0, channelCount: 1, channelCountMode: "explicit" });
    this.fader.gain.setTargetAtTime(1, context.currentTime, ATTACK);
    this.source.connect(this.fader).connect(this.emitter.input);
    this.source.onended = () => this.emitter.dispose();
    this.source.start(0, seconds);
  }

  stop(): void {
    const now = this.source.context.currentTime;
    this.fader.gain.setTargetAtTime(0, now, RELEASE);
    this.source.stop(now + 10 * RELEASE);
  }
}

export class Sounds implements Feature {
  private readonly sounds = new Map<Handle, Sound>();

  constructor(
    private readonly app: App,
    private readonly output: { readonly ears: Ears; readonly isMuted: boolean },
  ) {}

  enter(): void {
    for (const entity of this.sounds.keys()) this.forget(entity);
  }

  update({ changes }: Frame): void {
    for (const change of changes) {
      const { kind, entity } = change;
      const key = kind === "property" ? change.key : undefined;
      if (kind === "removed" || key === "sound") this.forget(entity);
      if (kind === "added" || key === "sound" || key === "playback") this.load(entity);
    }
    this.tick();
  }

  tick(): void {
    for (const [entity, sound] of this.sounds) this.review(entity, sound);
  }

  private load(entity: Handle): void {
    const { peer } = this.app;
    if (this.sounds.has(entity) || peer.playhead(entity) === undefined) return;
    const bytes = asBytes(peer.property(entity, "sound"));
    if (bytes === undefined) return;
    const held = [...this.sounds.values()].reduce((sum, { size }) => sum + size, bytes.length);
    const complain = (why: string) => console.warn(`${peer.path(entity)} is not heard: ${why}`);
    if (this.sounds.size === MOST_SOUNDS || held > MOST_BYTES) return complain("too many sounds are playing");
    const sound: Sound = { size: bytes.length };
    this.sounds.set(entity, sound);
    decodeWav(bytes).then(
      (buffer) => (sound.buffer = buffer),
      (error: Error) => {
        complain(error.message);
        if (this.sounds.get(entity) === sound) this.forget(entity);
      },
    );
  }

  private review(entity: Handle, sound: Sound): void {
    const { peer } = this.app;
    const duration = sound.buffer?.duration;
    const now = peer.playhead(entity, duration);
    if (now === undefined) return this.forget(entity);
    const take = JSON.stringify([now.start, now.speed, now.from, now.loop]);
    if (take !== sound.take) {
      this.silence(sound);
      [sound.take, sound.isFresh] = [take, now.age < GRACE];
    }
    if (duration === undefined || now.progress === "waiting") return;

    const lag = sound.playing?.lag ?? (sound.isFresh ? now.age : 0);
    const heard = peer.playhead(entity, duration, lag)!;
    const isAudible = heard.speed >= 0.125 && heard.speed <= 8 && heard.loop !== "bounce";
    sound.isFresh = false;
    if (heard.progress !== "ended" && isAudible) {
      if (this.output.isMuted) return this.silence(sound);
      const { ears } = this.output;
      // Until the user has touched the page, its context's time stands still.
      if (!navigator.userActivation.hasBeenActive && ears.context.state !== "running") return;
      sound.playing ??= new Playing(ears, peer.id(entity), sound.buffer!, heard, lag);
      sound.playing.emitter.follow(this.app);
    } else {
      this.silence(sound);
      // Until then it would count as fresh again.
      if (now.age >= GRACE) this.forget(entity);
    }
  }

  private silence(sound: Sound): void {
    sound.playing?.stop();
    sound.playing = undefined;
  }

  private forget(entity: Handle): void {
    const sound = this.sounds.get(entity);
    if (sound !== undefined) this.silence(sound);
    this.sounds.delete(entity);
  }
}
