/** Which cell is pointed at, and which others light up with it. */
import { useState } from "preact/hooks";

import type { Grid } from "#model";

/** A cell of the grid that has this role in the picture: "source", "result", "index-0", ... */
export interface Spot {
  role: string;
  cell: number;
}

/** The cells that take part in moving one element. Pointing at any of them lights them all. */
export type Thread = Spot[];

export const isAt = (a: Spot | null, b: Spot) => a?.role === b.role && a.cell === b.cell;

export const cellsOf = (threads: Thread[], role: string) =>
  new Set(threads.flatMap((thread) => thread.flatMap((s) => (s.role === role ? s.cell : []))));

export interface Pointing {
  spot: Spot | null;
  /** The places in `threads` of those that run through the spot. */
  through: number[];
  lit: (role: string) => Set<number>;
  hover: (spot: Spot | null) => void;
  focus: (spot: Spot | null) => void;
}

/** The pointer wins over the focus until the focus moves, and either wins over `resting`. */
export function usePointing(
  grids: Record<string, Grid>,
  threads: Thread[],
  resting: Spot | null = null,
): Pointing {
  const [hovered, hover] = useState<Spot | null>(null);
  const [focused, setFocused] = useState<Spot | null>(null);
  // A new lesson may have taken the cell away.
  const exists = (spot: Spot | null) => spot && grids[spot.role]?.cells[spot.cell] !== undefined;
  const spot = [hovered, focused, resting].find(exists) ?? null;
  const through = threads.flatMap((thread, i) => (thread.some((s) => isAt(spot, s)) ? i : []));
  return {
    spot,
    through,
    lit: (role) =>
      cellsOf(
        through.map((i) => threads[i]!),
        role,
      ),
    hover,
    focus(next) {
      if (next) hover(null);
      setFocused(next);
    },
  };
}
