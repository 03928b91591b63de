/** Which ops the op list holds, and in what order. */
import { KIND_TEXT, shortOp } from "../report/format";
import type { Lookup } from "../report/lookup";
import type { Finding, Node, Source, Status } from "../report/schema";
import type { Target } from "./selection";

export interface Entry {
  target: Target;
  status: Status;
  label: string;
  op: string;
  verdict: string;
  source: Source | null;
}

export interface Group {
  title: string;
  entries: Entry[];
}

function nodeEntry(lookup: Lookup, node: Node): Entry {
  const source = node.source ?? lookup.findingsOf(node)[0]?.source ?? null;
  const whole = node.role === "output";
  return {
    target: { node },
    status: lookup.markOf(node) ?? "unchecked",
    label: whole ? "The whole program" : source?.expression || node.call,
    op: node.name,
    verdict: lookup.verdictOf(node),
    source,
  };
}

function findingEntry(finding: Finding): Entry {
  return {
    target: { finding },
    status: "finding",
    label: finding.source?.expression || finding.source?.text || "The whole program",
    op: shortOp(finding.op ?? ""),
    verdict: KIND_TEXT[finding.kind],
    source: finding.source,
  };
}

/** Findings come first, so that a long model does not bury them. Empty groups are left out. */
export function groups(lookup: Lookup): Group[] {
  const { findings, nodes } = lookup.report;
  const first = findings.flatMap((finding) => {
    if (finding.node === null) return findingEntry(finding);
    const node = lookup.nodes.get(finding.node)!;
    return lookup.findingsOf(node)[0] === finding ? nodeEntry(lookup, node) : [];
  });
  const others = nodes.filter((node) => !lookup.findingsOf(node).length);
  const pick = (test: (node: Node) => boolean) =>
    others.filter(test).map((node) => nodeEntry(lookup, node));
  const inherits = (node: Node) => node.status === "downstream";
  const downstream = pick(
    (node) => inherits(node) && (node.indexing || (node.role === "op" && node.match === "diverge")),
  );
  return [
    { title: "Findings", entries: first },
    { title: "Downstream", entries: downstream },
    {
      title: first.length ? "Other indexing ops" : "Indexing ops",
      entries: pick((node) => node.indexing && !inherits(node)),
    },
    { title: "Result", entries: pick((node) => node.role === "output") },
  ].filter((group) => group.entries.length);
}
