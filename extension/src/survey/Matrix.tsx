/** Programs by converters, as a grid with one stop for the Tab key. */
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Cell, Column, Entry } from "#model";
import { releases } from "../report/format";
import { onKeys } from "../view/keys";
import { Mark } from "../view/Mark";
import { counts, type Tally, tally } from "./tallies";

export interface Place {
  entry: Entry;
  column: number;
}

const MARKS = { ok: "ok", unchecked: "unchecked", wrong: "finding", failing: "finding" } as const;

export function TallyMark({ name }: { name: Tally }) {
  if (name !== "not surveyed") return <Mark status={MARKS[name]} label={name} />;
  return (
    <span class="no-mark" role="img" aria-label={name}>
      –
    </span>
  );
}

function Heading({ column, cells }: { column: Column; cells: Cell[] }) {
  const versions = releases(column);
  return (
    <th scope="col" title={[column.label, ...versions].join("\n")}>
      <span class="label">{column.label}</span>
      <small>{versions[0]}</small>
      <span class="share" aria-hidden="true">
        {counts(cells).map(([name, count]) => (
          <span data-tally={name} style={{ flexGrow: count }} title={`${count} ${name}`} />
        ))}
      </span>
      <small class="counts">
        {counts(cells).map(([name, count], i) => [
          i > 0 && ", ",
          <span>
            {count} {name}
          </span>,
        ])}
      </small>
    </th>
  );
}

interface Props {
  columns: Column[];
  /** All of them, for the totals. */
  programs: Entry[];
  rows: Entry[];
  at: Place;
  move: (place: Place) => void;
  open: (place: Place) => void;
}

export function Matrix({ columns, programs, rows, at, move, open }: Props) {
  const grid = useRef<HTMLTableElement>(null);
  useLayoutEffect(() => {
    // The focus follows the keys, and the browser then scrolls to it.
    if (!grid.current?.matches(":focus-within")) return;
    grid.current.querySelector<HTMLElement>("[aria-selected=true]")?.focus();
  }, [at.entry, at.column]);

  const row = rows.indexOf(at.entry);
  const within = (index: number, length: number) => Math.max(0, Math.min(index, length - 1));
  const go = (down: number, right: number) => () =>
    move({
      entry: rows[within(row + down, rows.length)]!,
      column: within(at.column + right, columns.length),
    });
  const keys = onKeys({
    ArrowDown: go(1, 0),
    ArrowUp: go(-1, 0),
    ArrowRight: go(0, 1),
    ArrowLeft: go(0, -1),
    PageDown: go(10, 0),
    PageUp: go(-10, 0),
    Home: go(-Infinity, 0),
    End: go(Infinity, 0),
    Enter: () => open(at),
    " ": () => open(at),
  });
  return (
    <div class="matrix">
      <table
        ref={grid}
        role="grid"
        aria-label="Programs by converters. Arrow keys move, and Enter opens a report."
        // Shift+Enter is the notebook's.
        onKeyDown={(event) => event.shiftKey || keys(event)}
      >
        <thead>
          <tr>
            <th scope="col">
              <small class="guide">
                Click a cell to open its report.
                <br />
                Wrong: not PyTorch's result.
                <br />
                Failing: raises or crashes.
              </small>
              Program
            </th>
            {columns.map((column, i) => (
              <Heading column={column} cells={programs.map(({ cells }) => cells[i]!)} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((entry) => (
            <tr key={entry.name}>
              <th scope="row" title={`${entry.name}\n${entry.code}`}>
                <div>
                  {entry.name} <code>{entry.code}</code>
                </div>
              </th>
              {entry.cells.map((cell, column) => {
                const selected = entry === at.entry && column === at.column;
                return (
                  <td
                    role="gridcell"
                    data-tally={tally(cell)}
                    aria-selected={selected}
                    tabIndex={selected ? 0 : -1}
                    title={cell.message}
                    onClick={() => open({ entry, column })}
                  >
                    <div>
                      <TallyMark name={tally(cell)} /> {cell.words}
                    </div>
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
