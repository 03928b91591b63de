/** Each side's own verdict on the program, and what makes the sides unlike. */
import type { Changes, Side } from "#model";
import { markOf, releases } from "../report/format";
import { Mark, STATE_MARKS } from "../view/Mark";
import { Recipe } from "../view/Recipe";
import { SIDES } from "./sides";
import { Standing } from "./Standing";

function Verdict({ label, program, report }: Side) {
  const { summary } = report;
  return (
    <>
      <p class="side-headline">
        <Mark status={STATE_MARKS[markOf(report)]} label={summary.state} />
        <span>
          <strong>{label}:</strong> {summary.headline}
        </span>
      </p>
      <p class="whole">
        The whole program: <Standing outcome={program} />
      </p>
      {program.status === "unchecked" && <p class="facts">{program.reason}</p>}
      <p class="facts">{[summary.checked, ...releases(report)].join(" · ")}</p>
      <Recipe recipe={report.recipe} />
    </>
  );
}

export function Verdicts({ changes }: { changes: Changes }) {
  return (
    <>
      <div class="both verdicts">
        {SIDES.map((side) => (
          <div data-side={side}>
            <Verdict {...changes[side]} />
          </div>
        ))}
      </div>
      {changes.caveats.length > 0 && (
        <ul class="caveats" tabIndex={0} aria-label="Caveats">
          {changes.caveats.map((caveat) => (
            <li>
              <span>
                <strong>Note:</strong> {caveat}
              </span>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
