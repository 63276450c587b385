// The page's side of the worker that parses models.

import type { Model, Parsed, Reply } from "./parsed";

const PATIENCE_SECONDS = 60;
/** The worker keeps the memory of its largest model until it ends. */
const IDLE_MS = 5000;

let worker: Worker | undefined;
let queue: Promise<unknown> = Promise.resolve();
let timer: ReturnType<typeof setTimeout> | undefined;

/** Parses in its turn the model that `read` then gives, if it is still wanted. */
export function parseModel(read: () => Model | undefined): Promise<Parsed | undefined> {
  const parsed = queue.then(() => {
    const model = read();
    return model && run(model);
  });
  queue = parsed.catch(() => undefined);
  return parsed;
}

function run(model: Model): Promise<Parsed> {
  return new Promise((resolve, reject) => {
    const fail = (why: string) => {
      stop();
      reject(new Error(why));
    };
    clearTimeout(timer);
    timer = setTimeout(
      fail,
      PATIENCE_SECONDS * 1000,
      `a model took more than ${PATIENCE_SECONDS} s to parse`,
    );
    worker ??= new Worker(new URL("model-worker.js", import.meta.url), { type: "module" });
    worker.onerror = () => fail("the worker that parses models failed");
    worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
      clearTimeout(timer);
      timer = setTimeout(stop, IDLE_MS);
      if ("parsed" in reply) resolve(reply.parsed);
      else reject(new Error(reply.error));
    };
    worker.postMessage(model);
  });
}

function stop(): void {
  clearTimeout(timer);
  worker?.terminate();
  worker = undefined;
}
