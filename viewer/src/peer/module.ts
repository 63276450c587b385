// The core's WebAssembly module. `viewer/wasm/src/lib.rs` is the other side of each function.

import type { Frame, Value } from "../replica";

interface Exports {
  memory: WebAssembly.Memory;
  page_new(): number;
  page_input(module: number, length: number): number;
  page_call(module: number, now: number, textLength: number): number;
  page_receive(module: number, now: number): void;
  page_transmit(module: number, now: number): number;
  page_deadline(module: number): number;
  page_has_messages(module: number): number;
  page_frame(module: number, now: number): number;
}

export type Entries = [string, ValueJson][];
export type ValueJson =
  boolean | number | string | ValueJson[] | { start: number; end: number } | { entries: Entries };

/** The core refused a call. The message says why, for the user to read. */
export class Refused extends Error {}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

const now = () => performance.now() * 1000;

/** An instance of the module, which holds one peer. */
export class Module {
  private readonly exports: Exports;
  private readonly address: number;
  /** The bytes of the values that were encoded for the next call. */
  private attached: Uint8Array[] = [];
  private attachedLength = 0;
  /** Where the bytes beside the last answer begin. */
  private answerBytes = 0;
  private handles = new Uint32Array();
  private transforms = new Float64Array();
  private stale = new Uint8Array();

  static async start(code: WebAssembly.Module): Promise<Module> {
    const panicked = (text: number, length: number) => {
      throw new Error(decoder.decode(module.bytes(text, length)));
    };
    const module: Module = new Module(await WebAssembly.instantiate(code, { page: { panicked } }));
    return module;
  }

  private constructor(instance: WebAssembly.Instance) {
    this.exports = instance.exports as unknown as Exports;
    this.address = this.exports.page_new();
  }

  /** Runs a `Call` of `page.rs`. Values in it come from `encode`, and in its answer go to `decode`. */
  call<T>(call: unknown): T {
    const text = encoder.encode(JSON.stringify(call));
    this.put([text, ...this.attached], text.length + this.attachedLength);
    [this.attached, this.attachedLength] = [[], 0];
    const spans = this.spans(this.exports.page_call(this.address, now(), text.length));
    this.answerBytes = spans[2];
    const answer = this.parse<{ ok: T; error?: string }>(spans);
    if (answer.error !== undefined) throw new Refused(answer.error);
    return answer.ok;
  }

  encode(value: Value): ValueJson {
    if (value === null) throw new Refused("null is not a value");
    if (typeof value === "number" && !Number.isFinite(value)) throw new Refused("a number must be finite");
    if (typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map((item) => this.encode(item));
    if (!(value instanceof Uint8Array)) return { entries: this.encodeAll(value) };
    this.attached.push(value);
    return { start: this.attachedLength, end: (this.attachedLength += value.length) };
  }

  encodeAll(map: Record<string, Value>): Entries {
    return Object.entries(map).map(([key, value]) => [key, this.encode(value)]);
  }

  /** Only before the next call, which replaces the bytes. */
  decode(json: ValueJson): Value {
    if (typeof json !== "object") return json;
    if (Array.isArray(json)) return json.map((item) => this.decode(item));
    if ("entries" in json) return this.decodeAll(json.entries);
    return this.bytes(this.answerBytes + json.start, json.end - json.start).slice();
  }

  decodeAll(entries: Entries): Record<string, Value> {
    const map: Record<string, Value> = Object.create(null);
    for (const [key, json] of entries) map[key] ??= this.decode(json);
    return map;
  }

  receive(batch: Uint8Array): void {
    this.put([batch], batch.length);
    this.exports.page_receive(this.address, now());
  }

  /** The next batch to send, which holds until the next call. It is empty when there is no more. */
  transmit(): Uint8Array<ArrayBuffer> {
    const spans = this.spans(this.exports.page_transmit(this.address, now()));
    return this.bytes(spans[0], spans[1]);
  }

  /** Milliseconds until `transmit` is due. */
  get wait(): number {
    return (this.exports.page_deadline(this.address) - now()) / 1000;
  }

  get hasMessages(): boolean {
    return this.exports.page_has_messages(this.address) !== 0;
  }

  /** The arrays are copies, since any call may grow the module's memory and so empty a view of it. */
  frame(): Frame {
    const spans = this.spans(this.exports.page_frame(this.address, now()));
    const [, , handles, posed, transforms, numbers, stale] = spans;
    if (posed > this.handles.length) {
      this.handles = new Uint32Array(2 * posed);
      this.transforms = new Float64Array(2 * numbers);
      this.stale = new Uint8Array(2 * posed);
    }
    const { buffer } = this.exports.memory;
    this.handles.set(new Uint32Array(buffer, handles, posed));
    this.transforms.set(new Float64Array(buffer, transforms, numbers));
    this.stale.set(new Uint8Array(buffer, stale, posed));
    const { time, changes, weights } = this.parse<Pick<Frame, "time" | "changes" | "weights">>(spans);
    return { time, changes, weights, posed, handles: this.handles, transforms: this.transforms, stale: this.stale };
  }

  private put(parts: Uint8Array[], length: number): void {
    const input = this.bytes(this.exports.page_input(this.address, length), length);
    let at = 0;
    for (const part of parts) {
      input.set(part, at);
      at += part.length;
    }
  }

  private parse<T>(spans: Uint32Array): T {
    return JSON.parse(decoder.decode(this.bytes(spans[0], spans[1]))) as T;
  }

  // Addresses above 2 GiB arrive as negative numbers.
  private spans(address: number): Uint32Array {
    return new Uint32Array(this.exports.memory.buffer, address >>> 0, 8);
  }

  private bytes(address: number, length: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.exports.memory.buffer, address >>> 0, length);
  }
}
