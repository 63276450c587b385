// The read-only view of the world through which drawing, sound and the interface see the replica.

/**
 * A small whole number that stands for an entity in view, fit to index an array. After the entity's
 * `removed`, a later frame may use it for another.
 */
export type Handle = number;

/** The root, which is always there and is never `added`. */
export const ROOT: Handle = 0;

/** A property's value. Maps have no prototype, since their keys come from the network. */
export type Value = boolean | number | string | Uint8Array | Value[] | { [key: string]: Value };

/**
 * What happened to an entity, other than to its pose. Whoever applies these in order always holds a
 * tree: a parent is added before its children, and no move makes a cycle. A removed entity's
 * children are removed in the same frame, before or after it, and it can no longer be read.
 */
export type Change =
  | { kind: "added" | "moved" | "removed" | "typed" | "linked" | "grabbed"; entity: Handle }
  | { kind: "property"; entity: Handle; key: string };

/** Numbers for each transform: position x y z, rotation x y z w, scale x y z. */
export const TRANSFORM_LENGTH = 10;

/**
 * What changed since the frame before. The arrays are views of the core's memory: they hold until
 * the next call to `Replica.frame`, and reading the replica meanwhile is safe.
 */
export interface Frame {
  /** World time, in seconds. */
  readonly time: number;
  readonly changes: readonly Change[];
  /** How many entities were added, were posed, or are in motion. The arrays may be longer. */
  readonly posed: number;
  readonly handles: Uint32Array;
  /** Relative to the parent, with links followed and the steps between updates smoothed. */
  readonly transforms: Float64Array;
  /** 1 if the pose cannot be trusted: it is occluded, or its writer fell silent in mid-stream. */
  readonly stale: Uint8Array;
  /** The morph weights that an animation gives an entity, until `null` says that none does. */
  readonly weights: readonly [Handle, number[] | null][];
}

export interface Link {
  readonly name: string;
  /** The entity that it leads to, if that is in view. */
  readonly target: Handle | undefined;
  /** The target's id or URL. */
  readonly address: string;
}

export interface Replica {
  /** Takes what has changed. The page calls it once a frame, and hands the result round. */
  frame(): Frame;

  id(entity: Handle): string;
  /** The entity with this id, as in a reference, if it is in view. */
  find(id: string): Handle | undefined;
  name(entity: Handle): string;
  path(entity: Handle): string;
  parent(entity: Handle): Handle | undefined;
  /** In the order that every peer sees. */
  children(entity: Handle): Uint32Array;
  types(entity: Handle): string[];
  /** Whether it has this type, or one that extends it. */
  isA(entity: Handle, type: string): boolean;
  keys(entity: Handle): string[];
  /** A copy of the value. */
  property(entity: Handle, key: string): Value | undefined;
  links(entity: Handle): Link[];
  isEphemeral(entity: Handle): boolean;
  /** Whether it carries a group that is not joined, so that its children are missing. */
  isStub(entity: Handle): boolean;
  /** The space that its group takes up: the least x y z, then the greatest. */
  bounds(entity: Handle): Float64Array | undefined;
  /** Seconds since its pose was written, if it ever was. */
  age(entity: Handle): number | undefined;
}

/** The id in a reference, `{"ref": ID}`. */
export function referenceId(value: Value | undefined): string | undefined {
  const id = typeof value === "object" && "ref" in value ? value.ref : undefined;
  return typeof id === "string" ? id : undefined;
}
