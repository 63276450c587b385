// The live streams of one medium, each with whatever plays it.

import type { Packet } from "../peer/peer";
import { Sequencer } from "./sequencer";

/** In milliseconds. A stream that is silent for this long has ended. */
const LIFE = 5000;
/** After this long, another source may have its entity. */
const TAKE_OVER = 500;

export interface Sink {
  /** How many milliseconds a missing packet is waited for. */
  readonly patience: number;
  /** Packets come in order. It throws if the stream cannot be played. */
  take(packet: Packet, lost: number): void;
  /** Keeps up with its entity and the camera. */
  follow(): void;
  dispose(): void;
}

interface Source {
  /** Its sender, RTP source and format. */
  readonly identity: string;
  heard: number;
  /** Missing once it has failed. */
  playing?: { sink: Sink; sequencer: Sequencer };
}

/** It plays one stream from each entity, and at most `most` in all. */
export class Sources {
  private readonly byEntity = new Map<string, Source>();

  /** `open` throws if the stream cannot be played, and `refuse` is then told why. */
  constructor(
    private readonly most: number,
    private readonly open: (first: Packet) => Sink,
    private readonly refuse: (entity: string, why: string) => void,
  ) {}

  push(packet: Packet): void {
    const { entity, sender, header, format } = packet;
    const [identity, now] = [JSON.stringify([sender, header.ssrc, format]), performance.now()];
    let source = this.byEntity.get(entity);
    if (source?.identity !== identity) {
      if (source ? now - source.heard < TAKE_OVER : this.byEntity.size >= this.most) return;
      source?.playing?.sink.dispose();
      this.byEntity.set(entity, (source = { identity, heard: now }));
      this.attempt(entity, (fresh) => {
        const sink = this.open(packet);
        fresh.playing = { sink, sequencer: new Sequencer(sink.patience, (next, lost) => sink.take(next, lost)) };
      });
    }
    source.heard = now;
    this.attempt(entity, ({ playing }) => playing?.sequencer.push(packet));
  }

  follow(): void {
    for (const [entity, { heard, playing }] of this.byEntity) {
      if (performance.now() - heard < LIFE) {
        playing?.sink.follow();
        this.attempt(entity, () => playing?.sequencer.release());
      } else {
        playing?.sink.dispose();
        this.byEntity.delete(entity);
      }
    }
  }

  clear(): void {
    for (const { playing } of this.byEntity.values()) playing?.sink.dispose();
    this.byEntity.clear();
  }

  private attempt(entity: string, action: (source: Source) => void): void {
    const source = this.byEntity.get(entity)!;
    try {
      action(source);
    } catch (error) {
      source.playing?.sink.dispose();
      source.playing = undefined;
      this.refuse(entity, (error as Error).message);
    }
  }
}
