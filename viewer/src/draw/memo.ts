// Things built from the world, shared between their users, and built again when what they read changes.

import type { Texture } from "three";

import { type Change, type Handle, referenceId, type Replica, type Value } from "../replica";

/** The most that all geometry and images together may take. */
const MAX_BYTES = 2 ** 30;
/** After this many, the console hears of no more problems. */
const MAX_WARNINGS = 100;

/** Live video, whose texture is its giver's to update and to free. */
export interface Picture {
  readonly texture: Texture;
  /** Its width over its height. */
  readonly aspect: number;
}

/** An entity as one scope reads it. The scope is out of date once an answer would differ. */
export class Source {
  private readonly present: string[];
  private readonly askedKeys: string[] = [];
  private readonly askedPrefixes: string[] = [];
  private knownTypes: string[] | undefined;
  askedChildren = false;

  constructor(
    readonly scope: Scope,
    readonly entity: Handle,
    readonly replica: Replica,
  ) {
    this.present = replica.keys(entity);
  }

  get(key: string): Value | undefined {
    this.askedKeys.push(key);
    return this.present.includes(key) ? this.replica.property(this.entity, key) : undefined;
  }

  /** The keys that begin so. */
  keys(prefix: string): string[] {
    this.askedPrefixes.push(prefix);
    return this.present.filter((key) => key.startsWith(prefix));
  }

  isA(type: string): boolean {
    this.knownTypes ??= this.replica.types(this.entity);
    return this.knownTypes.some((own) => own.startsWith(type) && (own[type.length] ?? ".") === ".");
  }

  children(): Handle[] {
    this.askedChildren = true;
    return Array.from(this.replica.children(this.entity));
  }

  get picture(): Picture | undefined {
    return this.scope.pictureOf(this.entity);
  }

  hasAsked(key: string): boolean {
    return this.askedKeys.includes(key) || this.askedPrefixes.some((prefix) => key.startsWith(prefix));
  }
}

/** One building of one thing: what it read, what it uses, and what must be freed with it. */
export class Scope {
  /** Whether something that it uses is still being decoded. */
  isWaiting = false;
  private value: unknown;
  private isCurrent = true;
  private isFreed = false;
  private users: Set<Scope> | undefined;
  private readonly cleanups: (() => void)[] = [];

  constructor(
    private readonly memos: Memos,
    private readonly onOutdated: () => void,
  ) {}

  read(entity: Handle): Source {
    const source = new Source(this, entity, this.memos.replica);
    this.defer(enter(this.memos.sources, entity, source));
    return source;
  }

  pictureOf(entity: Handle): Picture | undefined {
    return this.memos.pictures.get(entity);
  }

  /** The entity that a reference leads to. If that is not in view, its coming outdates this scope. */
  follow(reference: Value | undefined): Handle | undefined {
    const id = referenceId(reference);
    if (id === undefined) return undefined;
    const entity = this.memos.replica.find(id);
    if (entity === undefined) this.defer(enter(this.memos.awaited, id.toLowerCase(), this));
    return entity;
  }

  /** The thing of this name, built if there is none. It is `undefined` if building it threw. */
  shared<T>(name: string, build: (scope: Scope) => T): T | undefined {
    const memo = this.memos.shared.get(name) ?? this.start(name, build);
    if (!memo.users!.has(this)) {
      memo.users!.add(this);
      this.defer(() => memo.users!.delete(this) && memo.users!.size === 0 && memo.release());
    }
    this.isWaiting ||= memo.isWaiting;
    return memo.value as T | undefined;
  }

  /** The same for what takes time. It is `undefined` until it is ready, which outdates this scope. */
  later<T>(name: string, build: (scope: Scope) => Promise<T>): T | undefined {
    return this.shared<T | undefined>(name, (memo) => {
      memo.isWaiting = true;
      this.memos.waiting++;
      void build(memo)
        .catch((error: unknown) => void (memo.isFreed || this.memos.warn(error)))
        .then((value) => {
          this.memos.waiting--;
          [memo.value, memo.isWaiting] = [value, false];
          memo.users!.forEach((user) => user.outdate());
        });
      return undefined;
    });
  }

