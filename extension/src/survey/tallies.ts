/** How cells are counted, marked and filtered. explorer/render/survey/wording.py counts alike. */
import type { Cell, Entry } from "#model";

export const TALLIES = {
  ok: "matches PyTorch, in shapes and values",
  unchecked: "no finding, but not everything could be checked",
  wrong: "gives another shape, dtype or value than PyTorch",
  failing: "raises or crashes on the way",
  "not surveyed": "has no report",
};

export type Tally = keyof typeof TALLIES;

const SILENT = ["shape", "dtype", "value"];

export function tally({ state, kinds }: Cell): Tally {
  if (state === "findings")
    return kinds.some((kind) => SILENT.includes(kind)) ? "wrong" : "failing";
  return state === "ok" ? "ok" : state === "incomplete" ? "unchecked" : "not surveyed";
}

/** In the order of `TALLIES`, and without those that no cell has. */
export const counts = (cells: Cell[]) =>
  (Object.keys(TALLIES) as Tally[])
    .map((name) => [name, cells.filter((cell) => tally(cell) === name).length] as const)
    .filter(([, count]) => count > 0);

export const FILTERS: Record<string, (entry: Entry) => boolean> = {
  "all programs": () => true,
  "with a finding": ({ cells }) => cells.some(({ state }) => state === "findings"),
  "with a wrong result": ({ cells }) => cells.some((cell) => tally(cell) === "wrong"),
  "where columns differ": ({ cells }) => new Set(cells.map(({ words }) => words)).size > 1,
};
