// What the page draws. Compiling shaders in software is slow, so each test does much with one page.

import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import { expect as promptly, test } from "./lab";
import {
  arrival,
  bytes,
  departure,
  type Entity,
  frames,
  load,
  openGallery,
  Picture,
  ref,
  shape,
} from "./picture";
import { otherSite } from "./site";
import { type Images, model, OBJ_SQUARE, specimens, studioFile } from "./specimens";
import type { Dumped } from "./user";

declare const dive: App;

// One picture may have to compile dozens of shaders, on a machine that is busy.
const expect = promptly.configure({ timeout: 180_000 });
test.describe.configure({ timeout: 600_000 });

const DATA = process.env.DIVE_DATA ?? join(import.meta.dirname, "../../../shared/data");
const EYE = { types: ["a3dl:viewpoint"], position: [0, 5, 30], fov: 0.27 };

async function makeImages(page: Page): Promise<Images> {
  const encode = (type: string) =>
    page.evaluate((type) => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 32 });
      const pen = canvas.getContext("2d")!;
      for (const [top, colour] of ["red", "lime"].entries()) {
        pen.fillStyle = colour;
        pen.fillRect(0, top * 16, 32, 16);
      }
      return canvas.toDataURL(`image/${type}`).split(",")[1];
    }, type);
  const file = async (type: string) => Buffer.from(await encode(type), "base64");
  return { png: await file("png"), jpeg: await file("jpeg"), webp: await file("webp") };
}

async function show(page: Page, path: string): Promise<void> {
  await arrival(page, path);
  await page.evaluate(() => void dive.stage.frame());
  await frames(page);
}

const memory = (page: Page) => page.evaluate(() => ({ ...dive.stage.renderer.info.memory }));

