// Decoding a stored sound.

/** Integers, floats, and either of those in an extended header. */
const PLAIN = [1, 3, 0xfffe];

/** Takes only what the mixer does, and keeps the file's rate: a sound then needs memory in proportion to its size. */
export async function decodeWav(bytes: Uint8Array<ArrayBuffer>): Promise<AudioBuffer> {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const tag = (at: number) => String.fromCharCode(...bytes.subarray(at, at + 4));
  let at = 12;
  while (at + 24 <= bytes.length && tag(at) !== "fmt ") at += 8 + Math.ceil(view.getUint32(at + 4, true) / 2) * 2;
  const isWav = tag(0) === "RIFF" && at + 24 <= bytes.length && PLAIN.includes(view.getUint16(at + 8, true));
  const rate = isWav ? view.getUint32(at + 12, true) : 0;
  if (rate < 4000 || rate > 192_000) throw new Error("it is no WAV file of integers or floats at 4 to 192 kHz");
  // No browser need go lower.
  return new OfflineAudioContext(1, 1, Math.max(rate, 8000)).decodeAudioData(bytes.slice().buffer);
}
