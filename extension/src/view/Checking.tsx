/** How far the check of a draft has come. It stands where a finished report has its pickers. */
import type { ReadonlySignal } from "@preact/signals";

/** It mirrors the progress output of explorer/render/progress.py. */
export interface Step {
  text: string;
  done?: number;
  total?: number;
  /** The check ended without a report. */
  stopped?: boolean;
}

export type Steps = ReadonlySignal<Step>;

export function DraftBadge({ steps }: { steps: Steps }) {
  return <span class="badge">{steps.value.stopped ? "Stopped" : "Still checking"}</span>;
}

export function Checking({ steps }: { steps: Steps }) {
  const { text, done, total, stopped } = steps.value;
  return (
    <div class="checking">
      {!stopped && (total ? <progress value={done} max={total} /> : <progress key="endless" />)}
      <p>{text}</p>
    </div>
  );
}
