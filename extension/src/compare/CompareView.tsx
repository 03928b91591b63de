/** Two reports of one program: both verdicts, a row for each op, and the selected one in full. */
import { useMemo, useState } from "preact/hooks";

import { CHANGES, type Changes, type Row } from "#model";
import { markOf } from "../report/format";
import { Mark, STATE_MARKS } from "../view/Mark";
import { TabButton } from "../view/TabButton";
import { RowList } from "./RowList";
import { SideBySide } from "./SideBySide";
import { Verdicts } from "./Verdicts";

/** Whatever is wrong in b comes first, even where a gives nothing to compare it with. */
const urgency = (row: Row) =>
  CHANGES.indexOf(
    row.b.status === "finding" && row.change !== "broken" ? "still wrong" : row.change,
  );

export function CompareView({ changes }: { changes: Changes }) {
  const { a, b, headline } = changes;
  const rows = useMemo(() => changes.rows.toSorted((x, y) => urgency(x) - urgency(y)), [changes]);
  const [picked, select] = useState(0);
  const at = Math.min(picked, rows.length - 1);
  const row = rows[at];
  const state = markOf(b.report);
  return (
    <section class="explorer compare" aria-label={`IR Explorer comparison: ${a.report.title}`}>
      <header data-state={state}>
        <div class="bar">
          <div class="verdict" role="status">
            <Mark status={STATE_MARKS[state]} label={`${b.label}: ${state}`} />
            <div>
              <h2>{headline}</h2>
              <p class="facts">
                {a.report.title} · from {a.label} to {b.label}
              </p>
            </div>
          </div>
          <TabButton title={a.report.title} />
        </div>
        <Verdicts changes={changes} />
      </header>
      {row && (
        <>
          <RowList changes={changes} rows={rows} at={at} select={select} />
          <div class="selected-change">
            {row.note && (
              <p class="banner doubt">
                <strong>Not known.</strong> {row.note}
              </p>
            )}
            <SideBySide changes={changes} row={row} />
          </div>
        </>
      )}
    </section>
  );
}
