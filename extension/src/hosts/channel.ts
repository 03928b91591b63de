/** Requests to a widget's kernel. explorer/apps/notebook/channel.py answers them, and has the protocol. */
import type { AnyModel } from "@anywidget/types";

import type { Request } from "../view/kernel";

type Reply =
  | { type: "progress"; id: string; text: string }
  | { type: "done"; id: string; result?: unknown; error?: string | null };

export function requester(model: Pick<AnyModel, "on" | "off" | "send">): Request {
  return (type, details = {}, onProgress) => {
    // Every view of a widget hears every reply.
    const id = Math.random().toString(36).slice(2);
    return new Promise((resolve, reject) => {
      const receive = (reply: Reply) => {
        if (reply.id !== id) return;
        if (reply.type === "progress") onProgress?.(reply.text);
        if (reply.type !== "done") return;
        model.off("msg:custom", receive);
        if (reply.error) reject(new Error(reply.error));
        else resolve(reply.result);
      };
      model.on("msg:custom", receive);
      model.send({ ...details, type, id });
    });
  };
}
