// Something of each word of the vocabulary, and the hues that it must show.

import { bytes, type Entity, type Hue, shape } from "./picture";

/** Each lies within a metre's square about the origin, facing +Z. */
export interface Specimen {
  /** By path under its cell; "" is the cell itself. A reference gives such a path too. */
  entities: (to: (path: string) => unknown) => Record<string, Entity>;
  shows: [x: number, y: number, Hue][];
}

/** Files of an image that is red above and green below. */
export type Images = Record<"png" | "jpeg" | "webp", Uint8Array>;

const SQUARE = [
  [-0.5, -0.5, 0],
  [0.5, -0.5, 0],
  [0.5, 0.5, 0],
  [-0.5, 0.5, 0],
];
const square = (rest: Entity) => shape("polygonmesh", { vertices: SQUARE, faces: [[0, 1, 2, 3]], ...rest });
const UVS = [
  [0, 1],
  [1, 1],
  [1, 0],
  [0, 0],
];
const flat = (colour: string, rest: Entity = {}) => shape("box", { size: [1, 1, 0.01], colour, ...rest });
const typed = (type: string, rest: Entity = {}) => ({ types: [type], ...rest });
const packed = (type: string, width: number, array: ArrayBufferView) => ({
  type,
  width,
  data: bytes(new Uint8Array(array.buffer)),
});
const one = (entity: Entity, ...shows: Specimen["shows"]): Specimen => ({
  entities: () => ({ "": entity }),
  shows,
});
const STRIPED: Specimen["shows"] = [
  [0, 0.25, "red"],
  [0, -0.25, "green"],
];

/** A 3DS file of an upright square, whose material has this map. */
export function studioFile(map: string): Uint8Array {
  const words = (...numbers: number[]) => new Uint8Array(Uint16Array.from(numbers).buffer);
  const floats = (numbers: number[]) => new Uint8Array(Float32Array.from(numbers).buffer);
  const text = (name: string) => Buffer.from(`${name}\0`);
  const chunk = (id: number, ...parts: Uint8Array[]) => {
    const body = Buffer.concat(parts);
    return Buffer.concat([words(id, body.length + 6, 0), body]);
  };
  const mesh = chunk(
    0x4100,
    chunk(0x4110, words(4), floats(SQUARE.flatMap(([x, y]) => [x, 0, y]))),
    chunk(0x4140, words(4), floats(UVS.flatMap(([u, v]) => [u, 1 - v]))),
    chunk(0x4120, words(2, 0, 1, 2, 0, 0, 2, 3, 0), chunk(0x4130, text("m"), words(2, 0, 1))),
  );
  const material = chunk(0xafff, chunk(0xa000, text("m")), chunk(0xa200, chunk(0xa300, text(map))));
  return chunk(0x4d4d, chunk(0x3d3d, material, chunk(0x4000, text("square"), mesh)));
}

export const OBJ_SQUARE = `${SQUARE.map((corner) => `v ${corner.join(" ")}\n`).join("")}
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3 4/4\n`;

export const model = (
  format: string,
  data: string | Uint8Array,
  files: Record<string, string | Uint8Array> = {},
) =>
  shape("model", {
    format,
    data: bytes(format === "vrml" ? `#VRML V2.0 utf8\n${data}` : data),
    ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`file:${name}`, bytes(content)])),
  });

const vrmlBox = (colour: string) =>
  `Shape { appearance Appearance { material Material { diffuseColor ${colour} } } geometry Box { size .5 1. .01 } }`;

