/** Sentences and expressions. Both come from a file, and become text nodes only. */
import type { Span } from "#model";

/** Words in which code stands between backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>;
}

/** An expression with some of its terms marked. */
export function Expression({ text, spans }: { text: string; spans: Span[] }) {
  const characters = [...text]; // spans count code points, not UTF-16 units
  const parts = [];
  let done = 0;
  for (const [from, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const start = Math.max(from, done);
    if (end <= start) continue;
    parts.push(characters.slice(done, start).join(""));
    parts.push(<mark>{characters.slice(start, end).join("")}</mark>);
    done = end;
  }
  return (
    <code class="expression">
      {parts}
      {characters.slice(done).join("")}
    </code>
  );
}
