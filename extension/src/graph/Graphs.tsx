/** The torch graph beside the converter's. */
import { useMemo } from "preact/hooks";

import { bindingsFor, mainBinding, type PaneProps, type Target } from "../view/selection";
import type { Folds } from "./folds";
import { GraphPane } from "./GraphPane";
import { ModulePath } from "./ModulePath";
import { irSide, torchSide } from "./sides";

export function Graphs({ lookup, selection, folds }: PaneProps & { folds: Folds }) {
  // A hidden guard can still be picked in the IR text, and is drawn while it is selected.
  const node = selection.selected.value?.node;
  const guard = lookup.isQuietGuard(node) ? node : undefined;
  const torch = useMemo(() => torchSide(lookup, guard), [lookup, guard]);
  const ir = useMemo(() => irSide(lookup, guard), [lookup, guard]);

  const locateNode = (target: Target | null) => (target?.node ? [target.node.name] : []);
  const locateBindings = (target: Target | null) => {
    const bindings = new Set([mainBinding(lookup, target), ...bindingsFor(lookup, target)]);
    return [...bindings].flatMap((binding) => binding?.name ?? []);
  };
  return (
    <div class="graphs">
      {!folds.isEmpty && <ModulePath folds={folds} node={node} />}
      <GraphPane
        title="PyTorch"
        subtitle={lookup.report.graph}
        side="torch"
        whole={torch}
        locate={locateNode}
        {...{ selection, folds }}
      />
      {ir.vertices.length ? (
        <GraphPane
          title={lookup.report.converter.ir}
          side="ir"
          whole={ir}
          locate={locateBindings}
          {...{ selection, folds }}
        />
      ) : (
        <p class="no-listing">{lookup.report.converter.label} gives no graph to set beside it.</p>
      )}
    </div>
  );
}
