// What shows for the entities that mean something without having a shape: avatars, gateways,
// stubs and lamps.

import * as three from "three";

import { tag } from "./lettering";
import type { Scope, Source } from "./memo";
import { dress, keep, type Part, type Piece } from "./part";
import { solid } from "./shapes";
import { plainSurface } from "./surface";
import { asColour, asNumbers, asText, type Rgba } from "./values";

export interface Sign {
  /** Drawn unless there is a shape at or under the entity. */
  readonly standIn: Part[];
  /** A stub's bounds. */
  readonly outline: Part[];
  /** Floats above all that is drawn at or under the entity. */
  readonly tag: three.Sprite | undefined;
}

const PORTAL: Rgba = [0.1, 0.55, 1, 1];

export function signOf(source: Source): Partial<Sign> | undefined {
  const { scope, replica, entity } = source;
  const isStub = replica.isStub(entity);
  const outline = isStub ? stubOutline(scope, replica.bounds(entity)) : undefined;
  if (source.isA("misc:avatar")) {
    const name = asText(source.get("nickname")) || replica.name(entity);
    const presence = asText(source.get("presence")) ?? "ready";
    const colour = asColour(source.get("colour")) ?? colourFor(name);
    return {
      outline,
      standIn: figure(scope, colour),
      tag: tag(scope, presence === "ready" ? name : `${name} (${presence})`),
    };
  }
  if (source.isA("a3dl:gateway")) {
    const colour = asColour(source.get("colour")) ?? PORTAL;
    return {
      outline,
      standIn: portal(scope, colour),
      tag: tag(scope, `→ ${asText(source.get("world")) ?? "?"}`),
    };
  }
  return outline && { outline, tag: tag(scope, replica.name(entity)) };
}

export function bulb(scope: Scope, { r, g, b }: three.Color): Part[] {
  return [
    dress(scope, solid(scope, "sphere", [0.08, 0.08, 0.08]), plainSurface([r, g, b, 1], { isUnlit: true })),
  ];
}

/** The same for every viewer. */
function colourFor(name: string): Rgba {
  const hash = [...name.slice(0, 64)].reduce((sum, c) => (sum * 31 + c.codePointAt(0)!) % 3607, 7);
  const { r, g, b } = new three.Color().setHSL((hash * 0.618) % 1, 0.7, 0.55, three.SRGBColorSpace);
  return [r, g, b, 1];
}

/** It stands on its origin and looks along −Z. */
function figure(scope: Scope, colour: Rgba): Part[] {
  const body = custom(scope, "figure", () => {
    const profile = new three.SplineCurve(
      [
        [0, 0.3],
        [0.09, 0.42],
        [0.2, 0.85],
        [0.25, 1.2],
        [0.17, 1.36],
        [0, 1.39],
      ].map(([x, y]) => new three.Vector2(x, y)),
    );
    return new three.LatheGeometry(profile.getPoints(24), 24);
  });
  const skin = plainSurface(colour, { factors: { roughness: 0.4 } });
  const glass = plainSurface([0.01, 0.015, 0.03, 1], { factors: { roughness: 0.4 } });
  return [
    dress(scope, body, skin),
    dress(scope, solid(scope, "sphere", [0.34, 0.34, 0.34], [0, 1.6, 0]), skin),
    dress(scope, solid(scope, "sphere", [0.28, 0.15, 0.2], [0, 1.61, -0.085]), glass),
    ...[-1, 1].map((side) =>
      dress(scope, solid(scope, "sphere", [0.1, 0.42, 0.13], [side * 0.32, 1.02, 0]), skin),
    ),
  ];
}

/** A ring in the XY plane that stands on its origin, large enough to walk through. */
function portal(scope: Scope, [r, g, b]: Rgba): Part[] {
  const ring = custom(scope, "ring", () => new three.TorusGeometry(1.1, 0.07, 12, 64).translate(0, 1.17, 0));
  const film = custom(scope, "film", () => new three.CircleGeometry(1.1, 64).translate(0, 1.17, 0));
  return [
    dress(
      scope,
      ring,
      plainSurface([r, g, b, 1], { factors: { roughness: 0.3, emissive: [r * 0.7, g * 0.7, b * 0.7] } }),
    ),
    dress(scope, film, plainSurface([r, g, b, 0.4], { isUnlit: true, isDoubleSided: true })),
  ];
}

function stubOutline(scope: Scope, bounds: Float64Array | undefined): Part[] {
  const corners = asNumbers(Array.from(bounds ?? []), 6) ?? [-0.25, 0, -0.25, 0.25, 0.5, 0.25];
  const [least, most] = [corners.slice(0, 3), corners.slice(3)];
  const box = solid(
    scope,
    "box",
    most.map((end, k) => end - least[k]),
    most.map((end, k) => (end + least[k]) / 2),
  );
  const edges = custom(scope, "edges", () => new three.EdgesGeometry(box.geometry));
  return [
    dress(scope, box, plainSurface([0.3, 0.45, 0.8, 0.1], { isUnlit: true })),
    dress(scope, { ...edges, topology: "lines", offset: box.offset }, plainSurface([0.1, 0.2, 0.5, 0.7])),
  ];
}

/** A piece whose geometry is made once for all who name it. */
export function custom(user: Scope, name: string, make: () => three.BufferGeometry): Piece {
  return { geometry: user.shared(`custom ${name}`, (scope) => keep(scope, make()))!, topology: "triangles" };
}
