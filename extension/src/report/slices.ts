/** Reads a large report a slice at a time, so that the page can respond meanwhile. */
import * as v from "valibot";

import { inconsistency } from "./consistency";
import type { Document } from "./document";
import { unpack } from "./packed";
import { checkVersion, fromJson, schemaOf } from "./read";
import { Report } from "./schema";

export const SLICE = 2000; // nodes or bindings

const Outline = v.looseObject({
  nodes: v.custom<unknown[]>(Array.isArray),
  bindings: v.custom<unknown[]>(Array.isArray),
});

const Packed = v.looseObject({ kind: v.literal("packed") });

/** A timer would be slowed to one a second in a tab that is not in front. */
export function pause(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

async function sliced<T>(schema: v.GenericSchema<unknown, T[]>, items: unknown[]): Promise<T[]> {
  const read: T[] = [];
  for (let start = 0; start < items.length; start += SLICE) {
    await pause();
    read.push(...v.parse(schema, items.slice(start, start + SLICE), { abortEarly: true }));
  }
  return read;
}

async function assembled(data: v.InferOutput<typeof Outline>): Promise<Report | undefined> {
  const nodes = await sliced(Report.entries.nodes, data.nodes);
  const bindings = await sliced(Report.entries.bindings, data.bindings);
  const report = { ...v.parse(Report, { ...data, nodes: [], bindings: [] }), nodes, bindings };
  const problem = inconsistency(report);
  await pause();
  return problem ? undefined : report;
}

/** What `fromJson` gives, at once if it is small. It may be packed, as a large output is. */
export function inSlices(data: unknown, name = "The data"): Document | Promise<Document> {
  if (!v.is(Packed, data)) return read(data, name);
  checkVersion(data, name);
  return unpack(String(data.data)).then(
    (inner) => read({ ...(inner as object), run: data.run }, name),
    () => Promise.reject(new Error(`${name} is damaged: it cannot be unpacked.`)),
  );
}

function read(data: unknown, name: string): Document | Promise<Document> {
  const isReport = schemaOf(data, name) === Report && v.is(Outline, data);
  if (!isReport || data.nodes.length + data.bindings.length <= SLICE) return fromJson(data, name);
  // Whatever is wrong, `fromJson` has the words for it.
  return assembled(data)
    .catch(() => undefined)
    .then((report) => report ?? fromJson(data, name));
}
