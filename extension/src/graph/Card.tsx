/** One vertex: its name and op over its shape. */
import { useMemo } from "preact/hooks";

import { dimText, shapeText, shortDtype, typesText } from "../report/format";
import { Mark } from "../view/Mark";
import type { Selection } from "../view/selection";
import type { Box, Size } from "./framing";
import type { Vertex } from "./graph";

// The text is monospaced, at the 12px that graph.css gives it.
export const CHARACTER = 7.25;
const PADDING = 10;
const MARK = 20;
const HEIGHT = 40;
const LONGEST = 36;

export const clip = (text: string, most = LONGEST) =>
  text.length > most ? `${text.slice(0, most - 1)}…` : text;

/** The second line. A long or plural type is clipped here; the detail pane has all of it. */
function typeLine({ types }: Vertex) {
  const [type] = types;
  if (types.length === 1 && type?.is_tensor && shapeText(type.shape).length <= LONGEST) {
    return {
      shape: type.shape,
      text: shapeText(type.shape),
      dtype: clip(shortDtype(type.dtype), 12),
    };
  }
  const shapes = types.map((type) => (type.is_tensor ? shapeText(type.shape) : type.dtype));
  return { shape: null, text: clip(shapes.join(" ") || "no value"), dtype: "" };
}

/** A long name loses its middle: a model's weights differ only towards their ends. */
function nameOf({ name, folded }: Vertex): string {
  const text = folded ? `▸ ${folded.label}` : name;
  return text.length > 28 ? `${text.slice(0, 7)}…${text.slice(-20)}` : text;
}

export function cardSize(vertex: Vertex): Size {
  const { text, dtype } = typeLine(vertex);
  const marked = vertex.mark || vertex.pending || vertex.folded;
  const title = `${nameOf(vertex)} ${clip(vertex.op, 24)}`.trim().length * CHARACTER;
  const type = `${text} ${dtype}`.trim().length * CHARACTER;
  return { width: Math.max(title + (marked ? MARK : 0), type) + 2 * PADDING, height: HEIGHT };
}

function TypeLine({ vertex }: { vertex: Vertex }) {
  const { shape, text, dtype } = typeLine(vertex);
  const dims = shape?.map((dim, axis) => (
    <>
      {axis > 0 && ", "}
      <tspan class={vertex.differing.includes(axis) ? "differs" : undefined}>{dimText(dim)}</tspan>
    </>
  ));
  return (
    <text class="type" x={PADDING} y={32}>
      {dims ? ["(", dims, dims.length === 1 ? ",)" : ")"] : text}
      <tspan class="faint"> {dtype}</tspan>
    </text>
  );
}

interface Props {
  vertex: Vertex;
  box: Box;
  /** How many of its neighbours lie outside the part that is drawn. */
  cut: number;
  selected: boolean;
  current: boolean;
  hovered: boolean;
  selection: Selection;
  /** What a click does in place of selecting. */
  open?: () => void;
}

function Face({ vertex, box, cut }: Pick<Props, "vertex" | "box" | "cut">) {
  const { name, op, mark, look, folded } = vertex;
  const { width, height } = box;
  const radius = look === "end" ? 14 : 5;
  const about = look === "stand-in" ? "\nNot the converter's: it stands in for a failed op." : "";
  return (
    <>
      <title>{`${folded ? `Open ${folded.path}:` : name} ${op}\n${typesText(vertex.types)}${about}`}</title>
      {folded && <rect class="stack" x={3} y={3} width={width} height={height} rx={radius} />}
      <rect class="ring" x={-3.5} y={-3.5} width={width + 7} height={height + 7} rx={radius + 3} />
      <rect class="face" width={width} height={height} rx={radius} />
      {mark && <Mark status={mark} x={PADDING - 1} y={4} />}
      <text x={PADDING + (mark ? MARK : 0)} y={16}>
        <tspan class="name">{nameOf(vertex)}</tspan>
        <tspan class="op-name"> {clip(op, 24)}</tspan>
      </text>
      <TypeLine vertex={vertex} />
      {cut > 0 && (
        <text class="cut" x={width} y={height + 12}>
          +{cut} more
        </text>
      )}
    </>
  );
}

export function Card({ vertex, box, cut, selected, current, hovered, selection, open }: Props) {
  const { name, mark, look, folded } = vertex;
  const link = selection.link(vertex.target);
  const unfold = () => {
    link.onPointerLeave(); // the card goes away, and then reports no leave
    open?.();
  };
  // Pointing redraws every card of a pane, but changes only the attributes below.
  const face = useMemo(() => <Face vertex={vertex} box={box} cut={cut} />, [vertex, box, cut]);
  return (
    <g
      class={`card ${look} ${mark ?? ""}`}
      transform={`translate(${box.x} ${box.y})`}
      data-name={name}
      data-selected={selected}
      data-current={current}
      data-hovered={hovered}
      data-module={folded?.path}
      {...link}
      onClick={open ? unfold : link.onClick}
    >
      {face}
    </g>
  );
}
