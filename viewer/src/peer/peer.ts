// The page's peer: the core's reading and writing, with types.

import type { Frame, Handle, Link, Replica, Value } from "../replica";
import type { Entries, Module, ValueJson } from "./module";

/** A handle, or an id. An entity that the page has just made has no handle until the next frame. */
export type Subject = Handle | string;

export interface Transform {
  position: number[];
  rotation: number[];
  scale: number[];
}

export interface Draft {
  name: string;
  ephemeral?: boolean;
  types?: string[];
  properties?: Record<string, Value>;
  at?: Partial<Transform>;
}

export interface Message {
  /** The ids of entities. */
  to: string;
  from: string;
  method: string;
  /** Of a key that repeats, the first. */
  params: Record<string, Value>;
  /** False if it was sent to this peer alone. */
  said: boolean;
}

export interface RtpHeader {
  marker: boolean;
  sequence: number;
  timestamp: number;
  ssrc: number;
}

/** In SDP's terms, with the encoding in capitals. */
export interface Format {
  isVideo: boolean;
  encoding: string;
  clockRate: number;
  channels: number;
  parameters: string;
}

export interface Packet {
  /** The id of the entity that the stream comes from, and the peer that sent it. */
  entity: string;
  sender: string;
  format: Format;
  header: RtpHeader;
  payload: Uint8Array;
}

export interface Gateway {
  world: string;
  via: string[];
  open: boolean;
  at: string | null;
}

/** How far a playback has come. */
export interface Playhead {
  /** In microseconds of world time, and how many seconds ago that is. */
  start: number;
  age: number;
  progress: "waiting" | "running" | "ended";
  /** How far into the animation or the sound it is. */
  seconds: number;
  speed: number;
  from: number | null;
  loop: "once" | "repeat" | "bounce";
}

export interface Standing {
  status: "joining" | "catchingUp" | "caughtUp" | "incomplete" | "overBudget" | "keyRetired";
  /** Whether every group in view has arrived. */
  settled: boolean;
  admitted: boolean;
  /** Why the proxy refuses this peer, if it does. */
  refusal: string | null;
  flush: "pending" | "confirmed" | "unanswered";
  entities: number;
}

/** Times are seconds, rates are bytes a second, and losses are shares of 1. */
export interface Survey {
  peers: { id: string; roundTrip: number | null; loss: number | null; rate: number }[];
  loss: number | null;
  received: number;
  sent: number;
  /** Of thousands, only some. */
  groups: { name: string; joined: boolean }[];
  groupsKnown: number;
  groupsJoined: number;
}

const random = (length: number) => [...crypto.getRandomValues(new Uint8Array(length))];

/** Reading an entity that has gone gives empty answers. A write that fails throws `Refused`. */
export class Peer implements Replica {
  readonly world: { name: string; open: boolean };

  /** `wrote` is called whenever there may be something to transmit. */
  constructor(
    private readonly module: Module,
    ticket: string,
    private readonly wrote: () => void,
  ) {
    const salt = random(6).reduce((sum, byte) => sum * 256 + byte);
    this.world = module.call({ start: { ticket, entropy: random(32), salt } });
  }

  frame(): Frame {
    return this.module.frame();
  }

  id(entity: Handle): string {
    return this.read(entity, "id") ?? "";
  }

  find(id: string): Handle | undefined {
    return this.read(id, "handle");
  }

  findPath(path: string): Handle | undefined {
    return this.module.call<Handle | null>({ findPath: path }) ?? undefined;
  }

  /** Every entity in view that has this type, or one that extends it, as of the last frame. */
  ofType(type: string): Handle[] {
    return this.module.call({ ofType: type });
  }

  /** Entities whose names hold a text. */
  search(text: string, limit: number): Handle[] {
    return this.module.call({ search: [text, limit] });
  }

  name(entity: Subject): string {
    return this.read(entity, "name") ?? "";
  }

  path(entity: Subject): string {
    return this.read(entity, "path") ?? "";
  }

  parent(entity: Subject): Handle | undefined {
    return this.read(entity, "parent");
  }

  children(entity: Subject): Uint32Array {
    return new Uint32Array(this.read<Handle[]>(entity, "children") ?? []);
  }

  childCount(entity: Subject): number {
    return this.read(entity, "childCount") ?? 0;
  }

  types(entity: Subject): string[] {
    return this.read(entity, "types") ?? [];
  }

  isA(entity: Subject, type: string): boolean {
    return this.read(entity, { isA: type }) ?? false;
  }

  keys(entity: Subject): string[] {
    return this.read(entity, "keys") ?? [];
  }

  property(entity: Subject, key: string): Value | undefined {
    const json = this.read<ValueJson>(entity, { property: key });
    return json === undefined ? undefined : this.module.decode(json);
  }

  links(entity: Subject): Link[] {
    const links = this.read<Link[]>(entity, "links") ?? [];
    return links.map((link) => ({ ...link, target: link.target ?? undefined }));
  }

