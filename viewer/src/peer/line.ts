// The WebSocket to `dive view`, which is opened again whenever it closes or falls silent.

/** `dive view` sends something ten times a second. */
const SILENCE = 5000;
const FIRST_RETRY = 250;
const LONGEST_RETRY = 3000;
/** What may wait to be sent. More is lost, and repaired like any other loss. */
const MAX_BACKLOG = 1 << 20;
/** The statuses that come with a sentence: the world has been left, has a new key, or is full. */
const REFUSALS = [404, 410, 503];
/** The code with which `dive view` closes the line as it stops. */
const GOING_AWAY = 1001;
/** After so long with no answer, the user is told what may be wrong. */
const DOUBT = 20_000;

export interface Listener {
  ticket(text: string): void;
  batch(frames: Uint8Array): void;
}

export class Line {
  state: "connecting" | "open" | "lost" = "connecting";
  /** Why the line will not open, for the user to read. */
  refusal: string | undefined;
  private socket: WebSocket | undefined;
  private retry = FIRST_RETRY;
  private timer = 0;
  private silentChecks = 0;
  private heard = performance.now();
  private hasStopped = false;

  constructor(
    private readonly url: URL,
    private readonly listener: Listener,
  ) {
    this.connect();
  }

  send(batch: Uint8Array<ArrayBuffer>): void {
    const { socket } = this;
    if (socket?.readyState === WebSocket.OPEN && socket.bufferedAmount < MAX_BACKLOG) socket.send(batch);
  }

  close(): void {
    clearTimeout(this.timer);
    if (this.socket) {
      this.socket.onmessage = this.socket.onclose = null;
      this.socket.close();
    }
    this.socket = undefined;
  }

  private connect(): void {
    this.socket = new WebSocket(this.url.href.replace(/^http/, "ws"));
    this.socket.binaryType = "arraybuffer";
    this.socket.onclose = ({ code }) => {
      this.hasStopped ||= code === GOING_AWAY;
      this.lose();
    };
    this.socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      this.state = "open";
      this.refusal = undefined;
      this.heard = performance.now();
      this.hasStopped = false;
      this.retry = FIRST_RETRY;
      this.silentChecks = 0;
      if (typeof data === "string") this.listener.ticket(data);
      else this.listener.batch(new Uint8Array(data));
    };
    this.silentChecks = 0;
    this.watch();
  }

  /** It counts checks and not time, so that a page which was busy does not blame the line. */
  private watch(): void {
    this.timer = window.setTimeout(() => (++this.silentChecks > 5 ? this.lose() : this.watch()), SILENCE / 5);
  }

  private lose(): void {
    this.close();
    this.state = "lost";
    this.timer = window.setTimeout(() => this.connect(), this.retry);
    this.retry = Math.min(2 * this.retry, LONGEST_RETRY);
    void this.askWhy();
  }

  /** A WebSocket does not say why it failed. */
  private async askWhy(): Promise<void> {
    const ask = async () => {
      const response = await fetch(this.url, { signal: AbortSignal.timeout(LONGEST_RETRY) });
      // The page was let in before, so its secret is that of an earlier run.
      if (response.status === 403) return "dive view has restarted: open the address that it printed";
      return REFUSALS.includes(response.status) ? response.text() : undefined;
    };
    const refusal = await ask().catch(() => this.explainSilence());
    if (this.state !== "open") this.refusal = refusal;
  }

  private explainSilence(): string | undefined {
    if (this.hasStopped) return "dive view has stopped: start it again, and open the address that it prints";
    if (performance.now() - this.heard > DOUBT) return "dive view does not answer: is it still running?";
  }
}
