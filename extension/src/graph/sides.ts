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

const lookOf = ({ role }: Node) => (role === "op" || role === "guard" ? "op" : "end");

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
      look: lookOf(node),
      target: { node },
    };
  });
  return new Graph(vertices, hiding(lookup, shownGuard));
}

export function irGraph(lookup: Lookup, shownGuard?: Node): Graph {
  const vertices = lookup.report.bindings.flatMap((binding): Vertex | [] => {
    const node = lookup.nodes.get(binding.node)!;
    const isResult = node.result.includes(binding.name);
    const vertex: Vertex = {
      name: binding.name,
      op: binding.op,
      types: binding.types,
      differing: isResult ? differing(node, "actual") : [],
      inputs: binding.inputs,
      mark: isResult ? lookup.markOf(node) : null,
      look: lookOf(node),
      target: bindingTarget(lookup, binding),
    };
    if (!binding.stand_in) return vertex;
    // A stand-in reads nothing, and would float free. It is drawn where the failed op would be,
    // without the bindings that only make up its sizes.
    if (!isResult && !binding.types.some((type) => type.is_tensor) && node.result.length) return [];
    const wanted = node.inputs.flatMap((name) => lookup.nodes.get(name)!.result);
    return {
      ...vertex,
      op: `not ${lookup.report.converter.label}'s`,
      inputs: [...binding.inputs, ...wanted],
      look: "stand-in",
    };
  });
  return new Graph(vertices, hiding(lookup, shownGuard));
}
