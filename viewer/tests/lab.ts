// What a test has: `dive` processes and pages, which all end with it. Nothing leaves 127.0.0.1.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { type Browser, test as base, expect, type Page } from "@playwright/test";

import type { App } from "../src/app";

declare const dive: App;

const VIEWER = join(import.meta.dirname, "..");
const DIVE = process.env.DIVE ?? join(VIEWER, "..", "target", "debug", "dive");

export class Process {
  private readonly lines: AsyncIterator<string>;
  private said = "";

  constructor(readonly child: ChildProcessWithoutNullStreams) {
    this.lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    child.stderr.on("data", (text) => (this.said += text));
  }

  /** The next line of its standard output. */
  async line(): Promise<string> {
    const { done, value } = await this.lines.next();
    if (done) throw new Error(`dive has ended: ${this.said}`);
    return value;
  }

  /** Its line that says so. */
  async ready(): Promise<string> {
    await expect.poll(() => this.said, { intervals: [20] }).toMatch(/^ready.*\n/m);
    return /^ready.*/m.exec(this.said)![0];
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.child.kill(signal)) await once(this.child, "exit");
  }
}

/** A native peer. */
export class Shell {
  constructor(readonly process: Process) {}

  /** Runs verbs, and gives the last one's result. */
  async run<T = unknown>(...lines: string[]): Promise<T> {
    let result;
    for (const line of lines) {
      this.process.child.stdin.write(`${line}\n`);
      const { ok, error } = JSON.parse(await this.process.line());
      if (error !== undefined) throw new Error(`${line}: ${error}`);
      result = ok;
    }
    return result;
  }

  /** The result of a verb, or its error, for polling. */
  try<T = unknown>(line: string): Promise<T | string> {
    return this.run<T>(line).catch((error: Error) => error.message);
  }
}

export class Lab {
  readonly folder = mkdtempSync(join(tmpdir(), "dive-viewer-"));
  /** What the pages threw, and did not catch. */
  readonly errors: Error[] = [];
  private readonly processes: Process[] = [];
  private readonly pages: Page[] = [];
  private proxy: Promise<string> | undefined;

  constructor(
    private readonly browser: Browser,
    private readonly paints: boolean,
  ) {}

  dive(...args: string[]): Process {
    const env = { ...process.env, XDG_CONFIG_HOME: this.folder, DIVE_VIEWER: join(VIEWER, "dist") };
    const started = new Process(spawn(DIVE, args, { env }));
    this.processes.push(started);
    return started;
  }

  /** The options that lead to the lab's proxy. */
  async via(): Promise<string[]> {
    this.proxy ??= this.dive("proxy", "--listen", "127.0.0.1:0", "--no-multicast").ready();
    return ["--via", /127\.0\.0\.1:\d+/.exec(await this.proxy)![0]];
  }

  async shell(world = "lobby", ...options: string[]): Promise<Shell> {
    const shell = new Shell(this.dive("shell", world, "--json", ...(await this.via()), ...options));
    await shell.run("sync");
    return shell;
  }

  /** Starts `dive view`, and gives its URL. */
  async view(world = "lobby", ...options: string[]): Promise<string> {
    return this.dive("view", world, ...(await this.via()), ...options).line();
  }

  /** A page that has not been opened yet. */
  async page(): Promise<Page> {
    const page = await this.browser.newPage();
    page.on("pageerror", (error) => this.errors.push(error));
    if (!this.paints) await page.addInitScript(skipPainting);
    this.pages.push(page);
    return page;
  }

  /** Opens the viewer as a user of this name, and waits until it shows the whole world. */
  async open(url: string, name = "Ada", page?: Page): Promise<Page> {
    page ??= await this.page();
    await page.goto(`${url}#name=${encodeURIComponent(name)}`);
    await expect(page.getByRole("status")).toHaveText("Live");
    await settle(page);
    return page;
  }

  async end(): Promise<void> {
    await Promise.all(this.pages.map((page) => page.close()));
    await Promise.all(this.processes.map((started) => started.stop("SIGKILL")));
    rmSync(this.folder, { recursive: true });
  }
}

/** Waits until all has arrived and been drawn. */
export async function settle(page: Page): Promise<void> {
  await page.waitForFunction(() => dive.peer.standing().settled && !dive.stage.isLoading);
  await page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );
  await page.waitForFunction(() => !dive.stage.isLoading);
}

/** All else about drawing still runs. */
function skipPainting(): void {
  const calls = ["clear", "drawArrays", "drawArraysInstanced", "drawElements", "drawElementsInstanced"];
  Object.assign(WebGL2RenderingContext.prototype, Object.fromEntries(calls.map((call) => [call, () => {}])));
}

/** Tests that look at no pixel use `paints: false`, since painting in software takes seconds. */
export const test = base.extend<{ lab: Lab; paints: boolean }>({
  paints: [true, { option: true }],
  lab: async ({ browser, paints }, use) => {
    const lab = new Lab(browser, paints);
    await use(lab);
    await lab.end();
    expect(lab.errors).toEqual([]);
  },
});

export { expect };
