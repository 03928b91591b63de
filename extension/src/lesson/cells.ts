/** Between a grid's cells and the positions that they stand for. */
import type { Grid } from "#model";

export function positionOf({ shown }: Grid, cell: number): number[] {
  const position = [];
  let rest = cell;
  for (const positions of shown.toReversed()) {
    position.unshift(positions[rest % positions.length]!);
    rest = Math.floor(rest / positions.length);
  }
  return position;
}

/** "x[0, 3]", or "x" for a 0-d tensor. */
export const subscript = (name: string, terms: (number | string)[]) =>
  terms.length ? `${name}[${terms.join(", ")}]` : name;

export function cellName(grid: Grid, cell: number): string {
  // An index such as `~m` or `x > 0` needs brackets before it takes a subscript.
  const bare = /^([\p{L}\d_.]*)(\[.*\]|\(.*\))?$/u.test(grid.name) || !grid.axes.length;
  return subscript(bare ? grid.name : `(${grid.name})`, positionOf(grid, cell));
}

/** What a ruler holds: a position with its place in `shown`, or null where some are left out. */
export type Slot = { position: number; place: number } | null;

export function slots({ axes, shown }: Grid, axis: number): Slot[] {
  const ruler: Slot[] = [];
  let next = 0;
  shown[axis]!.forEach((position, place) => {
    if (position > next) ruler.push(null);
    ruler.push({ position, place });
    next = position + 1;
  });
  if (next < (axes[axis]!.size ?? Infinity)) ruler.push(null);
  return ruler;
}

export const isElided = ({ axes, shown }: Grid) =>
  axes.some((axis, i) => shown[i]!.length !== axis.size);

/** Whether each cell holds its own flat position, as it does where no elements were given. */
export function isNumbered(grid: Grid): boolean {
  const flat = (cell: number) =>
    positionOf(grid, cell).reduce((sum, at, i) => sum * (grid.axes[i]!.size ?? NaN) + at, 0);
  return grid.cells.length > 1 && grid.cells.every((text, cell) => text === String(flat(cell)));
}
