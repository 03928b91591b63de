/** Chooses how much of a graph to draw, and has it laid out. */
import { useEffect, useRef, useState } from "preact/hooks";

import { cardSize } from "./Card";
import { fromJson, type Layout, toDot } from "./dot";
import type { Graph, Vertex } from "./graph";
import { graphviz } from "./graphviz";

// Graphviz overflows its stack at a few thousand nodes, and nobody reads that many at once.
const WHOLE_UP_TO = 200;
const WINDOW = 80;

export interface Drawing extends Layout {
  vertices: Vertex[];
}

async function draw(vertices: Vertex[], signal: AbortSignal): Promise<Drawing> {
  const index = new Map(vertices.map((vertex, i) => [vertex.name, i]));
  const edges = vertices.flatMap((vertex, to) =>
    vertex.inputs
      .flatMap((name) => index.get(name) ?? [])
      .map((from): [number, number] => [from, to]),
  );
  const sizes = vertices.map(cardSize);
  return { vertices, ...fromJson(await graphviz(toDot(sizes, edges), signal), sizes) };
}

/** The window moves only when the focus or one of its neighbours would be missing from it. */
function useWindow(graph: Graph, focus: string[]): Vertex[] {
  const last = useRef<{ graph: Graph; key: string; vertices: Vertex[] }>(null);
  if (graph.vertices.length <= WHOLE_UP_TO) return graph.vertices;
  const key = JSON.stringify(focus);
  if (last.current?.graph === graph) {
    const held = new Set(last.current.vertices.map((vertex) => vertex.name));
    const needed = focus.flatMap((name) => [name, ...graph.neighbours(name)]);
    if (last.current.key === key || needed.every((name) => held.has(name))) {
      return last.current.vertices;
    }
  }
  const centre = focus.length ? focus : [graph.vertices.at(-1)!.name];
  last.current = { graph, key, vertices: graph.around(centre, WINDOW) };
  return last.current.vertices;
}

/** The latest drawing stays up while the next is laid out. */
export function useDrawing(graph: Graph, focus: string[]) {
  const vertices = useWindow(graph, focus);
  const [state, setState] = useState<{ drawing?: Drawing; error?: string }>({});
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    draw(vertices, signal).then(
      (drawing) => signal.aborted || setState({ drawing }),
      (error: Error) => signal.aborted || setState({ error: error.message }),
    );
    return () => controller.abort();
  }, [vertices]);
  return { ...state, busy: !state.error && state.drawing?.vertices !== vertices };
}
