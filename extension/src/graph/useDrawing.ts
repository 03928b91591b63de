/** Chooses how much of a graph to draw, and has it laid out. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { cardSize } from "./Card";
import { type Cluster, fromJson, type Layout, toDot } from "./dot";
import { labelSize } from "./Frame";
import type { Graph, Vertex } from "./graph";
import { graphviz } from "./graphviz";
import type { Call } from "./modules";

// Graphviz overflows its stack at a few thousand nodes, and nobody reads that many at once.
const WHOLE_UP_TO = 200;
const WINDOW = 80;
// Edges from one value to folded modules. More, as from a mask to every layer, hide all the rest.
const FAN = 12;

export interface Drawing extends Layout {
  vertices: Vertex[];
  /** The open calls, in the order of `frames`: each before those inside it. */
  calls: Call[];
  /** For each vertex, how many of its edges to folded modules are left out. */
  untied: number[];
  /** Equal for drawings that have the same cards in the same places. */
  key: string;
}

function plan(vertices: Vertex[]) {
  const index = new Map(vertices.map((vertex, i) => [vertex.name, i]));
  const all = vertices.flatMap((vertex, to) =>
    vertex.inputs
      .flatMap((name) => index.get(name) ?? [])
      .map((from): [number, number] => [from, to]),
  );
  const fans = vertices.map(() => 0);
  for (const [from, to] of all) if (vertices[to]!.folded) fans[from]!++;
  const untied = fans.map((fan) => (fan > FAN ? fan : 0));
  const edges = all.filter(([from, to]) => !(untied[from] && vertices[to]!.folded));
  const calls = [...new Set(vertices.flatMap(({ within }) => within?.chain ?? []))];
  const clusters = calls.map((call): Cluster => ({
    label: labelSize(call),
    parent: calls.indexOf(call.chain.at(-2)!),
    members: vertices.flatMap(({ within }, i) => (within === call ? i : [])),
  }));
  const sizes = vertices.map(cardSize);
  const dot = toDot(sizes, edges, clusters);
  return { vertices, calls, untied, sizes, dot, key: [dot, ...index.keys()].join("\n") };
}

/** The window moves only when the focus or one of its neighbours would be missing from it. */
function useWindow(graph: Graph, focus: string[], folding: unknown): Vertex[] {
  const last = useRef<{ folding: unknown; key: string; names: Set<string> }>(null);
  const key = JSON.stringify(focus);
  const isWhole = graph.vertices.length <= WHOLE_UP_TO;
  const held = last.current?.folding === folding ? last.current : null;
  const holds = (name: string) => held?.names.has(name);
  const stays = held?.key === key || focus.every((n) => [n, ...graph.neighbours(n)].every(holds));
  if (!isWhole && !(held && stays)) {
    const centre = focus.length ? focus : [graph.vertices.at(-1)!.name];
    const names = new Set(graph.around(centre, WINDOW).map(({ name }) => name));
    last.current = { folding, key, names };
  }
  const names = isWhole ? undefined : last.current?.names;
  return useMemo(
    () => (names ? graph.vertices.filter(({ name }) => names.has(name)) : graph.vertices),
    [graph, names],
  );
}

/** The latest drawing stays up while the next is laid out. `folding` changes when a fold does. */
export function useDrawing(graph: Graph, focus: string[], folding: unknown) {
  const vertices = useWindow(graph, focus, folding);
  const wanted = useMemo(() => plan(vertices), [vertices]);
  const [state, setState] = useState<{ dot?: string; layout?: Layout; error?: string }>({});
  // Before the page is painted, so that the worker and the browser work at the same time.
  useLayoutEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const { dot, sizes } = wanted;
    graphviz(dot, signal)
      .then((json) => fromJson(json, sizes))
      .then(
        (layout) => signal.aborted || setState({ dot, layout }),
        (error: Error) => signal.aborted || setState({ dot, error: error.message }),
      );
    return () => controller.abort();
  }, [wanted.dot]);

  const busy = state.dot !== wanted.dot;
  const drawing = useRef<Drawing>(undefined);
  if (!busy) drawing.current = state.layout && { ...wanted, ...state.layout };
  return { drawing: drawing.current, error: busy ? undefined : state.error, busy };
}