test("each word of the vocabulary is drawn, follows changes, and is freed", async ({ lab }) => {
  const [shell, page] = [await lab.shell(), await lab.page()];
  const all = Object.entries(specimens(await makeImages(page)));
  const complaints = await openGallery(lab, await lab.view(), page);
  const cellOf = (name: string) => {
    const index = all.findIndex(([other]) => other === name);
    return [(index % 8) * 1.5 - 5.25, 8 - Math.floor(index / 8) * 1.5, 0];
  };
  const hueAt = async (name: string) => (await Picture.take(page, [cellOf(name)])).hues[0];

  await load(lab, shell, { "/eye": EYE, "/first": shape("box", { position: [0, -9, 0] }) });
  await show(page, "/first");
  await Picture.take(page);
  const before = await memory(page);

  const entities: Record<string, Entity> = {};
  for (const [name, specimen] of all) {
    const cell = `/all/${name}`;
    const own = specimen.entities((path) => ref(cell + path));
    entities[cell] = { ...own[""], position: cellOf(name) };
    for (const [path, entity] of Object.entries(own)) entities[cell + path] ??= entity;
  }
  await load(lab, shell, entities);
  const probes = all.flatMap(([name, { shows }]) => shows.map(([x, y, hue]) => ({ name, x, y, hue })));
  const points = probes.map(({ name, x, y }) => cellOf(name).map((metres, k) => metres + [x, y, 0][k]));
  const wrong = async () => {
    await arrival(page, "/all/axes/tracker");
    const { hues } = await Picture.take(page, points);
    return probes.map((probe, i) => ({ ...probe, seen: hues[i] })).filter(({ hue, seen }) => hue !== seen);
  };
  await expect.poll(wrong).toEqual([]);

  await test.step("a ray meets what is drawn, and tags name avatars and gateways", async () => {
    const picked = (name: string, x: number) =>
      page.evaluate(
        (point) => {
          const ray = dive.stage.rayAt(0, 0);
          const hit = dive.stage.pickAlong(ray.lookAt(ray.origin.clone().fromArray(point)));
          return hit && dive.peer.path(hit.entity);
        },
        cellOf(name).map((metres, k) => metres + [x, -0.4, 0][k]),
      );
    expect(await picked("obj", 0)).toBe("/all/obj");
    expect(await picked("switch", 0)).toBe("/all/switch/b");
    expect([await picked("skin", 0.4), await picked("skin", -0.3)]).toEqual(["/all/skin", undefined]);
    const tags = await page.evaluate(() => dive.stage.scene.getObjectsByProperty("type", "Sprite").length);
    expect(tags).toBe(2);
  });

  await test.step("changes show", async () => {
    const changes = [
      ["switch", "set /all/switch choice 2", "blue"],
      ["switch", "set /all/switch choice -1", "none"],
      ["lod", "set /all/lod ranges [50]", "red"],
      ["sphere", "set /all/sphere colour blue", "blue"],
    ];
    for (const [name, verb, hue] of changes) {
      await shell.run(verb);
      await expect.poll(() => hueAt(name), verb).toBe(hue);
    }
    await shell.run("set /all/mesh/paint colour lime", "rm /all/png/image");
    const changed = async () =>
      (
        await Picture.take(page, [
          cellOf("mesh").with(0, cellOf("mesh")[0] + 0.3),
          cellOf("png").with(1, cellOf("png")[1] + 0.25),
        ])
      ).hues;
    await expect.poll(changed).toEqual(["green", "none"]);
  });

  await test.step("an occluded pose looks stale", async () => {
    const file = join(lab.folder, "lost.csv");
    const row = (time: number, state: string) => `${time},0,,,${cellOf("cylinder")},${state}\n`;
    writeFileSync(file, `time,entity,parent,name,x,y,z,state\n${row(0, "valid")}${row(0.1, "occluded")}`);
    lab.dive("play", "lobby", ...(await lab.via()), file, "--at", "/all/cylinder");
    await expect.poll(() => hueAt("cylinder")).toBe("none");
    await shell.run(`set /all/cylinder position [${cellOf("cylinder")}]`);
    await expect.poll(() => hueAt("cylinder")).toBe("red");
  });

  await shell.run("rm /all");
  await departure(page, "/all");
  await Picture.take(page);
  // three.js keeps one square for all its sprites.
  expect(await memory(page)).toEqual({ ...before, geometries: before.geometries + 1 });

  await test.step("each kind of light shines", async () => {
    const light = (kind: string, colour: string, x: number, rest: Entity) => ({
      types: ["a3dl:light"],
      kind,
      colour,
      position: [x, 5, 1],
      ...rest,
    });
    await load(lab, shell, {
      "/wall": shape("box", { position: [0, 5, 0], size: [12, 4, 0.1], colour: [0.08, 0.08, 0.08] }),
      "/point": light("point", "red", -4, { intensity: 60, range: 3 }),
      "/spot": light("spot", "lime", 4, { intensity: 60 }),
      "/sun": light("directional", "blue", 0, { intensity: 1000 }),
    });
    const lit = async () =>
      (
        await Picture.take(page, [
          [-4, 4.7, 0],
          [4, 4.7, 0],
          [4, 3.5, 0],
        ])
      ).hues;
    await expect.poll(lit).toEqual(["red", "green", "blue"]);
  });
  expect(complaints).toEqual([]);
});

test("every real scene and the dancer are drawn", async ({ lab }) => {
  const [shell, page] = [await lab.shell(), await lab.page()];
  const complaints = await openGallery(lab, await lab.view(), page);
  const check = async (name: string, least: number) => {
    const backdrop = await Picture.take(page, [], false);
    const picture = await Picture.take(page);
    writeFileSync(test.info().outputPath(`${name}.png`), picture.png);
    expect(picture.difference(backdrop), name).toBeGreaterThan(least);
    expect(picture.difference(backdrop), name).toBeLessThan(0.6);
    return picture;
  };

  const files = readdirSync(join(DATA, "scenes"), { recursive: true, encoding: "utf8" });
  const scenes = files.filter((file) => !/\.(bin|png|mtl)$/.test(file) && file.includes("."));
  expect(scenes.length).toBeGreaterThanOrEqual(6);
  for (const [index, file] of scenes.entries()) {
    const place = `/scene${index}`;
    await shell.run(`mk ${place}`, `load ${join(DATA, "scenes", file)} ${place}`);
    // Large values arrive after their entities.
    const dumped = await shell.run<Dumped[]>("dump");
    const wanted = dumped.map(({ path, props }) => [path, Object.keys(props).length] as const);
    await page.waitForFunction(
      (wanted) =>
        wanted.every(([path, keys]) => {
          const entity = dive.peer.findPath(path);
          return entity !== undefined && dive.peer.keys(entity).length === keys;
        }),
      wanted,
    );
    await frames(page);
    await show(page, place);
    const picture = await check(file.replace(/\W/g, "-"), 0.02);
    // Its texture is orange. Its joints must have no axes.
    if (file.includes("Fox")) expect(picture.count("orange")).toBeGreaterThan(1500);
    expect(picture.count("green"), file).toBe(0);
    await shell.run(`rm ${place}`);
    await departure(page, place);
  }

  await page.evaluate(() => void (dive.stage.trails = true));
  const motion = join(DATA, "motion", "131_01.bvh");
  const play = ["play", "lobby", ...(await lab.via()), motion, "--at", "/dancer", "--speed", "0.5"];
  let player = lab.dive(...play);
  await expect(async () => {
    // A skeleton that has stopped is stale, and so grey.
    if (player.child.exitCode !== null) player = lab.dive(...play);
    await show(page, "/dancer/Hips/LHipJoint/LeftHip");
    const dancer = await check("dancer", 0.004);
    expect(dancer.count("orange"), "bones").toBeGreaterThan(150);
    expect(dancer.count("magenta"), "trails").toBeGreaterThan(10);
  }).toPass();
  expect(complaints).toEqual([]);
});

