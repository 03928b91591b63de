/** A tensor's cells: tables of its last two axes, nested in its leading ones. */
import type { ComponentChild } from "preact";

import type { Grid } from "#model";
import { letter, tint } from "./axes";
import { positionOf, type Slot, slots } from "./cells";

interface Props {
  grid: Grid;
  /** The cells whose positions stand out on the rulers. */
  lit: number[];
  drawCell: (cell: number) => ComponentChild;
}

interface PartProps extends Omit<Props, "lit"> {
  /** The first axis that this part spans, and its place among the parts that do. */
  axis: number;
  part: number;
  lit: number[][];
}

const ONLY: Slot[] = [{ position: 0, place: 0 }];

function Table({ grid, axis, part, lit, drawCell }: PartProps) {
  const last = grid.axes.length - 1;
  const down = axis < last ? grid.axes[axis] : undefined;
  const across = grid.axes[last];
  const rows = down ? slots(grid, axis) : ONLY;
  const columns = across ? slots(grid, last) : ONLY;
  const height = down ? grid.shown[axis]!.length : 1;
  const width = grid.shown[last]?.length ?? 1;
  const tick = (slot: Slot, along: number, scope: "row" | "col") => (
    <th
      scope={scope}
      style={tint(grid.axes[along]!)}
      data-lit={lit.some((position) => position[along] === slot?.position)}
    >
      {slot ? slot.position : scope === "row" ? "⋮" : "⋯"}
    </th>
  );
  return (
    <table role="grid" aria-label={grid.name}>
      <tbody>
        {across && (
          <tr>
            <th class="corner">
              {down && <sub style={tint(down)}>{letter(down)}</sub>}
              <sup style={tint(across)}>{letter(across)}</sup>
            </th>
            {columns.map((slot) => tick(slot, last, "col"))}
          </tr>
        )}
        {rows.map((row) => (
          <tr>
            {down ? tick(row, axis, "row") : across && <th />}
            {columns.map((column) =>
              row && column ? (
                drawCell((part * height + row.place) * width + column.place)
              ) : (
                <td class="elided">{row ? "⋯" : column ? "⋮" : "⋱"}</td>
              ),
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Part(props: PartProps) {
  const { grid, axis, part, lit } = props;
  const remaining = grid.axes.length - axis;
  if (remaining <= 2) return <Table {...props} />;
  // Leading axes take turns to run across and down, as a table's own two do.
  const across = remaining % 2 === 1;
  const own = grid.axes[axis]!;
  return (
    <div class={across ? "nest across" : "nest down"} style={tint(own)}>
      {slots(grid, axis).map((slot) => {
        if (!slot) return <div class="elided">{across ? "⋯" : "⋮"}</div>;
        const inside = lit.filter((position) => position[axis] === slot.position);
        const inner = part * grid.shown[axis]!.length + slot.place;
        return (
          <div class="slab">
            <div class="ruler">
              <span data-lit={inside.length > 0}>
                <b>{letter(own)}</b>={slot.position}
              </span>
            </div>
            <Part {...props} axis={axis + 1} part={inner} lit={inside} />
          </div>
        );
      })}
    </div>
  );
}

export function Tensor({ grid, lit, drawCell }: Props) {
  if (!grid.cells.length) {
    const empty = grid.axes.some((axis) => axis.size === 0);
    return <p class="no-cells">{empty ? "Empty: no elements" : "Its elements are not known"}</p>;
  }
  const positions = lit.map((cell) => positionOf(grid, cell));
  return <Part grid={grid} axis={0} part={0} lit={positions} drawCell={drawCell} />;
}
