// Loss, disorder and lateness, which the loopback of `media.spec.ts` does not have. No browser is used.

import { expect, test } from "@playwright/test";

import { type CodedFrame, Frames } from "../src/media/frames";
import { Playout } from "../src/media/playout";
import { Sequencer } from "../src/media/sequencer";
import type { Packet } from "../src/peer/peer";

function packet(sequence: number, bytes: number[] = [], timestamp = 0, marker = false): Packet {
  return { header: { sequence, timestamp, marker, ssrc: 1 }, payload: Uint8Array.from(bytes) } as Packet;
}

/** Each row is a payload, its timestamp, its marker, and how many were lost before it. */
function unpack(encoding: string, parameters: string, rows: [number[], number, boolean, number][]) {
  const taken: CodedFrame[] = [];
  const format = { isVideo: true, encoding, clockRate: 90000, channels: 0, parameters };
  const frames = new Frames(format, (frame) => taken.push(frame));
  for (const [bytes, timestamp, marker, lost] of rows) frames.push(packet(0, bytes, timestamp, marker), lost);
  return taken.map(({ codec, data }) => [codec, ...data]);
}

test("packets are put in order across the wrap, and a missing one is given up", () => {
  const taken: number[][] = [];
  const sequencer = new Sequencer(30, ({ header }, lost) => taken.push([header.sequence, lost]));
  [65534, 0, 65535, 65535, 3].forEach((sequence, now) => sequencer.push(packet(sequence), now));
  sequencer.release(20);
  expect(taken.splice(0)).toEqual([[65534, 0], [65535, 0], [0, 0]]);
  sequencer.release(40);
  sequencer.push(packet(1), 41);
  expect(taken).toEqual([[3, 2]]);
});

test("VP8 waits for a whole key frame after a loss", () => {
  const frames = unpack("VP8", "", [
    [[0x10, 1], 1, true, 0],
    [[0x90, 0xf0, 0x81, 2, 3, 4, 0], 2, false, 0],
    [[0x00, 7], 2, true, 0],
    [[0x10, 3], 3, true, 0],
    [[0x00, 2], 4, true, 1],
    [[0x10, 5], 5, true, 0],
    [[0x10, 6], 6, true, 0],
  ]);
  expect(frames).toEqual([["vp8", 0, 7], [undefined, 3], ["vp8", 6]]);
});

test("H.264 takes its parameter sets from the format, and joins fragments", () => {
  const start = [0, 0, 0, 1];
  const frames = unpack("H264", "packetization-mode=1; sprop-parameter-sets=Z0LAHg==,aAE=", [
    [[0x7c, 0x45, 9], 1, true, 0],
    [[0x7c, 0x85, 1], 2, false, 0],
    [[0x7c, 0x45, 2], 2, false, 0],
    [[24, 0, 2, 0x41, 3, 0, 2, 0x41, 4], 3, true, 0],
  ]);
  expect(frames).toEqual([
    ["avc1.42c01e", ...start, 0x67, 0x42, 0xc0, 0x1e, ...start, 0x68, 1, ...start, 0x65, 1, 2],
    [undefined, ...start, 0x41, 3, ...start, 0x41, 4],
  ]);
});

test("playout leaves a loss silent, plays a stalled burst whole, and then gives up the delay", () => {
  const [playout, out, heard] = [new Playout(8000, 8000), new Float32Array(160), [] as number[]];
  const write = (n: number) => playout.write({ timestamp: (n * 160 - 800) >>> 0, samples: out.map(() => n + 1) });
  for (let tick = 0; tick < 400; tick++) {
    if (tick === 50) for (let n = 20; n < 50; n++) write(n);
    if (tick !== 7 && (tick < 20 || tick >= 50)) write(tick);
    playout.read(out);
    heard.push(out[80]);
  }
  expect(heard.slice(0, 13)).toEqual([0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 0, 9, 10]);
  expect(heard.slice(53, 93)).toEqual(Array.from({ length: 40 }, (_, n) => 21 + n));
  expect(400 - heard[399]).toBeLessThanOrEqual(4);
});
