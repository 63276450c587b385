// One video stream, from its packets to its entity's surface.

import { SRGBColorSpace, VideoFrameTexture } from "three";

import type { App } from "../app";
import type { Packet } from "../peer/peer";
import type { Handle } from "../replica";
import { type CodedFrame, Frames } from "./frames";
import type { Sink } from "./sources";

const MAX_SIDE = 4096;
/** With more frames than this waiting, the decoder is too slow, and goes on from a key frame. */
const MAX_BACKLOG = 60;

export class Screen implements Sink {
  readonly patience = 100;
  private readonly id: string;
  private readonly frames: Frames;
  private decoder: VideoDecoder | undefined;
  private codec: string | undefined;
  private count = 0;
  /** The frame that the texture holds. */
  private picture: { frame: VideoFrame; texture: VideoFrameTexture; aspect: number } | undefined;
  private entity: Handle | undefined;
  private failure: string | undefined;

  constructor(
    private readonly app: App,
    { entity, format }: Packet,
  ) {
    this.id = entity;
    this.frames = new Frames(format, (frame) => this.decode(frame));
  }

  take(packet: Packet, lost: number): void {
    if (this.failure !== undefined) throw new Error(this.failure);
    this.frames.push(packet, lost);
  }

  follow(): void {
    this.showOn(this.picture && this.app.peer.find(this.id));
  }

  dispose(): void {
    this.closeDecoder();
    this.dropPicture();
  }

  private decode({ codec, data }: CodedFrame): void {
    if (codec !== undefined && (codec !== this.codec || this.decoder?.state !== "configured")) {
      this.closeDecoder();
      this.decoder = new VideoDecoder({
        output: (frame) => this.show(frame),
        // Any other error is a damaged frame, which the next key frame mends.
        error: ({ name }) => name === "NotSupportedError" && (this.failure = `this browser cannot decode ${codec}`),
      });
      this.decoder.configure({ codec: (this.codec = codec), optimizeForLatency: true });
    }
    if (this.decoder?.state !== "configured" || this.decoder.decodeQueueSize > MAX_BACKLOG) {
      return this.frames.skipToKey();
    }
    // Frames are shown as they come, so a timestamp need only be new.
    this.decoder.decode(new EncodedVideoChunk({ type: codec ? "key" : "delta", timestamp: this.count++, data }));
  }

  private show(frame: VideoFrame): void {
    if (Math.max(frame.codedWidth, frame.codedHeight) > MAX_SIDE) {
      this.failure = `its pictures are over ${MAX_SIDE} pixels across`;
      return frame.close();
    }
    const aspect = frame.displayWidth / frame.displayHeight;
    if (aspect !== this.picture?.aspect) this.dropPicture();
    this.picture?.frame.close();
    const texture = this.picture?.texture ?? new VideoFrameTexture();
    // In the vocabulary an image's top left is 0, 0.
    Object.assign(texture, { colorSpace: SRGBColorSpace, flipY: false }).setFrame(frame);
    this.picture = { frame, texture, aspect };
    this.app.redraw();
  }

  private showOn(entity: Handle | undefined): void {
    if (entity === this.entity) return;
    if (this.entity !== undefined) this.app.stage.setPicture(this.entity, undefined);
    if (entity !== undefined) this.app.stage.setPicture(entity, this.picture);
    this.entity = entity;
  }

  private dropPicture(): void {
    this.showOn(undefined);
    if (this.picture === undefined) return;
    // The stage may draw with it once more, and must not upload a frame that is closed.
    Object.assign(this.picture.texture, { version: 0 }).dispose();
    this.picture.frame.close();
    this.picture = undefined;
  }

  private closeDecoder(): void {
    if (this.decoder?.state === "configured") this.decoder.close();
  }
}
