/** What has changed in a report that is still being made. explorer/render/drafts.py sends it. */
import * as v from "valibot";

import { Report } from "./schema";

export const Revision = v.pick(Report, ["summary", "findings", "unchecked", "notes", "nodes"]);

/** A revision holds only the nodes that have changed. */
export function revised(report: Report, revision: v.InferOutput<typeof Revision>): Report {
  const changed = new Map(revision.nodes.map((node) => [node.name, node]));
  const nodes = report.nodes.map((node) => changed.get(node.name) ?? node);
  return { ...report, ...revision, nodes };
}
