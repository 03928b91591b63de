/** Where a report's source line may be now. Files move and cells are edited. */
import type { Source } from "#model";

const DEEPEST = 8;

/** The line that has the source's text and is nearest to its number, from 0. */
export function lineIn(text: string, source: Pick<Source, "line" | "text">): number | undefined {
  const wanted = source.text.trim();
  const found = text.split("\n").flatMap((line, i) => (wanted && line.trim() === wanted ? i : []));
  const distance = (i: number) => Math.abs(i + 1 - source.line);
  return found.sort((a, b) => distance(a) - distance(b))[0];
}

/** What a kernel's path could be from the server's folder, the longest first. */
export function tailsOf(file: string): string[] {
  const parts = file.split(/[\\/]/).filter(Boolean);
  // The server hides names that start with a dot, and ".." would leave its folder.
  const visible = parts.slice(parts.findLastIndex((part) => part.startsWith(".")) + 1);
  return visible.map((_, i) => visible.slice(i).join("/")).slice(-DEEPEST);
}

export const isCell = ({ label }: Pick<Source, "label">) => /^Cell\b/.test(label);

/** The 3 of "Cell In[3]". */
export const cellNumber = ({ label }: Pick<Source, "label">) =>
  Number(/\[(\d+)\]$/.exec(label)?.[1]);
