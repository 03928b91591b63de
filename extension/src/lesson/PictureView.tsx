/** Source, indices and result as grids, lit together. */
import { useMemo } from "preact/hooks";

import type { Grid, Lesson, Link, Picture } from "#model";
import { count } from "../report/format";
import { isElided, isNumbered } from "./cells";
import { GridView, type ToggleMask } from "./GridView";
import { cellsOf, type Thread, usePointing } from "./pointing";
import { Readout } from "./readout";
import { Prose } from "./text";

interface Props {
  picture: Picture;
  action: Lesson["action"];
  onToggleMask?: ToggleMask;
  resultLabel?: string;
}

export const indexRole = (index: number) => `index-${index}`;

export function gridsOf({ source, result, value, indices }: Picture): Record<string, Grid> {
  const named = Object.fromEntries(indices.map((grid, i) => [indexRole(i), grid]));
  return { source, result, ...(value && { value }), ...named };
}

export function threadOf({ result, source, value, entries }: Link): Thread {
  return [
    { role: "result", cell: result },
    ...(source === null ? [] : [{ role: "source", cell: source }]),
    ...(value === null ? [] : [{ role: "value", cell: value }]),
    ...entries.map(([grid, cell]) => ({ role: indexRole(grid), cell })),
  ];
}

/** Few cells leave room to draw them larger. */
export const isSmall = ({ source, result }: Picture) =>
  source.cells.length + result.cells.length <= 80;

/** A sample cell and what it means. */
export function Swatch(props: { used?: boolean; flagged?: boolean; children: string }) {
  return (
    <span class="swatch">
      <span class="cell" data-used={props.used ?? false} data-flagged={props.flagged ?? false} />
      {props.children}
    </span>
  );
}

/** Says what the source's numbers are, since they need not be the program's own values. */
export function Numbering({ grid }: { grid: Grid }) {
  const numbered = useMemo(() => isNumbered(grid), [grid]);
  return numbered ? <span>Cells of {grid.name} show their flat position</span> : null;
}

export function PictureView({ picture, action, onToggleMask, resultLabel }: Props) {
  const { grids, threads, readout, used, collisions } = useMemo(() => {
    const grids = gridsOf(picture);
    const threads = picture.links.map(threadOf);
    const used = { source: cellsOf(threads, "source"), result: cellsOf(threads, "result") };
    const readout = new Readout(picture, action, grids);
    return { grids, threads, readout, used, collisions: new Set(picture.collisions) };
  }, [picture, action]);
  const pointing = usePointing(grids, threads);
  const { spot, through } = pointing;
  const writes = action === "write";
  const part = (role: string) => ({ role, grid: grids[role]!, pointing });
  const verb = writes ? "written" : "read";
  const partial = !writes && isElided(picture.result);
  return (
    <div class="picture" data-roomy={isSmall(picture)}>
      <p class="readout" role="status" data-idle={!spot}>
        <span>
          {spot ? (
            <Prose
              text={readout.of(
                spot,
                through.map((i) => picture.links[i]!),
              )}
            />
          ) : (
            "Point at any cell, or Tab to a grid and use the arrow keys, to follow an element."
          )}
        </span>
      </p>
      <div class="tensors">
        <GridView {...part("source")} label={writes ? "before" : undefined} used={used.source} />
        <div class="onward">
          <div class="together">
            {picture.indices.map((_, i) => (
              <GridView {...part(indexRole(i))} onToggle={onToggleMask} />
            ))}
            {picture.value && <GridView {...part("value")} label="value" />}
          </div>
          <GridView
            {...part("result")}
            grid={writes ? { ...picture.result, name: "after" } : picture.result}
            label={resultLabel}
            used={writes ? used.result : undefined}
            flagged={collisions}
          />
        </div>
      </div>
      <p class="key">
        <Swatch used>{partial ? "read into a cell that is shown" : verb}</Swatch>
        <Swatch>{partial ? "the rest" : `not ${verb}`}</Swatch>
        {collisions.size > 0 && (
          <Swatch used flagged>
            {`collision: ${count(collisions.size, "cell")} written more than once`}
          </Swatch>
        )}
        <Numbering grid={picture.source} />
      </p>
    </div>
  );
}
