// What an entity says of its material and textures.

import * as three from "three";

import type { Handle, Value } from "../replica";
import { decodeImage } from "./images";
import type { Scope, Source } from "./memo";
import { asBytes, asChoice, asColour, asMap, asNumber, asNumbers, type Rgba } from "./values";

/** A material, before it is fitted to a geometry. */
export interface Surface {
  readonly colour: Rgba;
  readonly alpha: "opaque" | "mask" | "blend";
  readonly cutoff?: number;
  readonly isDoubleSided?: boolean;
  readonly isUnlit?: boolean;
  /** Whether it needs more than the metallic-roughness model. */
  readonly isExtended?: boolean;
  /** By the names that three.js gives them. */
  readonly factors: Record<string, number | number[]>;
  readonly maps: Record<string, three.Texture>;
}

export function plainSurface(colour: Rgba, more: Partial<Surface> = {}): Surface {
  return { colour, alpha: colour[3] < 1 ? "blend" : "opaque", factors: {}, maps: {}, ...more };
}

const MAPS = {
  colour_texture: "map",
  metallic_roughness_texture: "roughnessMap",
  normal_texture: "normalMap",
  occlusion_texture: "aoMap",
  emissive_texture: "emissiveMap",
};
const SRGB_MAPS = ["map", "emissiveMap", "sheenColorMap", "specularColorMap"];
const STRENGTHS: Record<string, string> = {
  normalMap: "normalScale",
  clearcoatNormalMap: "clearcoatNormalScale",
  aoMap: "aoMapIntensity",
};

/** The fields of each `KHR_materials_` extension, and their names in three.js. */
const EXTENSIONS: Record<string, Record<string, string>> = {
  anisotropy: {
    anisotropyStrength: "anisotropy",
    anisotropyRotation: "anisotropyRotation",
    anisotropyTexture: "anisotropyMap",
  },
  clearcoat: {
    clearcoatFactor: "clearcoat",
    clearcoatTexture: "clearcoatMap",
    clearcoatRoughnessFactor: "clearcoatRoughness",
    clearcoatRoughnessTexture: "clearcoatRoughnessMap",
    clearcoatNormalTexture: "clearcoatNormalMap",
  },
  dispersion: { dispersion: "dispersion" },
  emissive_strength: { emissiveStrength: "emissiveIntensity" },
  ior: { ior: "ior" },
  iridescence: {
    iridescenceFactor: "iridescence",
    iridescenceTexture: "iridescenceMap",
    iridescenceIor: "iridescenceIOR",
  },
  sheen: {
    sheenColorFactor: "sheenColor",
    sheenColorTexture: "sheenColorMap",
    sheenRoughnessFactor: "sheenRoughness",
    sheenRoughnessTexture: "sheenRoughnessMap",
  },
  specular: {
    specularFactor: "specularIntensity",
    specularTexture: "specularIntensityMap",
    specularColorFactor: "specularColor",
    specularColorTexture: "specularColorMap",
  },
  transmission: { transmissionFactor: "transmission", transmissionTexture: "transmissionMap" },
  volume: {
    thicknessFactor: "thickness",
    thicknessTexture: "thicknessMap",
    attenuationDistance: "attenuationDistance",
    attenuationColor: "attenuationColor",
  },
};

/** The material that an entity's `material` refers to. */
export function referredSurface(source: Source): Surface | undefined {
  const entity = source.scope.follow(source.get("material"));
  if (entity === undefined) return undefined;
  return source.scope.shared(`surface ${entity}`, (scope) => ownSurface(scope.read(entity)));
}

/** Video shines by itself, in its own colours. */
export function liveSurface({ picture }: Source): Surface | undefined {
  const factors = { toneMapped: 0 };
  return picture && plainSurface([1, 1, 1, 1], { isUnlit: true, factors, maps: { map: picture.texture } });
}

