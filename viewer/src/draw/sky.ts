// The sky, as it is seen and as it lights things.

import * as three from "three";

/** Towards the sun. */
export const SUN = new three.Vector3(-0.68, 0.6, 0.42).normalize();

/** The skylight is a cube of this side, with this many levels from smooth to rough. */
const SIDE = 64;
const LEVELS = 5;

export const SKY = /* glsl */ `
  const vec3 HORIZON = vec3(0.80, 0.83, 0.88);
  const vec3 SUN = vec3(${SUN.toArray().join()});
  vec3 sky(vec3 direction) {
    float up = max(direction.y, 0.0);
    vec3 colour = mix(HORIZON, vec3(0.12, 0.36, 0.80), 1.0 - exp(-4.0 * up));
    colour += vec3(0.3, 0.24, 0.15) * pow(max(dot(direction, SUN), 0.0), 12.0);
    return mix(colour, vec3(0.42, 0.38, 0.32), 1.0 - exp(6.0 * min(direction.y + 0.02, 0.0)));
  }`;

export function makeSky() {
  return surround(/* glsl */ `
    #include <common>
    #include <dithering_pars_fragment>
    void main() {
      vec3 ahead = normalize(direction);
      float sun = pow(max(dot(ahead, SUN), 0.0), 900.0);
      gl_FragColor = vec4(sky(ahead) + vec3(2.0, 1.6, 1.0) * sun, 1.0);
      #include <tonemapping_fragment>
      #include <colorspace_fragment>
      #include <dithering_fragment>
    }`);
}

/**
 * What three.js's `PMREMGenerator` would make of the sky. That takes seconds on a weak GPU, and a
 * sky this smooth needs only a few samples.
 */
export function makeSkylight(renderer: three.WebGLRenderer): three.WebGLCubeRenderTarget {
  const spread = { value: 0 };
  const box = surround(/* glsl */ `
    uniform float spread;
    void main() {
      vec3 sum = vec3(0.0);
      // A direction plus points spread evenly on a sphere is how a matt surface gathers light.
      for (float i = 0.5; i < 32.0; i++) {
        float y = 1.0 - i / 16.0;
        vec3 point = vec3(sqrt(1.0 - y * y) * vec2(cos(i * 2.4), sin(i * 2.4)), y).xzy;
        sum += sky(normalize(normalize(direction) + spread * point));
      }
      gl_FragColor = vec4(sum / 32.0, 1.0);
    }`);
  box.material.uniforms.spread = spread;
  const target = new three.WebGLCubeRenderTarget(SIDE, {
    type: three.HalfFloatType,
    minFilter: three.LinearMipmapLinearFilter,
    generateMipmaps: false,
    depthBuffer: false,
  });
  const sides = Array.from({ length: LEVELS }, (_, level) => SIDE >> level);
  Object.assign(target.texture, {
    isPMREMTexture: true,
    mipmaps: sides.map((side) => ({ width: side, height: side })),
  });
  const camera = new three.CubeCamera(0.1, 10, target);
  sides.forEach((side, level) => {
    const roughness = 1 - Math.sqrt(1 - level / (LEVELS - 1));
    spread.value = Math.min(2 * roughness ** 2, 0.99);
    camera.activeMipmapLevel = level;
    target.viewport.set(0, 0, side, side);
    camera.update(renderer, box);
  });
  box.geometry.dispose();
  box.material.dispose();
  return target;
}

/** A box that is always round the camera, and behind all else. */
function surround(shading: string) {
  const material = new three.ShaderMaterial({
    side: three.BackSide,
    depthTest: false,
    depthWrite: false,
    dithering: true,
    vertexShader: /* glsl */ `
      varying vec3 direction;
      void main() {
        direction = position;
        gl_Position = projectionMatrix * vec4(mat3(viewMatrix) * position, 0.0);
        gl_Position.z = 0.0;
      }`,
    fragmentShader: `varying vec3 direction;\n${SKY}\n${shading}`,
  });
  return Object.assign(new three.Mesh(new three.BoxGeometry(), material), {
    frustumCulled: false,
    renderOrder: -2,
  });
}
