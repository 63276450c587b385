// Video packets as the frames that a decoder takes.

import type { Format, Packet } from "../peer/peer";

const MAX_FRAME = 8 << 20;

export interface CodedFrame {
  /** As WebCodecs names it. Only a key frame has one. */
  codec?: string;
  data: Uint8Array;
}

interface Unpacker {
  /** The bytes that a payload adds to its frame, or `undefined` if it cannot follow what came before. */
  unpack(payload: Uint8Array, isFirst: boolean): Uint8Array[] | undefined;
  finish(data: Uint8Array): CodedFrame;
}

/** After a loss it gives nothing until a key frame, since the frames before that depend on what was lost. */
export class Frames {
  private readonly unpacker: Unpacker;
  private parts: Uint8Array[] = [];
  private size = 0;
  private timestamp = 0;
  private needsKey = true;

  /** It throws if the format cannot be shown. */
  constructor(
    { encoding, parameters }: Format,
    private readonly take: (frame: CodedFrame) => void,
  ) {
    if (encoding === "VP8") this.unpacker = vp8;
    else if (encoding === "H264") this.unpacker = new H264(parameters);
    else throw new Error(encoding ? `the viewer does not show ${encoding}` : "its sender has not given its format");
  }

  push({ header: { marker, timestamp }, payload }: Packet, lost: number): void {
    if (lost > 0) this.skipToKey();
    // RFC 6184, section 5.1, says not to rely on the marker.
    if (timestamp !== this.timestamp) this.finish();
    this.timestamp = timestamp;
    const parts = this.unpacker.unpack(payload, this.parts.length === 0);
    this.size += payload.length;
    if (parts === undefined || this.size > MAX_FRAME) return this.skipToKey();
    for (const part of parts) this.parts.push(part);
    if (marker) this.finish();
  }

  skipToKey(): void {
    [this.parts, this.size, this.needsKey] = [[], 0, true];
  }

  private finish(): void {
    if (this.parts.length === 0) return;
    const frame = this.unpacker.finish(join(this.parts));
    [this.parts, this.size] = [[], 0];
    this.needsKey &&= frame.codec === undefined;
    if (!this.needsKey) this.take(frame);
  }
}

function join(parts: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((sum, { length }) => sum + length, 0));
  parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
  return whole;
}

/** RFC 7741, sections 4.2 and 4.3. */
const vp8: Unpacker = {
  unpack(payload, isFirst) {
    const startsFrame = (payload[0] & 0x17) === 0x10;
    const extensions = payload[0] & 0x80 ? payload[1] : 0;
    let at = payload[0] & 0x80 ? 2 : 1;
    if (extensions & 0x80) at += payload[at] & 0x80 ? 2 : 1;
    if (extensions & 0x40) at++;
    if (extensions & 0x30) at++;
    return startsFrame === isFirst && at < payload.length ? [payload.subarray(at)] : undefined;
  },
  finish: (data) => ({ codec: data[0] & 1 ? undefined : "vp8", data }),
};

const START_CODE = Uint8Array.of(0, 0, 0, 1);
const [IDR, SPS, PPS, STAP_A, FU_A] = [5, 7, 8, 24, 28];

/** RFC 6184, in packetization modes 0 and 1, to the byte stream of H.264's annex B. */
class H264 implements Unpacker {
  /** The latest of each type. A decoder needs them with its first key frame. */
  private readonly sets = new Map<number, Uint8Array>();
  private isKey = false;
  private isWithinUnit = false;

  constructor(parameters: string) {
    if (/packetization-mode=2/i.test(parameters)) throw new Error("the viewer does not show interleaved H.264");
    const sets = /sprop-parameter-sets=([^; ]+)/i.exec(parameters)?.[1].split(",") ?? [];
    for (const set of sets) this.begin(Uint8Array.from(atob(set), (letter) => letter.charCodeAt(0)));
  }

  unpack(payload: Uint8Array, isFirst: boolean): Uint8Array[] | undefined {
    if (isFirst) this.isKey = this.isWithinUnit = false;
    const type = payload[0] & 31;
    if (type === FU_A) return this.unpackFragment(payload);
    if (type !== STAP_A) return type > 0 && type < STAP_A ? this.begin(payload) : [];
    const parts = [];
    for (let at = 1, size; at + 2 < payload.length; at += 2 + size) {
      size = (payload[at] << 8) | payload[at + 1];
      parts.push(...this.begin(payload.subarray(at + 2, at + 2 + size)));
    }
    return parts;
  }

  finish(data: Uint8Array): CodedFrame {
    const [sps, pps] = [this.sets.get(SPS), this.sets.get(PPS)];
    if (!this.isKey || !sps || !pps) return { data };
    const profile = [...sps.subarray(1, 4)].map((byte) => byte.toString(16).padStart(2, "0"));
    return { codec: `avc1.${profile.join("")}`, data: join([START_CODE, sps, START_CODE, pps, data]) };
  }

  private unpackFragment(payload: Uint8Array): Uint8Array[] | undefined {
    const [starts, ends, rest] = [(payload[1] & 0x80) !== 0, (payload[1] & 0x40) !== 0, payload.subarray(2)];
    if (starts === this.isWithinUnit) return undefined;
    this.isWithinUnit = !ends;
    if (!starts) return [rest];
    this.isKey ||= (payload[1] & 31) === IDR;
    return [START_CODE, Uint8Array.of((payload[0] & 0xe0) | (payload[1] & 31)), rest];
  }

  private begin(unit: Uint8Array): Uint8Array[] {
    const type = unit[0] & 31;
    if (type === SPS || type === PPS) this.sets.set(type, unit);
    this.isKey ||= type === IDR;
    return [START_CODE, unit];
  }
}
