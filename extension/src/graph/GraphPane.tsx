/** One graph, with its title bar, camera and keys. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { count, number } from "../report/format";
import { onKeys } from "../view/keys";
import type { Selection, Target } from "../view/selection";
import { Camera } from "./camera";
import { Card } from "./Card";
import { type Box, frameAll, frameReadably, union } from "./framing";
import type { Graph } from "./graph";
import { type Drawing, useDrawing } from "./useDrawing";

const STEP = 1.3;
const HELP = "Drag to pan, Ctrl+wheel to zoom, arrow keys to move";

interface Props {
  title: string;
  /** What kind of graph it is. */
  subtitle?: string;
  side: "torch" | "ir";
  graph: Graph;
  selection: Selection;
  /** The vertices that show a target, the main one first. */
  locate: (target: Target | null) => string[];
}

/** From most to least: the graph, the selection with its neighbours, the selection, its main card. */
function wantedBoxes(drawing: Drawing, graph: Graph, focus: string[]): Box[] {
  const around = (names: string[]) =>
    drawing.boxes.filter((_, i) => names.includes(drawing.vertices[i]!.name));
  const near = focus.flatMap((name) => [name, ...graph.neighbours(name)]);
  const parts = [near, focus, focus.slice(0, 1)].map(around).filter((boxes) => boxes.length);
  return [drawing.bounds, ...parts.map(union)];
}

export function GraphPane({ title, subtitle, side, graph, selection, locate }: Props) {
  const selected = selection.selected.value;
  const inGraph = (target: Target | null) => locate(target).filter((n) => graph.byName.has(n));
  const focus = inGraph(selected);
  const hovered = inGraph(selection.hovered.value);
  const { drawing, error, busy } = useDrawing(graph, focus);

  const pane = useRef<HTMLDivElement>(null);
  const scene = useRef<SVGGElement>(null);
  const camera = useRef<Camera>(null);
  useLayoutEffect(() => {
    camera.current = new Camera(pane.current!, scene.current!);
    return () => camera.current?.dispose();
  }, []);

  const framed = useRef<Drawing>(null);
  const clicked = useRef<Target>(null);
  useLayoutEffect(() => {
    if (!drawing || busy) return;
    const same = framed.current === drawing;
    framed.current = drawing;
    // A card that was just clicked stays under the pointer.
    if (same && (clicked.current === selected || !focus.length)) return;
    clicked.current = null;
    const wanted = wantedBoxes(drawing, graph, focus);
    camera.current?.aim((size) => frameReadably(wanted, drawing.bounds, size), same);
  }, [drawing, selected, busy]);

  const zoomIn = () => camera.current?.zoomBy(STEP);
  const zoomOut = () => camera.current?.zoomBy(1 / STEP);
  const fit = () => drawing && camera.current?.aim((size) => frameAll(drawing.bounds, size), true);
  const here = graph.byName.get(focus[0] ?? "");
  const go = (name?: string) => {
    const vertex = here ? graph.byName.get(name ?? "") : graph.vertices[0];
    clicked.current = null;
    if (vertex) selection.selected.value = vertex.target;
  };
  const step = (by: number) => go(graph.vertices[graph.vertices.indexOf(here!) + by]?.name);

  const drawn = new Set(drawing?.vertices.map((vertex) => vertex.name));
  const total = graph.vertices.length;
  const touchesFocus = (...ends: number[]) =>
    ends.some((i) => focus.includes(drawing!.vertices[i]!.name));
  return (
    <section class="graph" data-side={side} aria-busy={busy}>
      <div class="title-bar">
        <h3>{title}</h3>
        <span class="extent" title={subtitle}>
          {drawing && drawn.size < total
            ? `nearest ${number(drawn.size)} of ${count(total, "node")}`
            : count(total, "node")}
          {subtitle && ` · ${subtitle}`}
        </span>
        <button
          type="button"
          aria-label={`Zoom out of ${title}`}
          title="Zoom out (−)"
          onClick={zoomOut}
        >
          −
        </button>
        <button
          type="button"
          aria-label={`Zoom in on ${title}`}
          title="Zoom in (+)"
          onClick={zoomIn}
        >
          +
        </button>
        <button type="button" aria-label={`Fit ${title}`} title="Fit all (0)" onClick={fit}>
          Fit
        </button>
      </div>
      <div
        ref={pane}
        class="canvas"
        tabIndex={0}
        role="application"
        aria-label={`${title} graph. ${HELP}`}
        onKeyDown={onKeys({
          ArrowUp: () => go(here?.inputs[0]),
          ArrowDown: () => go(here && graph.usersOf(here.name)[0]),
          ArrowLeft: () => step(-1),
          ArrowRight: () => step(1),
          "+": zoomIn,
          "=": zoomIn,
          "-": zoomOut,
          "0": fit,
        })}
      >
        <svg aria-hidden="true">
          <g
            ref={scene}
            class="scene"
            onClick={() => (clicked.current = selection.selected.peek())}
          >
            {drawing?.edges.map(({ from, to, path, arrow }) => (
              <g
                class={`edge to-${drawing.vertices[to]!.look}`}
                data-selected={touchesFocus(from, to)}
              >
                <path d={path} />
                <path class="arrow" d={arrow} />
              </g>
            ))}
            {drawing?.vertices.map((vertex, i) => (
              <Card
                key={vertex.name}
                vertex={vertex}
                box={drawing.boxes[i]!}
                cut={graph.neighbours(vertex.name).filter((name) => !drawn.has(name)).length}
                selected={focus.includes(vertex.name)}
                current={vertex.name === focus[0]}
                hovered={hovered.includes(vertex.name)}
                selection={selection}
              />
            ))}
          </g>
        </svg>
        {error && (
          <p class="empty" role="alert">
            Graphviz could not lay out this graph: {error}.
          </p>
        )}
        {!total && <p class="empty">The converter produced nothing to draw.</p>}
        {total > 0 &&
          (drawing ? <p class="help">{HELP}</p> : busy && <p class="empty">Laying out…</p>)}
      </div>
    </section>
  );
}
