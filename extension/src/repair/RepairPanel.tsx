/** The selected op under its current and the repaired lowerings. It lies over the other panes. */
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Changes, Row } from "#model";
import { SideBySide } from "../compare/SideBySide";
import { findingsOf } from "../compare/sides";
import { Verdicts } from "../compare/Verdicts";
import { count } from "../report/format";
import type { Kernel } from "../view/kernel";
import { Mark } from "../view/Mark";
import type { Selection, Target } from "../view/selection";
import { claim } from "./claim";
import { Paste } from "./Paste";
import { type Repair, repairWith, type Script } from "./repair";

/** An op where capture failed has two rows. That of its lowering is the one a repair can change. */
function rowOf(changes: Changes, { node, finding }: Target): Row | undefined {
  const about = changes.rows.filter((row) =>
    findingsOf(changes.a, row.a).some((each) =>
      node ? each.node === node.name : each.node === null && each.message === finding.message,
    ),
  );
  return about.at(-1) ?? changes.rows.find((row) => node && row.a.node === node.name);
}

/** The lines are withheld where they are known to help nothing. */
function pasteTitle(changes: Changes, row: Row | undefined): string | null {
  const fixed = changes.rows.filter(({ change }) => change === "fixed").length;
  if (row?.change === "fixed") return "Use it in your conversion script";
  if (fixed) return `These lines fix ${count(fixed, "other op")}`;
  const untested = row?.a.status === "finding" && row.b.status !== "finding";
  return untested ? "To try it, unverified, in your conversion script" : null;
}

function Result({ changes, script, target }: { changes: Changes; script: Script; target: Target }) {
  const row = rowOf(changes, target);
  const title = pasteTitle(changes, row);
  return (
    <div class="repair-result">
      {row && <SideBySide changes={changes} row={row} />}
      <Verdicts changes={changes} />
      {title && <Paste title={title} script={script} />}
    </div>
  );
}

interface Props {
  repair: Repair;
  kernel: Kernel;
  selection: Selection;
}

export function RepairPanel({ repair, kernel, selection }: Props) {
  const back = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => back.current?.focus({ preventScroll: true }), []);
  const state = repair.question.answer.value;
  const target = selection.selected.value;
  if (!target) return null;
  const request = repairWith(kernel);
  const said =
    state.is === "done"
      ? claim(state.result.changes, rowOf(state.result.changes, target))
      : state.is === "failed"
        ? { status: "finding" as const, title: "Could not run the repair", text: state.text }
        : null;
  return (
    <section class="repair" aria-label="Repair">
      <div class={`repair-claim ${said?.status ?? ""}`}>
        <div role="status">
          {said && <Mark status={said.status} />}
          {said && (
            <p>
              <strong class="outcome">{said.title}.</strong> {said.text}
            </p>
          )}
          {state.is === "waiting" && <p class="working">{state.text}</p>}
        </div>
        {state.is === "failed" && typeof request !== "string" && (
          <button
            type="button"
            class="action"
            onClick={() => {
              back.current?.focus({ preventScroll: true }); // this button is about to go
              void repair.open(request);
            }}
          >
            Try again
          </button>
        )}
        <button
          ref={back}
          type="button"
          class="action"
          onClick={({ currentTarget }) => {
            // The focus goes on to "Show repair", unless the op now selected has none.
            const ops = currentTarget.closest(".panes")?.querySelector<HTMLElement>(".ops");
            ops?.focus({ preventScroll: true });
            repair.isOpen.value = false;
          }}
        >
          Back to graphs
        </button>
      </div>
      {state.is === "done" && <Result {...state.result} target={target} />}
    </section>
  );
}
