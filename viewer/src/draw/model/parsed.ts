// What goes between the page and the worker that parses models.

export interface Model {
  readonly format: string;
  readonly data: Uint8Array;
  /** By name, without `file:`. */
  readonly files: Map<string, Uint8Array>;
}

export interface Parsed {
  readonly geometries: ParsedGeometry[];
  readonly materials: ParsedMaterial[];
  readonly pieces: ParsedPiece[];
}

export interface ParsedPiece {
  readonly geometry: number;
  /** None if the model gives it none. */
  readonly material: number | undefined;
  readonly topology: "triangles" | "lines" | "points";
  readonly matrix: number[];
}

/** Attributes by their names in three.js, with no index. */
export type ParsedGeometry = Record<string, { array: Float32Array; width: number }>;

export interface ParsedMaterial {
  readonly colour: [number, number, number, number];
  readonly emissive: number[];
  readonly roughness: number;
  readonly isDoubleSided: boolean;
  readonly maps: Record<string, ParsedMap>;
}

export interface ParsedMap {
  /** The name of one of the model's files, or else pixels of four bytes from the bottom row up. */
  readonly image: string | { data: Uint8Array; width: number; height: number };
  readonly matrix: number[];
  readonly repeats: [boolean, boolean];
}

export type Reply = { parsed: Parsed } | { error: string };
