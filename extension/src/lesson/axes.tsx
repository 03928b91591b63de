/** An axis is known everywhere by its colour and, for those who cannot use colour, its letter. */
import type { Axis } from "#model";

const COLOURS = 8; // --axis-0 and on, in theme.css
const ORIGIN: Record<Axis["kind"], string> = {
  source: "an axis of the source",
  new: "a new axis",
  index: "made by an index",
};

export function letter({ colour }: Axis): string {
  const n = Math.abs(colour);
  return String.fromCharCode(65 + (n % 26)) + (n < 26 ? "" : Math.floor(n / 26));
}

/** The style that gives an element its axis's colour. */
export const tint = ({ colour }: Axis) => ({
  "--axis": `var(--axis-${Math.abs(colour) % COLOURS})`,
});

export function sizeText({ size, from_data }: Axis): string {
  if (size === null) return "?";
  return from_data ? `?=${size}` : String(size);
}

function describe(axis: Axis): string {
  const now = axis.size === null ? "" : `, and is ${axis.size} here`;
  const size =
    axis.from_data || axis.size === null ? `depends on the data${now}` : `is ${axis.size}`;
  return `${letter(axis)}: ${ORIGIN[axis.kind]}. Its size ${size}.`;
}

/** A shape as a row of chips. */
export function Chips({ axes }: { axes: Axis[] }) {
  return (
    <span class="chips">
      {axes.map((axis) => (
        <span class="chip" data-kind={axis.kind} style={tint(axis)} title={describe(axis)}>
          <small>{letter(axis)}</small>
          <b>{sizeText(axis)}</b>
        </span>
      ))}
      {!axes.length && <span class="no-axes">0-d</span>}
    </span>
  );
}
