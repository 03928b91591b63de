/** A status as a symbol, so that colour is never the only signal. */
import type { Status } from "#model";

const STROKES: Record<Status, string> = {
  ok: "M4.6 8.3l2.3 2.3 4.5-5",
  finding: "M5.2 5.2l5.6 5.6M10.8 5.2l-5.6 5.6",
  downstream: "M8 4.2v7.2M5 8.6l3 3 3-3",
  unchecked: "M6 6.3a2 2 0 1 1 2.9 1.8c-.6.3-.9.6-.9 1.2M8 11.7v.1",
};

/** The mark of a whole report's verdict. */
export const STATE_MARKS = { ok: "ok", incomplete: "unchecked", findings: "finding" } as const;

interface Props {
  status: Status;
  label?: string;
  /** Its place when it is drawn inside another SVG. */
  x?: number;
  y?: number;
}

export function Mark({ status, label = status, ...place }: Props) {
  return (
    <svg
      class={`mark ${status}`}
      viewBox="0 0 16 16"
      width="16"
      height="16"
      role="img"
      aria-label={label}
      {...place}
    >
      <circle cx="8" cy="8" r="7.25" />
      <path d={STROKES[status]} />
    </svg>
  );
}
