/** A survey: the matrix, and under it the report of the cell that was opened. */
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Report, Scoreboard } from "#model";
import { Explorer } from "../view/Explorer";
import { HostContext } from "../view/host";
import { TabButton } from "../view/TabButton";
import { Matrix, type Place, TallyMark } from "./Matrix";
import { type FetchRow, reportOf } from "./reports";
import { counts, FILTERS, TALLIES, tally } from "./tallies";

interface Props {
  board: Scoreboard;
  fetchRow?: FetchRow;
}

const KERNEL = { off: "Off here: survey.report(program, converter) gives a live view." };

function Opened({ place, fetchRow }: { place: Place; fetchRow?: FetchRow }) {
  const [result, setResult] = useState<Report | Error>();
  const { openSource } = useContext(HostContext); // the tab is the whole survey's
  useEffect(
    () => void reportOf(place.entry, place.column, fetchRow).then(setResult, setResult),
    [],
  );
  if (!result) return <p class="empty working">Opening the report…</p>;
  if (!(result instanceof Error)) {
    return (
      <HostContext.Provider value={{ openSource }}>
        <Explorer report={result} kernel={KERNEL} />
      </HostContext.Provider>
    );
  }
  return (
    <p class="empty" role="alert">
      {result.message}
    </p>
  );
}

export function SurveyView({ board, fetchRow }: Props) {
  const { headline, columns, programs } = board;
  const [filter, setFilter] = useState("all programs");
  const [picked, move] = useState<Place>();
  const [opened, setOpened] = useState<Place>();
  const root = useRef<HTMLElement>(null);
  const current = () => root.current?.querySelector<HTMLElement>("td[aria-selected=true]");
  // The matrix shrinks to make room, which must not hide the cell.
  useLayoutEffect(() => {
    if (opened) current()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [opened]);

  const rows = programs.filter(FILTERS[filter]!);
  const entry = picked && rows.includes(picked.entry) ? picked.entry : rows[0];
  const at = entry && { entry, column: picked?.column ?? 0 };
  const cell = at?.entry.cells[at.column];
  const name = ({ entry, column }: Place) => `${entry.name} under ${columns[column]?.label}`;
  const open = (place: Place) => {
    const { state } = place.entry.cells[place.column]!;
    move(place);
    setOpened(state === "error" || state === "not run" ? undefined : place);
  };
  const close = () => {
    current()?.focus({ preventScroll: true });
    setOpened(undefined);
  };
  const [size, ...totals] = headline.split(": ");
  return (
    <section
      ref={root}
      class="explorer survey"
      aria-label="IR Explorer survey"
      data-opened={!!opened}
    >
      <div class="bar">
        <div class="summary">
          <h2>{size}</h2>
          <ul class="legend" aria-label={totals.join(": ")}>
            {counts(programs.flatMap(({ cells }) => cells)).map(([name, count]) => (
              <li data-tally={name} title={TALLIES[name]}>
                <TallyMark name={name} /> {count} {name}
              </li>
            ))}
          </ul>
        </div>
        <label class="picker">
          Show
          <select value={filter} onChange={(event) => setFilter(event.currentTarget.value)}>
            {Object.keys(FILTERS).map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
        <TabButton title="Survey" />
      </div>
      {at && cell ? (
        <>
          <Matrix {...{ columns, programs, rows, at, move, open }} />
          <p class="cell-message" role="status">
            <TallyMark name={tally(cell)} /> <strong>{name(at)}.</strong> {cell.message}
          </p>
        </>
      ) : (
        <p class="empty">This survey has no program {filter}.</p>
      )}
      {opened && (
        <section class="opened" aria-label="Report">
          <div class="title-bar">
            <h3>{name(opened)}</h3>
            <span class="extent" />
            <button type="button" class="action" onClick={close}>
              Close
            </button>
          </div>
          <Opened key={name(opened)} place={opened} fetchRow={fetchRow} />
        </section>
      )}
    </section>
  );
}
