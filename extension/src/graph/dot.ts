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
  /** One for each cluster. */
  frames: Box[];
  edges: Edge[];
}

/** Boxes that are kept together, under room for a label. */
export interface Cluster {
  label: Size;
  /** The cluster that it lies in, or -1. */
  parent: number;
  members: number[];
}

interface Output {
  bb: string;
  /** The clusters, and then the nodes. Edges refer to places in it. */
  objects?: { name: string; pos?: string; bb?: string }[];
  edges?: { tail: number; head: number; pos?: string }[];
}

const POINTS_PER_INCH = 72;

function subgraphs(clusters: Cluster[], outer: number): string[] {
  return clusters.flatMap(({ label, parent, members }, i) => {
    if (parent !== outer) return [];
    const size = `width="${Math.ceil(label.width)}" height="${Math.ceil(label.height)}"`;
    return [
      `subgraph cluster_${i} {`,
      `label=<<table fixedsize="true" ${size}><tr><td></td></tr></table>>`,
      ...members.map(String),
      ...subgraphs(clusters, i),
      "}",
    ];
  });
}

export function toDot(sizes: Size[], edges: [number, number][], clusters: Cluster[] = []): string {
  const inches = (points: number) => (points / POINTS_PER_INCH).toFixed(3);
  return [
    "digraph {",
    // Without a limit, a few long edges keep the network simplex busy for many seconds.
    `graph [nodesep=0.2, ranksep=0.26, nslimit=${edges.length > 150 ? 1 : 20}]`,
    // Or else each cluster is ranked alone, and edges into it may point up.
    ...(clusters.length ? ["newrank=true"] : []),
    'node [shape=box, fixedsize=true, label=""]',
    "edge [arrowsize=0.6]",
    ...sizes.map((size, i) => `${i} [width=${inches(size.width)}, height=${inches(size.height)}]`),
    ...subgraphs(clusters, -1),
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
  const objects = output.objects ?? [];
  const named = new Map(objects.map((object) => [object.name, object]));
  const frames = Array.from({ length: objects.length - sizes.length }, (_, i) => {
    const corners = named.get(`cluster_${i}`)?.bb?.split(",").map(Number) ?? [];
    const [left = 0, bottom = 0, right = 0, top = 0] = corners;
    return { x: left, y: height - top, width: right - left, height: top - bottom };
  });
  const boxes = sizes.map((size, i) => {
    const [x, y] = point(named.get(String(i))?.pos ?? "");
    return { x: x - size.width / 2, y: y - size.height / 2, ...size };
  });
  const edges = (output.edges ?? []).flatMap(({ tail, head, pos }) => {
    // "e,tip start c1 c2 end c1 c2 end ..."; an edge that could not be routed has none.
    const [tip, start, ...curve] = pos?.split(" ").map(point) ?? [];
    const end = curve.at(-1);
    if (!tip || !start || !end) return [];
    const path = `M${start.join()}C${curve.join(" ")}`;
    const [from, to] = [Number(objects[tail]!.name), Number(objects[head]!.name)];
    return { from, to, path, arrow: arrowhead(end, tip) };
  });
  return { bounds: { x: 0, y: 0, width, height }, boxes, frames, edges };
}
