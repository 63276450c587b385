// The page's sound output, and sources placed round the camera.

import { Vector3 } from "three";

import type { App } from "../app";
import { asNumber } from "../draw/values";
import { AVATAR, EYE_HEIGHT } from "../user/navigation";

/** Opus's, so that voices need no resampling. */
export const SAMPLE_RATE = 48000;
/** In seconds. Gains and places glide, so that a jump makes no click. */
const GLIDE = 0.02;

export class Ears {
  readonly context = new AudioContext({ sampleRate: SAMPLE_RATE });
  /** Where everything that is heard goes. It turns a sum down that would clip. */
  readonly output = new DynamicsCompressorNode(this.context, { threshold: -3, knee: 0, ratio: 20 });
  /** Resolves once the processors of `worklet.ts` can be used. */
  readonly ready = this.context.audioWorklet.addModule("audio-worklet.js");

  constructor() {
    this.output.connect(this.context.destination);
    // A page may make no sound until it has been touched.
    for (const gesture of ["pointerup", "keydown"]) addEventListener(gesture, () => void this.context.resume(), true);
  }
}

/** An entity as a source of sound, by the same law as `dive stream mix`. */
export class Emitter {
  readonly input: GainNode;
  private readonly panner: PannerNode;
  private readonly place = new Vector3();
  private isPlaced = false;

  constructor(
    { context, output }: Ears,
    private readonly id: string,
  ) {
    this.input = new GainNode(context, { gain: 0 });
    this.panner = new PannerNode(context, { distanceModel: "inverse", positionZ: -2 });
    this.input.connect(this.panner).connect(output);
  }

  /** Places are in the camera's frame, since Web Audio's have only 32 bits. */
  follow({ peer, stage }: App): void {
    const entity = peer.find(this.id);
    const matrix = entity === undefined ? undefined : stage.worldMatrix(entity);
    if (entity === undefined || matrix === undefined) {
      // A hidden tab takes no frames, so it cannot place a newcomer, who should still be heard.
      return this.glide(this.input.gain, document.hidden ? 1 : 0);
    }
    const { place, panner } = this;
    place.set(0, peer.isA(entity, AVATAR) ? EYE_HEIGHT : 0, 0).applyMatrix4(matrix);
    stage.camera.worldToLocal(place);
    [panner.positionX, panner.positionY, panner.positionZ].forEach((axis, i) => this.glide(axis, place.getComponent(i)));
    panner.refDistance = asNumber(peer.property(entity, "reference_distance"), 1e-3, 1e9) ?? 1;
    this.glide(this.input.gain, asNumber(peer.property(entity, "volume"), 0, 10) ?? 1);
    this.isPlaced = true;
  }

  dispose(): void {
    this.panner.disconnect();
  }

  private glide(parameter: AudioParam, value: number): void {
    if (!Number.isFinite(Math.fround(value))) return;
    if (this.isPlaced) parameter.setTargetAtTime(value, this.input.context.currentTime, GLIDE);
    else parameter.value = value;
  }
}
