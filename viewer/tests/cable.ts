// A TCP connection between pages and `dive view` that a test can cut.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export class Cable {
  private readonly sockets = new Set<Socket>();
  private isCut = false;
  private readonly server = createServer((near) => {
    if (this.isCut) return near.destroy();
    const far = connect(Number(this.target.port), this.target.hostname);
    for (const socket of [near, far]) {
      this.sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => this.sockets.delete(socket));
    }
    near.pipe(far).pipe(near);
  }).unref();

  private constructor(private readonly target: URL) {}

  static async to(url: string): Promise<Cable> {
    const cable = new Cable(new URL(url));
    await once(cable.server.listen(0, "127.0.0.1"), "listening");
    return cable;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}${this.target.pathname}`;
  }

  /** Ends every connection, or with `silently` lets nothing more pass, and takes no new ones. */
  cut({ silently = false } = {}): void {
    this.isCut = true;
    for (const socket of this.sockets) {
      if (silently) socket.unpipe().resume();
      else socket.destroy();
    }
  }

  restore(): void {
    this.isCut = false;
  }
}
