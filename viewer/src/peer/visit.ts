// A stay in one world: a peer, its line, and the loop that runs them whether or not frames are drawn.

import { Line } from "./line";
import { Module, Refused } from "./module";
import { type Gateway, Peer } from "./peer";

/** Batches sent before the page gets a turn. */
const TURN = 8;
/** How long a peer that is leaving may wait for its last words to be heard. */
const LEAVING_TIME = 3000;

/** What the user brings to a gateway, and agrees to. */
export interface Following {
  ticket?: string;
  allowOpen: boolean;
  allowEmpty: boolean;
}

/** A gateway was not followed, and would be if the user agreed to `unless`. */
export class Barred extends Refused {
  constructor(
    message: string,
    readonly unless: "allowOpen" | "allowEmpty" | null,
  ) {
    super(message);
  }
}

export class Visit {
  /** There from when `started` resolves. */
  peer!: Peer;
  readonly started: Promise<void>;
  readonly line: Line;
  /** Called each time that the peer has run, which in a hidden tab is still ten times a second. */
  onRun = () => {};
  private timer = 0;
  private isDue = false;
  private hasEnded = false;
  private edits: "confirmed" | "made" | "flushing" = "confirmed";

  /** `berth` is the number that `dive view` has for the world. */
  static async begin(code: WebAssembly.Module, berth: number): Promise<Visit> {
    return new Visit(code, await Module.start(code), berth);
  }

  private constructor(
    private readonly code: WebAssembly.Module,
    private readonly module: Module,
    private readonly berth: number,
  ) {
    let start: () => void, fail: (error: unknown) => void;
    this.started = new Promise((resolve, reject) => ([start, fail] = [resolve, reject]));
    this.line = new Line(this.url, {
      ticket: (ticket) => {
        try {
          this.peer ??= new Peer(module, ticket, () => this.runSoon());
          start();
        } catch (error) {
          // As when the viewer is older than `dive`, and cannot read its ticket.
          this.end();
          fail(error);
        }
      },
      batch: (frames) => {
        module.receive(frames);
        this.run();
      },
    });
  }

  /** The line can be open while the proxy beyond it is out of reach. */
  get isOnline(): boolean {
    return this.line.state === "open" && this.peer.standing().admitted;
  }

  /** Whether the user has made edits that no other peer is known to hold. */
  get hasUnconfirmedEdits(): boolean {
    return this.edits !== "confirmed";
  }

  noteEdit(): void {
    this.edits = "made";
  }

  /** Takes the next step towards having the edits confirmed. */
  confirmEdits(): void {
    if (this.edits === "confirmed") return;
    const { flush } = this.peer.standing();
    if (this.edits === "flushing" && flush === "confirmed") {
      this.edits = "confirmed";
    } else if (this.edits === "made" || flush === "unanswered") {
      this.peer.flush();
      this.edits = "flushing";
    }
  }

  /** Gives a visit to where a gateway leads, which is this one if that is within this world. */
  async follow(gateway: Gateway, following: Following): Promise<Visit> {
    const body = JSON.stringify({ ...gateway, ...following });
    const response = await fetch(this.url, { method: "POST", body }).catch(() => undefined);
    if (!response?.ok) throw new Refused((await response?.text()) ?? "dive view is out of reach");
    const { berth, error, unless } = await response.json();
    if (error !== undefined) throw new Barred(error, unless);
    return berth === this.berth ? this : Visit.begin(this.code, berth);
  }

  /** Leaves the world. The first words go at once, in case the page is closing. */
  end(): void {
    const until = performance.now() + LEAVING_TIME;
    const close = () => {
      this.hasEnded = true;
      clearTimeout(this.timer);
      this.line.close();
    };
    if (!this.peer) return close();
    this.onRun = () => {
      if (this.peer.standing().flush !== "pending" || performance.now() > until) close();
    };
    this.peer.leave();
    this.run();
  }

  private get url(): URL {
    return new URL(`worlds/${this.berth}`, location.href);
  }

  private runSoon(): void {
    if (this.isDue) return;
    this.isDue = true;
    queueMicrotask(() => {
      this.isDue = false;
      this.run();
    });
  }

  private run(): void {
    if (this.hasEnded) return;
    for (let turn = 0; turn < TURN; turn++) {
      const batch = this.module.transmit();
      if (batch.length === 0) break;
      this.line.send(batch);
    }
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.run(), Math.ceil(this.module.wait));
    this.onRun();
  }
}
