// The worker that parses models, so that a large or malformed one cannot hold up the page.

import * as three from "three";

import { load, UNGIVEN } from "./load";
import type { Model, Parsed, ParsedGeometry, ParsedMap, ParsedMaterial, Reply } from "./parsed";

const MAX_PIECES = 50_000;
const MAX_VERTICES = 12_000_000;
const MAPS = ["map", "emissiveMap", "normalMap", "alphaMap"] as const;

self.onmessage = ({ data: model }: MessageEvent<Model>) => {
  let reply: Reply;
  try {
    reply = { parsed: flatten(load(model), model) };
  } catch (error) {
    reply = { error: error instanceof Error ? error.message : String(error) };
  }
  const geometries = "parsed" in reply ? reply.parsed.geometries : [];
  self.postMessage(reply, { transfer: geometries.flatMap(Object.values).map(({ array }) => array.buffer) });
};

/** A piece for each material of each object. What is used twice is kept once. */
function flatten(top: three.Object3D, model: Model): Parsed {
  const parsed: Parsed = { geometries: [], materials: [], pieces: [] };
  const indices = new Map<string, number>();
  const indexOf = <T>(name: string, list: T[], make: () => T) => {
    if (!indices.has(name)) indices.set(name, list.push(make()) - 1);
    return indices.get(name)!;
  };
  let vertices = 0;
  top.updateMatrixWorld();
  top.traverseVisible((object) => {
    const { geometry, material, matrixWorld } = object as three.Mesh;
    if (!geometry?.hasAttribute("position") || !matrixWorld.elements.every(Number.isFinite)) return;
    const topology =
      object instanceof three.Mesh ? "triangles" : object instanceof three.Points ? "points" : "lines";
    const all = (geometry.index ?? geometry.attributes.position).count;
    const groups =
      Array.isArray(material) && material.length > 0 ? geometry.groups : [{ start: 0, count: all }];
    for (const { start, count, materialIndex } of groups as three.GeometryGroup[]) {
      const own = Array.isArray(material) ? material[materialIndex ?? 0] : material;
      const length = Math.min(count, all - start);
      if (length <= 0) continue;
      if (parsed.pieces.length >= MAX_PIECES) throw new Error(`a model has more than ${MAX_PIECES} pieces`);
      const makeGeometry = () => {
        if ((vertices += length) > MAX_VERTICES)
          throw new Error(`a model has more than ${MAX_VERTICES} vertices`);
        return unindexed(geometry, start, length);
      };
      const isGiven = own !== undefined && own.name !== UNGIVEN;
      parsed.pieces.push({
        geometry: indexOf(`${geometry.uuid} ${start}`, parsed.geometries, makeGeometry),
        material: isGiven ? indexOf(own.uuid, parsed.materials, () => describe(own, model)) : undefined,
        topology,
        matrix: matrixWorld.toArray(),
      });
    }
  });
  return parsed;
}

function unindexed(
  { attributes, index }: three.BufferGeometry,
  start: number,
  count: number,
): ParsedGeometry {
  const entries = Object.entries(attributes).map(([name, { array: from, itemSize: width }]) => {
    const array = new Float32Array(count * width);
    for (let i = 0; i < count; i++) {
      const vertex = index ? index.getX(start + i) : start + i;
      for (let k = 0; k < width; k++) {
        const number = from[vertex * width + k];
        array[i * width + k] = Math.abs(number) < 1e9 ? number : 0;
      }
    }
    return [name, { array, width }];
  });
  return Object.fromEntries(entries);
}

function describe(material: three.Material, { format }: Model): ParsedMaterial {
  const phong = material as three.MeshPhongMaterial;
  const share = (number: number) => three.MathUtils.clamp(number || 0, 0, 1);
  const shares = (colour?: three.Color) => (colour?.toArray() ?? [0, 0, 0]).map(share);
  // VRML's shininess is a share of 128, which the loader does not know. 30 is its default.
  const exponent = Math.max(0, phong.shininess || 0) * (format === "vrml" && phong.shininess <= 1 ? 128 : 1);
  const isShiny = Math.max(...shares(phong.specular)) > 0.02;
  const maps = MAPS.flatMap((name) => (phong[name]?.isTexture ? [[name, describeMap(phong[name])]] : []));
  return {
    colour: [...shares(phong.color), share(material.opacity)] as ParsedMaterial["colour"],
    emissive: shares(phong.emissive),
    roughness: isShiny ? (2 / (exponent + 2)) ** 0.25 : 1,
    // OBJ has no way to ask for both sides.
    isDoubleSided: format === "obj" || material.side === three.DoubleSide,
    maps: Object.fromEntries(maps),
  };
}

function describeMap(texture: three.Texture): ParsedMap {
  texture.updateMatrix();
  const isLoaded = !(texture instanceof three.DataTexture);
  return {
    image: isLoaded ? texture.name : (texture.image as ParsedMap["image"]),
    matrix: texture.matrix.toArray(),
    repeats: [texture.wrapS === three.RepeatWrapping, texture.wrapT === three.RepeatWrapping],
  };
}