export function specimens(images: Images): Record<string, Specimen> {
  const textured =
    (image: Uint8Array, use: Entity = {}): Specimen["entities"] =>
    (to) => ({
      "": square({ uvs: UVS, colour_texture: { texture: to("/texture"), ...use } }),
      "/texture": typed("a3dl:texture", { image: to("/image") }),
      "/image": typed("a3dl:image", { data: bytes(image) }),
    });
  const threeChildren = { "/a": flat("red"), "/b": flat("lime"), "/c": flat("blue") };
  return {
    // These come first, so that their tags are above all the rest.
    avatar: {
      entities: () => ({
        "/bob": typed("misc:avatar", {
          nickname: "Bob",
          colour: "lime",
          position: [0, -0.6, 0],
          scale: [0.6, 0.6, 0.6],
        }),
      }),
      shows: [
        [0, 0, "green"],
        [0.4, 0, "none"],
      ],
    },
    gateway: {
      entities: () => ({
        "/door": typed("a3dl:gateway", {
          world: "attic",
          colour: "red",
          position: [0, -0.7, 0],
          scale: [0.6, 0.6, 0.6],
        }),
      }),
      shows: [[0.66, 0, "red"]],
    },
    sphere: one(shape("sphere", { radius: 0.45, colour: "red" }), [0.35, 0, "red"], [0.45, 0.45, "none"]),
    box: one(
      shape("box", { size: [1, 0.4, 0.1], colour: [0, 1, 0] }),
      [0.4, 0.1, "green"],
      [0, 0.35, "none"],
    ),
    cone: one(shape("cone.traffic", { colour: "#0000ff" }), [0.3, -0.35, "blue"], [0.3, 0.35, "none"]),
    cylinder: one(shape("cylinder", { radius: 0.2, colour: "red" }), [0, 0.4, "red"], [0.4, 0, "none"]),
    text: one(shape("text", { text: "██", size: 0.8, colour: "red" }), [0.2, 0, "red"], [0, 0.55, "none"]),
    faces: one(square({ colours: Array(4).fill([0, 0, 1]) }), [0.3, -0.3, "blue"], [-0.3, 0.3, "blue"]),
    back: one(square({ colour: "red", rotation: [0, 1, 0, 0] }), [0, 0, "none"]),
    double_sided: one(square({ colour: "red", rotation: [0, 1, 0, 0], double_sided: true }), [0, 0, "red"]),
    mirrored: one(square({ colour: "red", scale: [-1, 1, 1] }), [0, 0, "red"]),
    strip: one(
      shape("polygonmesh", {
        vertices: SQUARE,
        indices: [0, 1, 3, 2],
        mode: "triangle_strip",
        colour: "lime",
        unlit: true,
      }),
      [-0.3, -0.3, "green"],
      [0.3, 0.3, "green"],
    ),
    fan: one(shape("polygonmesh", { vertices: SQUARE, mode: "triangle_fan", colour: "red" }), [
      -0.3,
      0.3,
      "red",
    ]),
    points: one(shape("polygonmesh", { vertices: [[0, 0, 0]], mode: "points", colour: "red" }), [
      0,
      0,
      "red",
    ]),
    lines: one(
      shape("polygonmesh", {
        vertices: Array.from({ length: 40 }, (_, i) => [(i % 2) - 0.5, i / 200 - 0.1, 0]),
        mode: "line_strip",
        colour: "blue",
      }),
      [0, 0, "blue"],
      [0, 0.3, "none"],
    ),
    emissive: one(flat("black", { emissive: "lime", metallic: 1, roughness: 0.5 }), [0, 0, "green"]),
    extensions: one(
      flat("black", {
        emissive: [0.004, 0, 0],
        extensions: {
          KHR_materials_emissive_strength: { emissiveStrength: 200 },
          KHR_materials_clearcoat: { clearcoatFactor: 1 },
        },
      }),
      [0, 0, "red"],
    ),
    blend: {
      entities: () => ({ "": flat("red"), "/glass": flat("#0000ff80", { position: [0, 0, 0.05] }) }),
      shows: [[0, 0, "magenta"]],
    },
    mask: one(flat("#ff000040", { alpha_mode: "mask" }), [0, 0, "none"]),
    mesh: {
      entities: (to) => ({
        "": shape("polygonmesh", { mesh: to("/mesh"), colour: "blue" }),
        "/mesh": typed("a3dl:mesh"),
        "/mesh/a": typed("a3dl:primitive", {
          vertices: to("/array"),
          indices: packed("u8", 1, Uint8Array.of(0, 1, 2)),
          material: to("/paint"),
        }),
        "/mesh/b": typed("a3dl:primitive", {
          vertices: to("/array"),
          indices: packed("u16", 1, Uint16Array.of(0, 2, 3)),
        }),
        "/array": typed("a3dl:array", { array: packed("f32", 3, Float32Array.from(SQUARE.flat())) }),
        "/paint": typed("a3dl:material", { colour: "red" }),
      }),
      shows: [
        [0.3, -0.3, "red"],
        [-0.3, 0.3, "blue"],
      ],
    },
    png: { entities: textured(images.png), shows: STRIPED },
    jpeg: { entities: textured(images.jpeg), shows: STRIPED },
    webp: {
      entities: textured(images.webp, { offset: [0, 0.5] }),
      shows: [
        [0, 0.25, "green"],
        [0, -0.25, "red"],
      ],
    },
    morph: one(
      square({
        colour: "red",
        "target0.vertices": [
          [1, 0, 0],
          [0, 0, 0],
          [0, 0, 0],
          [1, 0, 0],
        ],
        weights: [0.5],
      }),
      [-0.25, 0, "none"],
      [0.25, 0, "red"],
    ),
    skin: {
      entities: (to) => ({
        "": square({
          colour: "lime",
          skin: to("/skin"),
          joints: Array(4).fill([0, 0, 0, 0]),
          influences: Array(4).fill([1, 0, 0, 0]),
        }),
        "/skin": typed("a3dl:skin", { joints: [to("/joint")] }),
        "/joint": { position: [0.25, 0, 0], scale: [0.5, 1, 1] },
      }),
      shows: [
        [-0.25, 0, "none"],
        [0.25, -0.3, "green"],
      ],
    },
    obj: {
      ...one(
        model("obj", `mtllib lib\\a.mtl\n${OBJ_SQUARE}`, {
          "lib/a.mtl": "newmtl m\nmap_Kd -clamp on ..\\tex\\a b.png",
          "tex/a b.png": images.png,
        }),
      ),
      shows: STRIPED,
    },
    studio: { ...one(model("3ds", studioFile("A.PNG"), { "A.PNG": images.png })), shows: STRIPED },
    vrml: one(
      model(
        "vrml",
        `PROTO Unused [ field SFBool on TRUE ] { Group {} }
         Transform { translation -.25 0 0 children Switch { whichChoice 1 choice [ ${vrmlBox("1 0 0")} ${vrmlBox("0 0 1")} ] } }
         Transform { center .125 0 0 rotation 0 0 1 3.14159 children LOD { level Inline { url [ "gone.wrl" "in/a.wrl" ] } } }`,
        { "in/a.wrl": `#VRML V2.0 utf8\n${vrmlBox("0 1 0")}` },
      ),
      [-0.25, 0, "blue"],
      [0.35, 0, "green"],
    ),
    switch: {
      entities: () => ({ "": typed("a3dl:switch", { choice: 1 }), ...threeChildren }),
      shows: [[0, 0, "green"]],
    },
    lod: {
      entities: () => ({ "": typed("a3dl:lod", { ranges: [5, 100] }), ...threeChildren }),
      shows: [[0, 0, "green"]],
    },
    billboard: {
      entities: () => ({
        "": typed("a3dl:billboard", { rotation: [0, 1, 0, 0], axis: [0, 1, 0] }),
        "/face": square({ colour: "red" }),
      }),
      shows: [[0, 0, "red"]],
    },
    free_billboard: {
      entities: () => ({
        "": typed("a3dl:billboard", { rotation: [0.8, 0, 0, 0.6] }),
        "/face": square({ colour: "blue" }),
      }),
      shows: [[0, 0, "blue"]],
    },
    assets: { entities: () => ({ "": typed("a3dl:assets"), "/box": flat("red") }), shows: [[0, 0, "none"]] },
    axes: {
      entities: () => ({ "/tracker": { position: [-0.4, -0.4, 0], scale: [8, 8, 8] } }),
      shows: [
        [0.3, -0.4, "red"],
        [-0.4, 0.3, "green"],
      ],
    },
  };
}
