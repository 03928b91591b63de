/** The rule that the converter broke at the selected op, and PyTorch's rules for that op. */
import type { Cause } from "#model";
import { LessonView } from "../lesson/LessonView";
import { Misreads } from "../lesson/Misreads";
import { Prose } from "../lesson/text";
import { Mark } from "../view/Mark";
import type { SubjectProps } from "./Account";

function CauseCard({ cause }: { cause: Cause }) {
  const known = cause.rule !== "unknown";
  const status = known ? "finding" : "unchecked";
  return (
    <div class={`cause ${status}`} data-rule={cause.rule}>
      <Mark status={status} label={known ? "cause" : "cause unknown"} />
      <div>
        <h3>
          <Prose text={cause.title} />
        </h3>
        <p>
          <Prose text={cause.text} />
        </p>
        {cause.evidence && (
          <p class="evidence">
            {known && <strong>Evidence: </strong>}
            <Prose text={cause.evidence} />
          </p>
        )}
      </div>
    </div>
  );
}

function whyNoLesson({ lookup, node }: SubjectProps): string {
  if (lookup.isDraft) return "Causes and lessons come when the check has finished.";
  if (node?.indexing) return "This report holds no lesson for this op.";
  if (node?.role === "op") return "This op does no indexing, so it has no lesson.";
  return "Select an indexing op to see why it gives the shape it does.";
}

export function WhyTab(props: SubjectProps) {
  const { lookup, node, findings } = props;
  const { lessons, converter } = lookup.report;
  const lesson = lessons[node?.lesson ?? -1];
  // An op's findings may share one cause.
  const all = findings.flatMap((finding) => finding.cause ?? []);
  const causes = all.filter((cause, i) => all.findIndex(({ text }) => text === cause.text) === i);
  if (!lesson && !causes.length) return <p class="empty">{whyNoLesson(props)}</p>;
  return (
    <div class="why" tabIndex={0}>
      {causes.map((cause) => (
        <>
          <CauseCard cause={cause} />
          {lesson?.picture && cause.reads.length > 0 && (
            <Misreads picture={lesson.picture} reads={cause.reads} converter={converter.label} />
          )}
        </>
      ))}
      {lesson && causes.length > 0 && <h3 class="divider">What PyTorch does</h3>}
      {lesson && <LessonView lesson={lesson} />}
    </div>
  );
}
