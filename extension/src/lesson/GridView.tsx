/** One tensor of a picture: its caption, and cells that answer to the pointer and the keys. */
import { useRef, useState } from "preact/hooks";

import type { Grid } from "#model";
import { onKeys } from "../view/keys";
import { Chips } from "./axes";
import { cellName, isElided, positionOf } from "./cells";
import { isAt, type Pointing } from "./pointing";
import { Tensor } from "./Tensor";

export type ToggleMask = (name: string, position: number[]) => void;

interface Props {
  grid: Grid;
  role: string;
  pointing: Pointing;
  /** What the caption says beside the name. */
  label?: string;
  /** The cells that take part; the others are faint. Left out, all do. */
  used?: Set<number>;
  /** Cells that were written more than once, or read wrongly. */
  flagged?: Set<number>;
  onToggle?: ToggleMask;
}

const MAX_DIGITS = 10;

export function GridView({ grid, role, pointing, label, used, flagged, onToggle }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [visited, visit] = useState(0);
  const total = grid.cells.length;
  const current = visited < total ? visited : 0; // the grid's one stop for the Tab key
  const toggles = grid.is_mask && onToggle !== undefined;
  const toggle = (cell: number) => toggles && onToggle(grid.name, positionOf(grid, cell));
  const lit = pointing.lit(role);
  if (pointing.spot?.role === role) lit.add(pointing.spot.cell);

  const row = grid.shown.at(-1)?.length ?? 1;
  const table = row * (grid.shown.at(-2)?.length ?? 1);
  const go = (cell: number) => () =>
    box.current?.querySelector<HTMLElement>(`[data-cell="${cell}"]`)?.focus();
  const keys = onKeys({
    ArrowLeft: go(current - 1),
    ArrowRight: go(current + 1),
    ArrowUp: go(current - row),
    ArrowDown: go(current + row),
    PageUp: go(current - table),
    PageDown: go(current + table),
    Home: go(0),
    End: go(total - 1),
    ...(toggles && { " ": () => toggle(current), Enter: () => toggle(current) }),
  });

  const drawCell = (cell: number) => {
    const text = grid.cells[cell]!;
    const spot = { role, cell };
    return (
      <td>
        <div
          class="cell"
          role={toggles ? "checkbox" : "img"}
          aria-checked={toggles ? text === "True" : undefined}
          aria-label={toggles ? cellName(grid, cell) : `${cellName(grid, cell)} = ${text}`}
          tabIndex={cell === current ? 0 : -1}
          data-cell={cell}
          data-used={grid.is_mask ? text === "True" : (used?.has(cell) ?? true)}
          data-flagged={flagged?.has(cell) ?? false}
          data-lit={lit.has(cell)}
          data-pointed={isAt(pointing.spot, spot)}
          onPointerEnter={() => pointing.hover(spot)}
          onFocus={() => {
            visit(cell);
            pointing.focus(spot);
          }}
          onBlur={() => pointing.focus(null)}
          onClick={() => toggle(cell)}
        >
          {grid.is_mask ? text[0] : text}
        </div>
      </td>
    );
  };

  const digits = grid.is_mask ? 1 : grid.cells.reduce((n, text) => Math.max(n, text.length), 1);
  const remarks = [
    grid.made_up && total > 0 && "example values",
    total > 0 && isElided(grid) && "shown in part",
    toggles && total > 0 && "click to flip",
  ];
  return (
    <figure class="tensor" data-role={role} data-mask={grid.is_mask}>
      <figcaption>
        <code>{grid.name}</code>
        {label && <strong>{label}</strong>}
        <Chips axes={grid.axes} />
        <span class="key">{remarks.filter(Boolean).join(" · ")}</span>
      </figcaption>
      <div
        ref={box}
        class="cells"
        style={{ "--digits": Math.min(digits, MAX_DIGITS) }}
        onKeyDown={keys}
        onPointerLeave={() => pointing.hover(null)}
      >
        <Tensor grid={grid} lit={[...lit]} drawCell={drawCell} />
      </div>
    </figure>
  );
}
