// What runs on the audio thread, which a busy page does not hold up.

import { type Block, Playout } from "./playout";

declare const sampleRate: number;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: unknown): void;

/** Plays the blocks that it is sent, until it is sent `null`. */
class Player extends AudioWorkletProcessor {
  private playout: Playout | undefined;

  constructor({ processorOptions }: { processorOptions: { rate: number } }) {
    super();
    this.playout = new Playout(processorOptions.rate, sampleRate);
    this.port.onmessage = ({ data }: MessageEvent<Block | null>) => {
      if (data === null) this.playout = undefined;
      else this.playout?.write(data);
    };
  }

  process(_: Float32Array[][], [[out]]: Float32Array[][]): boolean {
    this.playout?.read(out);
    return this.playout !== undefined;
  }
}

/** Sends its input in blocks of 20 ms, until it is sent anything. */
class Recorder extends AudioWorkletProcessor {
  private readonly block = new Float32Array(sampleRate / 50);
  private filled = 0;
  private isOn = true;

  constructor() {
    super();
    this.port.onmessage = () => (this.isOn = false);
  }

  process([[input]]: Float32Array[][]): boolean {
    for (const sample of input ?? []) {
      this.block[this.filled++] = sample;
      if (this.filled < this.block.length) continue;
      this.port.postMessage(this.block);
      this.filled = 0;
    }
    return this.isOn;
  }
}

registerProcessor("player", Player);
registerProcessor("recorder", Recorder);
