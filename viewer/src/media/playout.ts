// A jitter buffer: samples go in by their timestamps, and come out at the sound card's pace.

/** In seconds. After a packet has come late, the next may be this much later again. */
const MARGIN = 0.06;
const CAPACITY = 3;
/** A lead that has not been needed for this long is given up: slowly, or if it is large, at once. */
const WINDOW = 2;
const LARGE_LEAD = 0.25;
const HURRY = 1.005;

/** Mono samples, and the RTP timestamp of the first. */
export interface Block {
  timestamp: number;
  samples: Float32Array<ArrayBuffer>;
}

export class Playout {
  /** Zero wherever nothing waits to be played. */
  private readonly ring: Float32Array;
  /** Places count samples, and do not wrap as timestamps do. */
  private head = 0;
  private end = 0;
  private endTimestamp: number | undefined;
  private speed = 1;
  private leastLead = Infinity;
  private windowEnd = 0;

  constructor(
    private readonly rate: number,
    private readonly outputRate: number,
  ) {
    this.ring = new Float32Array(Math.ceil(CAPACITY * rate));
  }

  write({ timestamp, samples }: Block): void {
    const { ring, rate } = this;
    let at = this.end + ((timestamp - (this.endTimestamp ?? timestamp)) | 0);
    const room = ring.length - Math.ceil(MARGIN * rate);
    if (samples.length > room) return;
    // What is late is played late: a delay is better than a gap.
    if (at <= this.head || at + samples.length - this.head > room) {
      const isCarryingOn = this.end > this.head && this.end + samples.length - this.head <= room;
      if (!isCarryingOn) ring.fill(0);
      at = isCarryingOn ? this.end : Math.ceil(this.head + MARGIN * rate);
    }
    samples.forEach((sample, i) => (ring[(at + i) % ring.length] = sample));
    this.end = at + samples.length;
    this.endTimestamp = timestamp + samples.length;
    this.leastLead = Math.min(this.leastLead, (at - this.head) / rate);
  }

  read(out: Float32Array): void {
    const { ring } = this;
    const step = (this.speed * this.rate) / this.outputRate;
    for (let i = 0; i < out.length; i++) {
      const place = this.head + i * step;
      const whole = Math.floor(place);
      const before = ring[whole % ring.length];
      out[i] = before + (ring[(whole + 1) % ring.length] - before) * (place - whole);
    }
    this.advance(out.length * step);
    if (this.head < this.windowEnd) return;
    const spare = Number.isFinite(this.leastLead) ? this.leastLead - MARGIN : 0;
    if (spare > LARGE_LEAD) this.advance(spare * this.rate);
    this.speed = spare > 0.01 && spare <= LARGE_LEAD ? HURRY : 1;
    [this.leastLead, this.windowEnd] = [Infinity, this.head + WINDOW * this.rate];
  }

  private advance(by: number): void {
    const from = Math.floor(this.head);
    this.head += by;
    for (let place = from; place < Math.floor(this.head); place++) this.ring[place % this.ring.length] = 0;
  }
}