  own<T extends { dispose(): void }>(resource: T): T {
    this.defer(() => resource.dispose());
    return resource;
  }

  defer(cleanup: () => void): void {
    if (this.isFreed) cleanup();
    else this.cleanups.push(cleanup);
  }

  /** Counts memory, before it is taken, for as long as this scope lasts. */
  spend(bytes: number): void {
    if (this.memos.bytes + bytes > MAX_BYTES) {
      throw new Error(`the world's geometry and images take more than ${MAX_BYTES >> 20} MiB`);
    }
    this.memos.bytes += bytes;
    this.defer(() => (this.memos.bytes -= bytes));
  }

  outdate(): void {
    if (!this.isCurrent) return;
    this.isCurrent = false;
    this.onOutdated();
    this.users?.forEach((user) => user.outdate());
  }

  /** Frees it at the next sweep. Until then its shaders stay compiled for what replaces it. */
  release(): void {
    if (this.users === undefined) this.isCurrent = false;
    this.memos.released.push(this);
  }

  free(): void {
    if (this.isFreed || this.users?.size) return;
    this.outdate();
    this.isFreed = true;
    for (const cleanup of this.cleanups.splice(0)) cleanup();
  }

  private start(name: string, build: (scope: Scope) => unknown): Scope {
    const { memos } = this;
    const memo = new Scope(memos, () => memos.shared.delete(name));
    memo.users = new Set();
    memos.shared.set(name, memo);
    try {
      memo.value = build(memo);
    } catch (error) {
      memos.warn(error);
    }
    return memo;
  }
}

/** All the scopes of one replica. */
export class Memos {
  readonly shared = new Map<string, Scope>();
  readonly sources = new Map<Handle, Set<Source>>();
  readonly awaited = new Map<string, Set<Scope>>();
  readonly pictures = new Map<Handle, Picture>();
  readonly released: Scope[] = [];
  waiting = 0;
  bytes = 0;
  private readonly warnings = new Set<string>();

  constructor(readonly replica: Replica) {}

  /** Outdates what a change affects. The entity of an `added` must still be in view. */
  notice(change: Change): void {
    const { kind, entity } = change;
    if (kind === "added" && this.awaited.size > 0) {
      this.awaited.get(this.replica.id(entity))?.forEach((scope) => scope.outdate());
    }
    if (kind !== "property" && kind !== "typed" && kind !== "removed") return;
    for (const source of this.sources.get(entity) ?? []) {
      if (kind !== "property" || source.hasAsked(change.key)) source.scope.outdate();
    }
  }

  setPicture(entity: Handle, picture: Picture | undefined): void {
    if (picture) this.pictures.set(entity, picture);
    else this.pictures.delete(entity);
    this.sources.get(entity)?.forEach(({ scope }) => scope.outdate());
  }

  noticeChildren(parent: Handle): void {
    for (const source of this.sources.get(parent) ?? []) {
      if (source.askedChildren) source.scope.outdate();
    }
  }

  /** Frees what nothing uses any more. */
  sweep(): void {
    for (let scope; (scope = this.released.pop());) scope.free();
  }

  warn(problem: unknown): void {
    const text = problem instanceof Error ? problem.message : String(problem);
    if (this.warnings.size >= MAX_WARNINGS || this.warnings.has(text)) return;
    this.warnings.add(text);
    console.warn("Not drawn:", text);
  }
}

/** Adds to the set under a key, and gives the way to undo that. */
function enter<K, V>(sets: Map<K, Set<V>>, key: K, member: V): () => void {
  const set = sets.get(key) ?? new Set();
  sets.set(key, set.add(member));
  return () => set.delete(member) && set.size === 0 && sets.delete(key);
}
