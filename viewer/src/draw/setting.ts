// The sky, the ground and the sun that every world has.

import * as three from "three";
import { SunLight } from "three/addons/lights/SunLight.js";

import { makeSky, makeSkylight, SKY, SUN } from "./sky";

/** The ground reaches this many times the viewer's height above it. */
const GROUND_REACH = 150;

export class Setting {
  /** The height of the ground. It hides nothing: whatever is lower is drawn over it. */
  level = 0;
  private readonly sun = new SunLight(0xffeed6, 3);
  private readonly sky = makeSky();
  /** The viewer's x and z within the grid, the side of a cell, and how far that cell has faded. */
  private readonly grid = { value: new three.Vector4() };
  private readonly ground = makeGround(this.grid);
  private skylight: three.WebGLRenderTarget | undefined;

  constructor(
    private readonly scene: three.Scene,
    private readonly renderer: three.WebGLRenderer,
  ) {
    renderer.toneMapping = three.NeutralToneMapping;
    renderer.shadowMap.enabled = true;
    this.sun.position.copy(SUN);
    this.sun.castShadow = true;
    this.sun.shadow.radius = 2;
    this.relight();
    scene.environmentIntensity = 0.75;
    scene.add(this.sun, this.sky, this.ground);
  }

  /** Makes the sky's light, which a lost graphics context takes with it. */
  relight(): void {
    this.skylight?.dispose();
    this.skylight = makeSkylight(this.renderer);
    this.scene.environment = this.skylight.texture;
  }

  /** Fits itself to a viewer who sees things up to `reach` away, on a canvas with a side of `pixels`. */
  follow(viewer: three.Vector3, reach: number, pixels: number): void {
    const height = Math.max(Math.abs(viewer.y - this.level), 0.05);
    this.ground.position.copy(viewer).setY(this.level);
    this.ground.scale.setScalar(height * GROUND_REACH);
    const magnitude = Math.max(Math.log10(height) - 0.5, -2);
    const cell = 10 ** Math.floor(magnitude);
    this.grid.value.set(
      viewer.x % (cell * 100),
      viewer.z % (cell * 100),
      cell,
      magnitude - Math.floor(magnitude),
    );

    const { shadow } = this.sun;
    const side = three.MathUtils.clamp(three.MathUtils.ceilPowerOfTwo(pixels * 1.5), 256, 2048);
    if (shadow.mapSize.x !== side) {
      shadow.mapSize.setScalar(side);
      shadow.dispose();
      shadow.map = null;
    }
    // In steps, since shadows shimmer whenever their scale changes.
    shadow.camera.far = 1.5 ** Math.ceil(Math.log(reach) / Math.log(1.5));
    shadow.normalBias = (3 * shadow.camera.far) / side;
  }

  dispose(): void {
    for (const { geometry, material } of [this.sky, this.ground]) {
      geometry.dispose();
      material.dispose();
    }
    this.sun.dispose();
    this.skylight?.dispose();
  }
}

function makeGround(grid: { value: three.Vector4 }) {
  const material = new three.MeshLambertMaterial({ color: 0xb9b3a4, depthWrite: false });
  material.onBeforeCompile = (shader) => {
    shader.uniforms.grid = grid;
    shader.vertexShader = `varying vec2 around, metres;\n${shader.vertexShader}`.replace(
      "#include <begin_vertex>",
      "$&\naround = position.xz; metres = around * modelMatrix[0].x;",
    );
    shader.fragmentShader = /* glsl */ `
      uniform vec4 grid;
      varying vec2 around, metres;
      ${SKY}
      float lines(float cell) {
        vec2 cells = (metres + grid.xy) / cell, pixel = fwidth(cells);
        vec2 away = abs(fract(cells - 0.5) - 0.5) / pixel;
        return (1.0 - min(min(away.x, away.y), 1.0)) * (1.0 - smoothstep(0.03, 0.35, max(pixel.x, pixel.y)));
      }
      ${shader.fragmentShader}`
      .replace(
        "#include <color_fragment>",
        "diffuseColor.rgb *= 1.0 - 0.25 * max(lines(grid.z) * (1.0 - grid.w), lines(grid.z * 10.0));",
      )
      .replace(
        "#include <opaque_fragment>",
        "outgoingLight = mix(HORIZON, outgoingLight, pow(max(1.0 - length(around), 0.0), 5.0));\n$&",
      );
  };
  // An odd number, so that no vertex is in the plane of a level camera, where some GPUs divide by zero.
  const ground = new three.Mesh(new three.PlaneGeometry(2, 2, 7, 7).rotateX(-Math.PI / 2), material);
  return Object.assign(ground, { receiveShadow: true, frustumCulled: false, renderOrder: -1 });
}
