/** Words that select a node. */
import type { PaneProps } from "./selection";

type Props = PaneProps & { name: string; text?: string };

export function NodeLink({ lookup, selection, name, text = name }: Props) {
  const node = lookup.nodes.get(name);
  if (!node) return <>{text}</>;
  return (
    <button type="button" class="node-link" {...selection.link({ node })}>
      {text}
    </button>
  );
}
