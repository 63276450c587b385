// Running three.js's loaders on a model's bytes.

import {
  type Group,
  Mesh,
  type MeshPhongMaterial,
  type Object3D,
  RepeatWrapping,
  Texture,
  TextureLoader,
} from "three";
import { MTLLoader } from "three/addons/loaders/MTLLoader.js";
import { OBJLoader } from "three/addons/loaders/OBJLoader.js";
import { TDSLoader } from "three/addons/loaders/TDSLoader.js";
import { VRMLLoader } from "three/addons/loaders/VRMLLoader.js";

import { decodeText, resolve } from "./files";
import type { Model } from "./parsed";
import { simplifyVrml } from "./vrml";

/** Marks a material that the model does not give. */
export const UNGIVEN = "ungiven";

/** A texture's `name` is then that of its file, which may not be there. */
export function load({ format, data, files }: Model): Object3D {
  if (format === "obj") return loadObj(decodeText(data), files);
  if (format === "3ds") {
    // The loader takes each byte for a character.
    nameTextures((name) => resolve("", decodeText(Uint8Array.from(name, (c) => c.charCodeAt(0)))));
    // 3D Studio has Z up.
    return new BoundedTdsLoader(data.length).parse(data.slice().buffer, "").rotateX(-Math.PI / 2);
  }
  const { text, images } = simplifyVrml(data, files);
  nameTextures((index) => images[Number(index)]);
  const model = new VRMLLoader().parse(text, "");
  model.traverse((object) => object instanceof Mesh && pickVrmlColour(object, files));
  return model;
}

/** A texture replaces the colours of vertices, and those the material's. The loader multiplies them all. */
function pickVrmlColour({ geometry, material }: Mesh, files: Map<string, Uint8Array>): void {
  const { map, color } = material as MeshPhongMaterial;
  if (map) geometry.deleteAttribute("color");
  if (map ? files.has(map.name) : geometry.hasAttribute("color")) color.setScalar(1);
}

/** `TextureLoader.load` is the only way in which parsing reaches for an address. Here it only takes the name. */
function nameTextures(nameOf: (written: string) => string): void {
  TextureLoader.prototype.load = (written) =>
    Object.assign(new Texture<HTMLImageElement>(), {
      name: nameOf(written),
      wrapS: RepeatWrapping,
      wrapT: RepeatWrapping,
    });
}

function loadObj(text: string, files: Map<string, Uint8Array>): Group {
  const model = new OBJLoader().parse(text);
  const { materialLibraries } = model as Group & { materialLibraries: string[] };
  const written = materialLibraries.flatMap((line) => [line, ...line.split(/\s+/)]);
  const names = new Set(written.map((name) => resolve("", name.replaceAll('"', ""))));
  const libraries = [...names]
    .filter((name) => files.has(name))
    .map((name) => ({
      name,
      library: new MTLLoader().parse(decodeText(files.get(name)!), ""),
    }));
  for (const mesh of model.children as Mesh[]) {
    const materials = [mesh.material].flat().map((material) => {
      const found = libraries.find(({ library }) => Object.hasOwn(library.materialsInfo, material.name));
      if (found === undefined) return Object.assign(material, { name: UNGIVEN });
      nameTextures((map) => findMap(found.name, map, files));
      return found.library.create(material.name);
    });
    mesh.material = Array.isArray(mesh.material) ? materials : materials[0];
  }
  return model;
}

/** The loader knows few of the options that may come before a map's name, and the name may have spaces. */
function findMap(library: string, written: string, files: Map<string, Uint8Array>): string {
  const words = written.replaceAll('"', "").split(" ", 64);
  return (
    words.map((_, i) => resolve(library, words.slice(i).join(" "))).find((name) => files.has(name)) ?? ""
  );
}

/** The loader goes round for ever on a chunk of no length, and believes any count of points. */
class BoundedTdsLoader extends TDSLoader {
  constructor(private budget: number) {
    super();
  }

  /** It reports every chunk but a mesh. */
  override debugMessage(): void {
    this.spend(1);
  }

  override readMesh(chunk: never): Mesh {
    const mesh = super.readMesh(chunk);
    const { attributes, index } = mesh.geometry;
    this.spend(6 + (attributes.position?.count ?? 0) + (attributes.uv?.count ?? 0) + (index?.count ?? 0));
    return mesh;
  }

  private spend(bytes: number): void {
    if ((this.budget -= bytes) < 0) throw new Error("a 3DS model's chunks do not fit its file");
  }
}
