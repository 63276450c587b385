// One audio stream, from its packets to its place in the room.

import type { App } from "../app";
import type { Packet } from "../peer/peer";
import { type Ears, Emitter } from "./ears";
import { type Decoder, decoderFor } from "./samples";
import type { Sink } from "./sources";

export class Voice implements Sink {
  /** Less than the jitter buffer's margin. */
  readonly patience = 30;
  private readonly decoder: Decoder;
  private readonly emitter: Emitter;
  private readonly player: Promise<AudioWorkletNode>;

  constructor(
    private readonly app: App,
    ears: Ears,
    { entity, format }: Packet,
  ) {
    this.decoder = decoderFor(format, (block) => {
      // Blocks would pile up before a processor that is not running.
      if (ears.context.state === "running") void this.player.then(({ port }) => port.postMessage(block));
    });
    this.emitter = new Emitter(ears, entity);
    const options = { numberOfInputs: 0, outputChannelCount: [1], processorOptions: { rate: this.decoder.rate } };
    this.player = ears.ready.then(() => new AudioWorkletNode(ears.context, "player", options));
    void this.player.then((player) => player.connect(this.emitter.input));
    this.follow();
  }

  take(packet: Packet, lost: number): void {
    this.decoder.decode(packet, lost);
  }

  follow(): void {
    this.emitter.follow(this.app);
  }

  dispose(): void {
    this.decoder.close();
    this.emitter.dispose();
    void this.player.then(({ port }) => port.postMessage(null));
  }
}
