/** Steps through the ops that have the selected op's fault. */
import type { Node } from "#model";
import { number } from "../report/format";
import type { PaneProps } from "../view/selection";

export function Repeats({ lookup, selection, node }: PaneProps & { node: Node }) {
  const all = lookup.repeatsOf(node);
  if (all.length < 2) return null;
  const at = all.indexOf(node);
  const go = (by: number) => () => selection.select({ node: all.at((at + by) % all.length)! });
  return (
    <div class="repeats" role="group" aria-label="Repeats">
      <button type="button" class="action" aria-label="Previous repeat" onClick={go(-1)}>
        ‹
      </button>
      <button type="button" class="action" aria-label="Next repeat" onClick={go(1)}>
        ›
      </button>
      <span class="remark">
        <strong>
          {number(at + 1)} of {number(all.length)}
        </strong>{" "}
        with this fault{node.module && `, in ${node.module}`}
      </span>
    </div>
  );
}
