// The user's voice, as packets of Opus.

import type { RtpHeader } from "../peer/peer";
import { type Ears, SAMPLE_RATE } from "./ears";

const BITRATE = 32000;
const FRAME_MICROSECONDS = 20000;

/** It asks the browser for the microphone as it is made, and lets go of that when it is closed. */
export class Microphone {
  private readonly cleanups: (() => void)[] = [];
  private isClosed = false;

  /** `fail` is called if it cannot start, or stops by itself. */
  constructor(
    ears: Ears,
    private readonly send: (header: RtpHeader, opus: Uint8Array) => void,
    private readonly fail: (why: string) => void,
  ) {
    this.start(ears).catch((error: Error) => this.end(error.message));
  }

  close(): void {
    this.isClosed = true;
    for (const cleanup of this.cleanups.splice(0)) cleanup();
  }

  private async start({ context, ready }: Ears): Promise<void> {
    await ready;
    if (this.isClosed) return;
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true, autoGainControl: true };
    const stream = await navigator.mediaDevices.getUserMedia({ audio });
    for (const track of stream.getTracks()) {
      track.onended = () => this.end("it was taken away");
      this.cleanups.push(() => track.stop());
    }
    // The user may have thought again while the browser was asking.
    if (this.isClosed) return this.close();

    const encoder = this.startEncoder();
    const source = context.createMediaStreamSource(stream);
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" } as const;
    const recorder = new AudioWorkletNode(context, "recorder", options);
    let timestamp = 0;
    recorder.port.onmessage = ({ data }: MessageEvent<Float32Array<ArrayBuffer>>) => {
      if (encoder.state !== "configured") return;
      const shape = { format: "f32", sampleRate: SAMPLE_RATE, numberOfChannels: 1 } as const;
      const block = new AudioData({ ...shape, numberOfFrames: data.length, timestamp, data });
      encoder.encode(block);
      block.close();
      timestamp += FRAME_MICROSECONDS;
    };
    source.connect(recorder);
    this.cleanups.push(() => (source.disconnect(), recorder.port.postMessage(null)));
  }

  private startEncoder(): AudioEncoder {
    // RFC 3550, section 5.1: all three start at random.
    const [ssrc, firstSequence, firstTimestamp] = crypto.getRandomValues(new Uint32Array(3));
    let count = 0;
    const output = (chunk: EncodedAudioChunk) => {
      const opus = new Uint8Array(chunk.byteLength);
      chunk.copyTo(opus);
      const timestamp = (firstTimestamp + (count * SAMPLE_RATE * FRAME_MICROSECONDS) / 1e6) >>> 0;
      this.send({ marker: count === 0, sequence: (firstSequence + count) & 0xffff, timestamp, ssrc }, opus);
      count++;
    };
    const encoder = new AudioEncoder({ output, error: (error) => this.end(error.message) });
    this.cleanups.push(() => encoder.state === "closed" || encoder.close());
    const opus = { frameDuration: FRAME_MICROSECONDS, useinbandfec: true, packetlossperc: 5 };
    encoder.configure({ codec: "opus", sampleRate: SAMPLE_RATE, numberOfChannels: 1, bitrate: BITRATE, opus });
    return encoder;
  }

  private end(why: string): void {
    if (!this.isClosed) this.fail(why);
    this.close();
  }
}