test("nothing in a world fetches from elsewhere, or keeps the rest from being drawn", async ({
  lab,
  browser,
}) => {
  // The page's policy would stop a fetch too, and hide that one was tried.
  const page = await browser.newPage({ bypassCSP: true });
  page.on("pageerror", (error) => lab.errors.push(error));
  const [shell, site, images] = [await lab.shell(), await otherSite(), await makeImages(page)];
  const complaints = await openGallery(lab, await lab.view(), page);
  const requests: string[] = [];
  page.context().on("request", (request) => requests.push(request.url()));

  const outside = `${site.url}a.png`;
  const texture = (name: string, image: unknown) => ({
    [`/bad/${name}`]: shape("box", { colour_texture: ref(`/bad/${name}/texture`) }),
    [`/bad/${name}/texture`]: { types: ["a3dl:texture"], image },
  });
  const hugeImage = Buffer.from(images.png);
  hugeImage.writeUInt32BE(1e5, 16);
  hugeImage.writeUInt32BE(1e5, 20);
  const doubling = Array.from(
    { length: 40 },
    (_, i) => `DEF g${i + 1} Group { children [ USE g${i} USE g${i} ] }`,
  );
  const triangle = [
    [0, 0, 0],
    [1, 0, 0],
    [0, 1, 0],
  ];
  await load(lab, shell, {
    "/eye": EYE,
    "/bad/library": model("obj", `mtllib ${site.url}a.mtl\n${OBJ_SQUARE}`),
    "/bad/map": model("obj", `mtllib a.mtl\n${OBJ_SQUARE}`, {
      "a.mtl": `newmtl m\nmap_Kd ${outside}\nbump /a.png`,
    }),
    "/bad/studio": model("3ds", studioFile(outside)),
    "/bad/vrml": model(
      "vrml",
      `EXTERNPROTO Far [] "${site.url}p.wrl" Far {} Inline { url "${site.url}a.wrl" } Background { topUrl "${outside}" }
       Shape { appearance Appearance { texture ImageTexture { url "${outside}" } } geometry Box {} }`,
    ),
    ...texture("address", outside),
    ...texture("svg", bytes(`<svg xmlns="http://www.w3.org/2000/svg"><image href="${outside}"/></svg>`)),
    ...texture("huge", bytes(hugeImage)),
    ...texture("cut", bytes(images.png.subarray(0, 40))),
    "/bad/endless": model(
      "3ds",
      Uint8Array.of(0x4d, 0x4d, 18, 0, 0, 0, 0x3d, 0x3d, 12, 0, 0, 0, 0, 0x40, 0, 0, 0, 0, 0),
    ),
    "/bad/doubling": model("vrml", `DEF g0 Shape { geometry Box {} } ${doubling.join(" ")}`),
    "/bad/grid": model("vrml", "Shape { geometry ElevationGrid { xDimension 90000 zDimension 90000 } }"),
    "/bad/itself": model("vrml", 'Inline { url "a" }', { a: '#VRML V2.0 utf8\nInline { url "a" }' }),
    "/bad/index": shape("polygonmesh", { vertices: triangle, indices: [0, 1, 99], normals: [[0, 1]] }),
    "/bad/nan": shape("polygonmesh", {
      vertices: { type: "f32", width: 3, data: bytes(new Uint8Array(36).fill(255)) },
    }),
    "/bad/loop": shape("polygonmesh", {
      mesh: ref("/bad/loop"),
      material: ref("/bad/loop"),
      skin: ref("/bad/loop"),
    }),
    "/bad/words": shape("text", { text: "long\n".repeat(1e5), size: "big", colour: `url(${outside})` }),
    "/bad/kinds": shape("sphere", {
      radius: -1,
      alpha_mode: "constructor",
      extensions: { KHR_materials_ior: { ior: [] } },
    }),
    "/bad/far": shape("box", { position: [1e300, 0, 0], scale: [1e30, 0, 1] }),
    "/bad/choice": {
      types: ["a3dl:switch", "a3dl:lod", "a3dl:billboard"],
      choice: 0.5,
      ranges: "near",
      axis: [0, 0, 0],
    },
    "/good": shape("box", { colour: "lime", position: [3, 5, 0] }),
  });
  const expected = [
    /not a PNG/,
    /100000 × 100000/,
    /decoded/,
    /3DS/,
    /200000 nodes/,
    /2000000 vertices/,
    /vertex 99/,
  ];
  await expect.poll(() => expected.filter((text) => !complaints.some((said) => text.test(said)))).toEqual([]);
  await show(page, "/good");
  expect((await Picture.take(page, [[3, 5, 0]])).hues).toEqual(["green"]);
  const isDrawn = (path: string) =>
    page.evaluate((path) => !dive.stage.bounds(dive.peer.findPath(path)).isEmpty(), path);
  for (const name of ["library", "map", "studio", "vrml"]) {
    const width = await page.evaluate(
      (path) => dive.stage.bounds(dive.peer.findPath(path)).max.x,
      `/bad/${name}`,
    );
    expect(width, `${name} is drawn without its files`).toBeGreaterThanOrEqual(0.5);
  }
  expect(await isDrawn("/bad/far")).toBe(false);
  expect(complaints).toHaveLength(expected.length);
  expect(requests.filter((url) => !url.endsWith(".js"))).toEqual([]);
  expect(site.asked).toEqual([]);

  await test.step("and a group that is not joined shows as its bounds", async () => {
    const file = join(lab.folder, "hall.toml");
    writeFileSync(
      file,
      '["/hall"]\nposition = [500, 0, 0]\ngroup = "hall"\nbounds = [-5, 0, -5, 5, 3, 5]\n["/hall/box"]\ntype = "a3dl:object3D.box"',
    );
    await shell.run(`load ${file} /`);
    const top = () => page.evaluate(() => dive.stage.bounds(dive.peer.findPath("/hall") ?? -1).max.toArray());
    await expect.poll(top).toEqual([505, 3, 5]);
    await page.evaluate(() => dive.peer.chooseGroup("hall", true));
    await expect.poll(top).toEqual([500.5, 0.5, 0.5]);
    await page.evaluate(() => dive.peer.chooseGroup("hall", false));
    await expect.poll(top).toEqual([505, 3, 5]);
  });
  await page.close();
});

test("the demo shows its garden, and its peers agree when it is stopped", async ({ lab }) => {
  const demo = lab.dive("demo", "--view", "--json");
  const { url } = JSON.parse(await demo.line());
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const page = await lab.page();
  const complaints = await openGallery(lab, url, page);
  await expect(page.locator("#people").getByLabel("Grace")).toBeAttached();
  await arrival(page, "/stage/dancer/hips");
  const first = await Picture.take(page);
  expect(first.count("green"), "grass and trees").toBeGreaterThan(1000);
  await expect
    .poll(async () => first.difference(await Picture.take(page)), "it moves")
    .toBeGreaterThan(0.005);
  expect(complaints).toEqual([]);
  await page.close();
  demo.child.kill("SIGINT");
  expect(JSON.parse(await demo.line()).agree).toBe(true);
});
