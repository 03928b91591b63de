/** A report's two graphs. */
import { shortOp } from "../report/format";
import type { Lookup } from "../report/lookup";
import type { Node } from "../report/schema";
import { bindingTarget } from "../view/selection";
import { Graph, type Vertex } from "./graph";

function differing(node: Node, side: "expected" | "actual"): number[] {
  if (node.match !== "diverge") return [];
  return node.axes.flatMap((pair) => (pair.differs ? (pair[side] ?? []) : []));
}

/** A guard only asserts something about sizes, so it is left out unless it matters. */
export const isQuietGuard = (lookup: Lookup, node?: Node) =>
  node?.role === "guard" && !lookup.findingsOf(node).length;

const hiding = (lookup: Lookup, shown?: Node) => (vertex: Vertex) =>
  vertex.target.node !== shown && isQuietGuard(lookup, vertex.target.node);

export function torchGraph(lookup: Lookup, shownGuard?: Node): Graph {
  const vertices = lookup.report.nodes.map((node): Vertex => {
    const op = shortOp(node.op);
    return {
      name: node.name,
      // Most names already say it: "select_1" is a select.
      op: node.name.replace(/_\d+$/, "") === op ? "" : op,
      types: node.expected,
      differing: differing(node, "expected"),
      inputs: node.inputs,
      mark: lookup.markOf(node),
      look: node.role === "op" || node.role === "guard" ? "op" : "end",
      target: { node },
    };
  });
  return new Graph(vertices, hiding(lookup, shownGuard));
}

export function irGraph(lookup: Lookup, shownGuard?: Node): Graph {
  const vertices = lookup.report.bindings.map((binding): Vertex => {
    const node = lookup.nodes.get(binding.node)!;
    const isResult = node.result.includes(binding.name);
    return {
      name: binding.name,
      op: binding.stand_in ? "stand-in" : binding.op,
      types: binding.types,
      differing: isResult ? differing(node, "actual") : [],
      inputs: binding.inputs,
      mark: isResult ? lookup.markOf(node) : null,
      look: binding.stand_in ? "stand-in" : ["op", "guard"].includes(node.role) ? "op" : "end",
      target: bindingTarget(lookup, binding),
    };
  });
  return new Graph(vertices, hiding(lookup, shownGuard));
}