/** An entity as its own material. */
export function ownSurface(source: Source): Surface {
  const live = liveSurface(source);
  if (live) return live;
  const colour = (source.isA("a3dl:light") ? undefined : asColour(source.get("colour"))) ?? [1, 1, 1, 1];
  const factors: Surface["factors"] = {
    emissive: asColour(source.get("emissive"))?.slice(0, 3) ?? [0, 0, 0],
    metalness: asNumber(source.get("metallic"), 0, 1) ?? 0,
    roughness: asNumber(source.get("roughness"), 0, 1) ?? 1,
  };
  const maps: Surface["maps"] = {};
  const take = (name: string, value: Value | undefined) => {
    if (value === undefined) return;
    if (!name.endsWith("Map") && name !== "map") {
      const factor = name.endsWith("Color") ? asNumbers(value, 3) : asNumber(value);
      if (factor !== undefined) factors[name] = factor;
      return;
    }
    const texture = readTexture(source.scope, value, SRGB_MAPS.includes(name));
    if (texture === undefined) return;
    maps[name] = texture;
    if (name in STRENGTHS) factors[STRENGTHS[name]] = asNumber(asMap(value)?.strength) ?? 1;
  };
  for (const [key, name] of Object.entries(MAPS)) take(name, source.get(key));
  if (maps.roughnessMap) maps.metalnessMap = maps.roughnessMap;

  let isExtended = false;
  const extensions = asMap(source.get("extensions"));
  for (const [extension, fields] of extensions ? Object.entries(EXTENSIONS) : []) {
    const values = asMap(extensions?.[`KHR_materials_${extension}`]);
    if (values === undefined) continue;
    isExtended ||= extension !== "emissive_strength";
    if (extension === "sheen") Object.assign(factors, { sheen: 1, sheenRoughness: 0 });
    for (const [field, name] of Object.entries(fields)) take(name, values[field]);
  }

  const mode = asChoice(source.get("alpha_mode"), {
    opaque: "opaque",
    mask: "mask",
    blend: "blend",
  } as const);
  return plainSurface(colour, {
    ...(mode && { alpha: mode }),
    cutoff: asNumber(source.get("alpha_cutoff"), 0),
    isDoubleSided: source.get("double_sided") === true,
    isUnlit: source.get("unlit") === true,
    isExtended,
    factors,
    maps,
  });
}

const WRAPS = {
  repeat: three.RepeatWrapping,
  clamp: three.ClampToEdgeWrapping,
  mirror: three.MirroredRepeatWrapping,
};
const MAG_FILTERS = { nearest: three.NearestFilter, linear: three.LinearFilter };
const MIN_FILTERS = {
  ...MAG_FILTERS,
  nearest_mipmap_nearest: three.NearestMipmapNearestFilter,
  linear_mipmap_nearest: three.LinearMipmapNearestFilter,
  nearest_mipmap_linear: three.NearestMipmapLinearFilter,
  linear_mipmap_linear: three.LinearMipmapLinearFilter,
};

function readTexture(user: Scope, value: Value, isSrgb: boolean): three.Texture | undefined {
  const use = asMap(value) ?? {};
  const entity = user.follow(use.texture ?? value);
  if (entity === undefined) return undefined;
  const channel = Math.floor(asNumber(use.uvs, 0, 3) ?? 0);
  const [x, y] = asNumbers(use.offset, 2) ?? [0, 0];
  const [width, height] = asNumbers(use.scale, 2) ?? [1, 1];
  const angle = asNumber(use.rotation) ?? 0;
  return user.shared(`texture ${[entity, isSrgb, channel, x, y, width, height, angle]}`, (scope) => {
    const image = readImage(scope, entity);
    if (image === undefined) return undefined;
    const [source, texture] = [scope.read(entity), scope.own(image.clone())];
    texture.wrapS = asChoice(source.get("wrap_u"), WRAPS) ?? WRAPS.repeat;
    texture.wrapT = asChoice(source.get("wrap_v"), WRAPS) ?? WRAPS.repeat;
    texture.magFilter = asChoice(source.get("mag_filter"), MAG_FILTERS) ?? texture.magFilter;
    texture.minFilter = asChoice(source.get("min_filter"), MIN_FILTERS) ?? texture.minFilter;
    texture.colorSpace = isSrgb ? three.SRGBColorSpace : three.NoColorSpace;
    texture.channel = channel;
    // glTF scales and then rotates. The fields of a three.js texture do the reverse.
    const [cosine, sine] = [Math.cos(angle), Math.sin(angle)];
    texture.matrixAutoUpdate = false;
    texture.matrix.set(width * cosine, height * sine, x, -width * sine, height * cosine, y, 0, 0, 1);
    return texture;
  });
}

function readImage(scope: Scope, texture: Handle): three.Texture | undefined {
  const image = scope.follow(scope.read(texture).get("image"));
  return image === undefined ? imageIn(scope, texture, "image") : imageIn(scope, image, "data");
}

/** The image whose file is the value of a property. */
export function imageIn(user: Scope, entity: Handle, key: string): three.Texture | undefined {
  return user.later(`image ${entity} ${key}`, async (scope) => {
    const bytes = asBytes(scope.read(entity).get(key));
    return bytes && decodeImage(scope, bytes);
  });
}
