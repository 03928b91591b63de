/** The user's line, with the part that made the node marked. */
import type { Source } from "#model";
import { SourceLink } from "./SourceLink";

export function SourceLine({ source }: { source: Source }) {
  const characters = [...source.text]; // columns count code points, not UTF-16 units
  const [start, end] = source.columns ?? [0, 0];
  return (
    <div class="source">
      <span class="line-number">
        <SourceLink source={source} text={String(source.line)} />
      </span>
      {source.text ? (
        <code>
          {characters.slice(0, start).join("")}
          {end > start && <mark>{characters.slice(start, end).join("")}</mark>}
          {characters.slice(Math.max(start, end)).join("")}
        </code>
      ) : (
        <span class="remark">The source of this line could not be read.</span>
      )}
    </div>
  );
}
