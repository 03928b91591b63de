/** A lesson: the expression, the rules applied to it, and where each element goes. */
import type { Lesson } from "../report/lesson";

export function LessonView(props: {
  lesson: Lesson;
  onToggleMask?: (name: string, position: number[]) => void;
}) {
  const { expression, steps, error } = props.lesson;
  return (
    <div class="irx-lesson">
      <code>{expression}</code>
      <ol>
        {steps.map((step) => (
          <li>{step.text}</li>
        ))}
      </ol>
      {error && <p>{error.text}</p>}
    </div>
  );
}
