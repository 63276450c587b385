// Audio packets as mono samples.

import type { Format, Packet } from "../peer/peer";
import { SAMPLE_RATE } from "./ears";
import type { Block } from "./playout";

/** A longer loss is left silent. */
const MAX_CONCEALED = 4;
/** Packets that may wait in a decoder. More come only faster than they could be played. */
const MAX_BACKLOG = 200;

export interface Decoder {
  /** Of its samples, which for these formats is also that of the timestamps. */
  readonly rate: number;
  decode(packet: Packet, lost: number): void;
  close(): void;
}

/** How many bytes a sample has, and its value out of 32,768. The first two are ITU-T G.711's. */
const PCM: Record<string, [number, (bytes: Uint8Array, at: number) => number] | undefined> = {
  PCMU: [1, (bytes, at) => fromMuLaw(~bytes[at])],
  PCMA: [1, (bytes, at) => fromALaw(bytes[at] ^ 0x55)],
  L16: [2, (bytes, at) => ((bytes[at] << 24) >> 16) | bytes[at + 1]],
};

function fromMuLaw(code: number): number {
  const size = ((((code & 15) << 3) + 132) << ((code >> 4) & 7)) - 132;
  return code & 128 ? -size : size;
}

function fromALaw(code: number): number {
  const [segment, step] = [(code >> 4) & 7, (code & 15) << 4];
  const size = segment === 0 ? step + 8 : (step + 264) << (segment - 1);
  return code & 128 ? size : -size;
}

/** It throws if the format cannot be played. */
export function decoderFor({ encoding, clockRate: rate, channels }: Format, play: (block: Block) => void): Decoder {
  if (encoding === "OPUS") return new Opus(play);
  const [width, read] = PCM[encoding] ?? [];
  if (!width || !read || rate < 4000 || rate > 192000 || channels < 1) {
    throw new Error(`the viewer does not play ${encoding}/${rate}/${channels}`);
  }
  const decode = ({ header: { timestamp }, payload }: Packet) => {
    const samples = new Float32Array(Math.floor(payload.length / width / channels));
    for (let i = 0; i < samples.length * channels; i++) {
      samples[Math.floor(i / channels)] += read(payload, i * width) / 32768 / channels;
    }
    play({ timestamp, samples });
  };
  return { rate, decode, close() {} };
}

class Opus implements Decoder {
  readonly rate = SAMPLE_RATE;
  private decoder: AudioDecoder | undefined;
  /** Of the packets in the decoder, which itself counts samples and so would close every gap. */
  private timestamps: number[] = [];
  private last = 0;

  constructor(private readonly play: (block: Block) => void) {}

  decode({ header: { timestamp }, payload }: Packet, lost: number): void {
    if (payload.length === 0 || this.timestamps.length > MAX_BACKLOG) return;
    // A packet of one empty frame has the decoder guess (RFC 6716, section 3.2.1).
    const step = ((timestamp - this.last) | 0) / (lost + 1);
    if (lost <= MAX_CONCEALED && (payload[0] & 3) === 0 && Number.isInteger(step)) {
      for (let n = 1; n <= lost; n++) this.feed(this.last + n * step, payload.subarray(0, 1));
    }
    this.feed(timestamp, payload);
    this.last = timestamp;
  }

  close(): void {
    if (this.decoder?.state === "configured") this.decoder.close();
  }

  private feed(timestamp: number, data: Uint8Array): void {
    // A damaged packet closes a decoder.
    if (this.decoder?.state !== "configured") {
      this.decoder = new AudioDecoder({ output: (audio) => this.take(audio), error: () => (this.timestamps = []) });
      this.decoder.configure({ codec: "opus", sampleRate: SAMPLE_RATE, numberOfChannels: 1 });
    }
    this.timestamps.push(timestamp);
    this.decoder.decode(new EncodedAudioChunk({ type: "key", timestamp: 0, data }));
  }

  private take(audio: AudioData): void {
    const samples = new Float32Array(audio.numberOfFrames);
    audio.copyTo(samples, { planeIndex: 0, format: "f32-planar" });
    audio.close();
    this.play({ timestamp: this.timestamps.shift() ?? this.last, samples });
  }
}
