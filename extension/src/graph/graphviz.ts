/** Runs Graphviz in one worker for the whole page, one graph at a time. */
import type { Reply } from "./worker";

const TIME_LIMIT_MS = 20_000;

let worker: Worker | undefined;
let source: string | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** Have the worker load before there is a graph for it. A fault shows when there is one. */
export function startGraphviz(): void {
  if (!worker) graphviz("digraph {}", new AbortController().signal).catch(() => undefined);
}

async function run(dot: string): Promise<string> {
  source ??= URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
  const current = (worker ??= new Worker(source));
  let timer: number | undefined;
  const reply = await new Promise<Reply>((resolve) => {
    timer = window.setTimeout(() => resolve({ error: "it took too long" }), TIME_LIMIT_MS);
    current.onmessage = ({ data }: MessageEvent<Reply>) => resolve(data);
    current.onerror = (event) => resolve({ error: event.message || "its worker did not start" });
    current.postMessage(dot);
  });
  window.clearTimeout(timer);
  if ("json" in reply) return reply.json;
  // After a fault the module's memory cannot be trusted.
  current.terminate();
  worker = undefined;
  throw new Error(reply.error);
}

/** Graphviz's JSON for a graph. A request that is aborted while it waits is never run. */
export function graphviz(dot: string, signal: AbortSignal): Promise<string> {
  const result = queue.then(() => {
    signal.throwIfAborted();
    return run(dot);
  });
  queue = result.catch(() => undefined);
  return result;
}
