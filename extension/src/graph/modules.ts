/** A model's module calls, as a tree over its nodes. */
import type { Node } from "#model";

/**
 * One unbroken run of a module's ops. A module that is called twice has two, so folding them makes
 * no cycle.
 */
export interface Call {
  id: number;
  path: string;
  /** Its path from its parent. */
  label: string;
  /** The calls that it lies in, outermost first, and then itself. */
  chain: Call[];
}

interface Run {
  segments: string[];
  own: string[];
  inner: Run[];
}

const DEEPEST = 16;

/** Each weight that is used, with the unused ones after it, such as a batch norm's counter. */
function weightsOf(nodes: Node[]): Map<string, string[]> {
  const used = new Set<string>();
  for (const { inputs } of nodes) for (const input of inputs) used.add(input);
  const weights = new Map<string, string[]>();
  let last: string[] = [];
  for (const { name, role } of nodes) {
    if (role !== "weight") continue;
    if (used.has(name)) weights.set(name, (last = []));
    last.push(name);
  }
  return weights;
}

function runsOf(nodes: Node[]): Run {
  const root: Run = { segments: [], own: [], inner: [] };
  const stack = [root];
  const weights = weightsOf(nodes);
  const enter = (module: string) => {
    const segments = module ? module.split(".", DEEPEST) : [];
    let depth = 0;
    while (depth < segments.length && stack[depth + 1]?.segments[depth] === segments[depth])
      depth++;
    stack.length = depth + 1;
    while (depth++ < segments.length) {
      const run: Run = { segments: segments.slice(0, depth), own: [], inner: [] };
      stack.at(-1)!.inner.push(run);
      stack.push(run);
    }
  };
  let current = "";
  for (const { name, role, module, source, inputs } of nodes) {
    if (role !== "op" && role !== "guard") continue;
    // A guard, or an op that export added with no history, must not cut a call in two.
    if (role === "op" && (module || source) && module !== current) enter((current = module));
    const { own } = stack.at(-1)!;
    own.push(name);
    // Weights are all listed first. Each goes with its first user.
    for (const input of role === "op" ? inputs : []) {
      for (const weight of weights.get(input) ?? []) own.push(weight);
      weights.delete(input);
    }
  }
  return root;
}

/** A module that only calls one other is not a level of its own. */
function innermost(run: Run): Run {
  return !run.own.length && run.inner.length === 1 ? innermost(run.inner[0]!) : run;
}

/** The innermost call of each node that lies in one. */
export function callsOf(nodes: Node[]): Map<string, Call> {
  const calls = new Map<string, Call>();
  let id = 0;
  const visit = (run: Run, call: Call | undefined) => {
    if (call) for (const name of run.own) calls.set(name, call);
    for (const inner of run.inner.map(innermost)) {
      if (inner.own.length < 2 && !inner.inner.length) {
        visit(inner, call); // one card is no smaller folded
        continue;
      }
      const { segments } = inner;
      // "layer.3" says more than "3".
      const numbered = /^\d+$/.test(segments[run.segments.length]!) && run.segments.length > 0;
      const label = segments.slice(run.segments.length - Number(numbered)).join(".");
      const next: Call = { id: id++, path: segments.join("."), label, chain: [] };
      next.chain = [...(call?.chain ?? []), next];
      visit(inner, next);
    }
  };
  visit(innermost(runsOf(nodes)), undefined);
  return calls;
}
