// The fading paths of markers.

import {
  BufferAttribute,
  BufferGeometry,
  DynamicDrawUsage,
  type Group,
  LineSegments,
  ShaderMaterial,
} from "three";

import type { Handle } from "../replica";
import { grown } from "./tree";

const SECONDS = 5;
/** All trails share these segments, and the oldest gives way. So many trails are short ones. */
const SEGMENTS = 1 << 15;
/** Numbers for each end of a segment: x, y, z, and when it was drawn. */
const END = 4;

export class Trails {
  private readonly ends = new BufferAttribute(new Float32Array(SEGMENTS * 2 * END), END).setUsage(
    DynamicDrawUsage,
  );
  private readonly now = { value: 0 };
  private readonly lines = new LineSegments(
    new BufferGeometry().setAttribute("position", this.ends),
    new ShaderMaterial({
      uniforms: { now: this.now },
      vertexShader,
      fragmentShader,
      transparent: true,
      depthWrite: false,
    }),
  );
  /** Where each entity's trail has got to, or NaN. */
  private pens = new Float64Array(0);
  private written = 0;
  private sent = 0;
  private lastWritten = -Infinity;
  private isOn = false;

  constructor(private readonly group: Group) {
    this.lines.geometry.setAttribute("end", this.ends);
    this.lines.frustumCulled = this.lines.visible = false;
    group.add(this.lines);
  }

  begin(isOn: boolean): void {
    if (isOn !== this.isOn) this.clear();
    this.isOn = isOn;
    this.now.value = performance.now() / 1000;
  }

  /** Takes an entity's trail on to the point at `world[at]`. */
  extend(entity: Handle, world: Float64Array, at: number): void {
    if (!this.isOn) return;
    if (entity * 3 >= this.pens.length) this.pens = grown(this.pens, (entity + 1) * 6, NaN);
    const { pens } = this;
    const pen = entity * 3;
    if (pens[pen] === world[at] && pens[pen + 1] === world[at + 1] && pens[pen + 2] === world[at + 2]) return;
    if (!Number.isNaN(pens[pen])) {
      const to = (this.written++ % SEGMENTS) * 2;
      this.writeEnd(to, pens, pen);
      this.writeEnd(to + 1, world, at);
      this.lastWritten = this.now.value;
    }
    for (let k = 0; k < 3; k++) pens[pen + k] = world[at + k];
  }

  /** Leaves a gap before an entity's next point. */
  lift(entity: Handle): void {
    if (entity * 3 < this.pens.length) this.pens[entity * 3] = NaN;
  }

  /** Says whether the picture changes, as it does until the last trail has faded. */
  flush(): boolean {
    const wasVisible = this.lines.visible;
    this.lines.visible = this.now.value < this.lastWritten + SECONDS;
    this.lines.geometry.setDrawRange(0, Math.min(this.written, SEGMENTS) * 2);
    if (this.sent !== this.written) this.ends.needsUpdate = true;
    this.sent = this.written;
    return wasVisible || this.lines.visible;
  }

  clear(): void {
    this.pens.fill(NaN);
    [this.written, this.sent, this.lastWritten] = [0, 0, -Infinity];
  }

  dispose(): void {
    this.lines.geometry.dispose();
    this.lines.material.dispose();
  }

  private writeEnd(index: number, points: Float64Array, at: number): void {
    const { x, y, z } = this.group.position;
    this.ends.setXYZW(index, points[at] - x, points[at + 1] - y, points[at + 2] - z, this.now.value);
  }
}

const vertexShader = /* glsl */ `
  attribute vec4 end;
  uniform float now;
  varying float strength;
  void main() {
    strength = 1.0 - (now - end.w) / ${SECONDS}.0;
    gl_Position = projectionMatrix * modelViewMatrix * vec4(end.xyz, 1.0);
  }`;

const fragmentShader = /* glsl */ `
  varying float strength;
  void main() {
    gl_FragColor = vec4(0.85, 0.05, 0.55, clamp(strength * 1.5, 0.0, 1.0));
  }`;
