/** Graphviz, off the page's thread: DOT in, JSON out. */
import { Graphviz } from "@hpcc-js/wasm-graphviz";

export type Reply = { json: string } | { error: string };

const graphviz = Graphviz.load();

self.onmessage = async ({ data: dot }: MessageEvent<string>) => {
  let reply: Reply;
  try {
    reply = { json: (await graphviz).layout(dot, "json", "dot") };
  } catch (error) {
    reply = { error: String(error) };
  }
  self.postMessage(reply);
};
