/** What was not checked, and the report's notes. */
import { groups } from "d3-array";

import { number } from "../report/format";
import { Mark } from "./Mark";
import { NodeLink } from "./NodeLink";
import type { PaneProps } from "./selection";

const NAMED = 12; // for one reason. A search for “unchecked” lists all the ops

export function Caveats(pane: PaneProps) {
  const { unchecked, notes } = pane.lookup.report;
  // A large model can have the same reason hundreds of times.
  const byReason = groups(unchecked, ({ reason }) => reason);
  return (
    <ul class="caveats" tabIndex={0} aria-label="Unchecked steps and notes">
      {byReason.map(([reason, gaps]) => (
        <li>
          <Mark status="unchecked" />
          <span>
            <strong>Not checked:</strong>{" "}
            {gaps
              .slice(0, NAMED)
              .map(({ what, node }, i) => [
                i > 0 && ", ",
                node === null ? what : <NodeLink {...pane} name={node} text={what} />,
              ])}
            {gaps.length > NAMED && ` and ${number(gaps.length - NAMED)} more`}
            {" — "}
            {reason}
          </span>
        </li>
      ))}
      {notes.map((note) => (
        <li>
          <span>
            <strong>Note:</strong> {note}
          </span>
        </li>
      ))}
    </ul>
  );
}
