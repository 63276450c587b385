// Putting one source's packets in order.

import type { Packet } from "../peer/peer";

/** More than this many are not kept waiting for one that is missing. */
const MAX_HELD = 256;
/** A number this far behind is a new start, and not a straggler (RFC 3550, appendix A.1). */
const MAX_MISORDER = 100;

export class Sequencer {
  private readonly held = new Map<number, Packet>();
  private next: number | undefined;
  private waitingSince = 0;

  /** `take` also gets the number of packets that were lost before that one. */
  constructor(
    private readonly patience: number,
    private readonly take: (packet: Packet, lost: number) => void,
  ) {}

  push(packet: Packet, now = performance.now()): void {
    const { sequence } = packet.header;
    this.next ??= sequence;
    if (((this.next - sequence - 1) & 0xffff) < MAX_MISORDER) return;
    if (this.held.size === 0) this.waitingSince = now;
    this.held.set(sequence, packet);
    this.release(now);
  }

  /** Gives out what is in order, or has waited long enough. */
  release(now = performance.now()): void {
    while (this.held.size > 0) {
      const next = this.next!;
      const isOverdue = now - this.waitingSince >= this.patience || this.held.size > MAX_HELD;
      if (!this.held.has(next) && !isOverdue) return;
      const lost = this.held.has(next) ? 0 : Math.min(...[...this.held.keys()].map((n) => (n - next) & 0xffff));
      const sequence = (next + lost) & 0xffff;
      const packet = this.held.get(sequence)!;
      this.held.delete(sequence);
      this.next = (sequence + 1) & 0xffff;
      this.take(packet, lost);
    }
  }
}
