/**
 * Graphviz's input and output. It is given only numbers and sizes and returns only positions, so
 * no string from a report ever reaches it.
 */
import type { Box, Size } from "./framing";

type Point = [number, number];

export interface Edge {
  from: number;
  to: number;
  path: string;
  arrow: string;
}

export interface Layout {
  bounds: Box;
  boxes: Box[];
  edges: Edge[];
}

interface Output {
  bb: string;
  objects?: { pos: string }[];
  edges?: { tail: number; head: number; pos?: string }[];
}

const POINTS_PER_INCH = 72;

export function toDot(sizes: Size[], edges: [number, number][]): string {
  const inches = (points: number) => (points / POINTS_PER_INCH).toFixed(3);
  return [
    "digraph {",
    // Without a limit, a few long edges keep the network simplex busy for many seconds.
    `graph [nodesep=0.2, ranksep=0.26, nslimit=${edges.length > 150 ? 1 : 20}]`,
    'node [shape=box, fixedsize=true, label=""]',
    "edge [arrowsize=0.6]",
    ...sizes.map((size, i) => `${i} [width=${inches(size.width)}, height=${inches(size.height)}]`),
    ...edges.map(([from, to]) => `${from} -> ${to}`),
    "}",
  ].join("\n");
}

function arrowhead([x, y]: Point, [tipX, tipY]: Point): string {
  const [dx, dy] = [(tipY - y) / 2, (x - tipX) / 2];
  return `M${tipX},${tipY}L${x + dx},${y + dy}L${x - dx},${y - dy}Z`;
}

export function fromJson(json: string, sizes: Size[]): Layout {
  const output = JSON.parse(json) as Output;
  const [, , width = 0, height = 0] = output.bb.split(",").map(Number);
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.split(",").slice(-2).map(Number);
    return [x, height - y]; // Graphviz's y axis points up
  };
  const boxes = sizes.map((size, i) => {
    const [x, y] = point(output.objects?.[i]?.pos ?? "");
    return { x: x - size.width / 2, y: y - size.height / 2, ...size };
  });
  const edges = (output.edges ?? []).flatMap(({ tail, head, pos }) => {
    // "e,tip start c1 c2 end c1 c2 end ..."; an edge that could not be routed has none.
    const [tip, start, ...curve] = pos?.split(" ").map(point) ?? [];
    const end = curve.at(-1);
    if (!tip || !start || !end) return [];
    const path = `M${start.join()}C${curve.join(" ")}`;
    return { from: tail, to: head, path, arrow: arrowhead(end, tip) };
  });
  return { bounds: { x: 0, y: 0, width, height }, boxes, edges };
}