  isEphemeral(entity: Subject): boolean {
    return this.read(entity, "isEphemeral") ?? false;
  }

  isStub(entity: Subject): boolean {
    return this.read(entity, "isStub") ?? false;
  }

  /** False for another peer's ephemeral entity, a guarded one, and one that another peer holds. */
  mayWrite(entity: Subject): boolean {
    return this.read(entity, "mayWrite") ?? false;
  }

  bounds(entity: Subject): Float64Array | undefined {
    const corners = this.read<number[]>(entity, "bounds");
    return corners && new Float64Array(corners);
  }

  age(entity: Subject): number | undefined {
    return this.read(entity, "age");
  }

  /** Of its animation, or of a sound that lasts `duration`; now, or so many seconds `ago`. */
  playhead(entity: Subject, duration?: number, ago = 0): Playhead | undefined {
    return this.read(entity, { playhead: [duration ?? null, ago] });
  }

  /** As it was written, relative to the parent. */
  transform(entity: Subject): Transform | undefined {
    return this.read(entity, "transform");
  }

  grab(entity: Subject): "free" | "mine" | "theirs" {
    return this.read(entity, "grab") ?? "free";
  }

  /** Where it leads. It throws if that makes no sense. */
  gateway(entity: Subject): Gateway | undefined {
    return this.read(entity, "gateway");
  }

  /** Makes an entity in one transaction, and gives its id. */
  create(parent: Subject, { name, ephemeral = false, types = [], properties = {}, at = {} }: Draft): string {
    return this.write(parent, {
      create: { name, ephemeral, types, properties: this.module.encodeAll(properties), at },
    });
  }

  destroy(entity: Subject): void {
    this.write(entity, "destroy");
  }

  rename(entity: Subject, name: string): void {
    this.write(entity, { rename: name });
  }

  place(entity: Subject, parts: Partial<Transform>): void {
    this.write(entity, { place: parts });
  }

  setProperty(entity: Subject, key: string, value: Value): void {
    this.write(entity, { setProperty: [key, this.module.encode(value)] });
  }

  removeProperty(entity: Subject, key: string): void {
    this.write(entity, { removeProperty: key });
  }

  addType(entity: Subject, type: string): void {
    this.write(entity, { addType: type });
  }

  removeType(entity: Subject, type: string): void {
    this.write(entity, { removeType: type });
  }

  own(entity: Subject): void {
    this.write(entity, "own");
  }

  release(entity: Subject): void {
    this.write(entity, "release");
  }

  /** Tells everyone who listens in the entity's group. */
  say(to: Subject, from: Subject, method: string, params: Record<string, Value> = {}): void {
    this.act({ post: { to, from, method, params: this.module.encodeAll(params), said: true } });
  }

  /** Tells the entity's owner. */
  send(to: Subject, from: Subject, method: string, params: Record<string, Value> = {}): void {
    this.act({ post: { to, from, method, params: this.module.encodeAll(params), said: false } });
  }

  takeMessages(): Message[] {
    if (!this.module.hasMessages) return [];
    const taken = this.act<(Omit<Message, "params"> & { params: Entries })[]>("takeMessages");
    return taken.map((message) => ({ ...message, params: this.module.decodeAll(message.params) }));
  }

  /** Says which streams to take, from every entity in view. */
  listen({ audio, video }: { audio: boolean; video: boolean }): void {
    this.act({ listen: [audio, video] });
  }

  /** Sends a packet of Opus from an entity. */
  speak(from: Subject, header: RtpHeader, opus: Uint8Array): void {
    this.module.encode(opus);
    this.act({ speak: [from, header] });
  }

  takePackets(): Packet[] {
    const taken = this.module.call<(Omit<Packet, "payload"> & { payload: ValueJson })[]>("takePackets");
    return taken.map((packet) => ({ ...packet, payload: this.module.decode(packet.payload) as Uint8Array }));
  }

  /** With an infinite radius, the peer has no aura and joins every group. */
  setAura(centre: number[], radius: number): void {
    this.act({ setAura: Number.isFinite(radius) ? [centre, radius] : null });
  }

  /** Joins a group or leaves it, or with `null` lets the aura decide. */
  chooseGroup(name: string, joined: boolean | null): void {
    this.act({ chooseGroup: [name, joined] });
  }

  standing(): Standing {
    return this.module.call("standing");
  }

  /** The traffic since the last survey. It asks every peer to answer, so call it sparingly. */
  survey(): Survey {
    return this.act("survey");
  }

  flush(): void {
    this.act("flush");
  }

  leave(): void {
    this.act("leave");
  }

  private read<T>(entity: Subject, question: unknown): T | undefined {
    return this.module.call<T | null>({ read: [entity, question] }) ?? undefined;
  }

  private write<T>(entity: Subject, edit: unknown): T {
    return this.act({ write: [entity, edit] });
  }

  private act<T>(call: unknown): T {
    this.wrote();
    return this.module.call(call);
  }
}
