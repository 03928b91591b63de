/** The torch graph beside the converter's. */
import { useMemo } from "preact/hooks";

import { bindingsFor, mainBinding, type PaneProps, type Target } from "../view/selection";
import { GraphPane } from "./GraphPane";
import { irGraph, isQuietGuard, torchGraph } from "./sides";

export function Graphs({ lookup, selection }: PaneProps) {
  // A hidden guard can still be picked in the IR text, and is drawn while it is selected.
  const node = selection.selected.value?.node;
  const guard = isQuietGuard(lookup, node) ? node : undefined;
  const torch = useMemo(() => torchGraph(lookup, guard), [lookup, guard]);
  const ir = useMemo(() => irGraph(lookup, guard), [lookup, guard]);

  const locateNode = (target: Target | null) => (target?.node ? [target.node.name] : []);
  const locateBindings = (target: Target | null) => {
    const bindings = new Set([mainBinding(lookup, target), ...bindingsFor(lookup, target)]);
    return [...bindings].flatMap((binding) => binding?.name ?? []);
  };
  return (
    <div class="graphs">
      <GraphPane
        title="PyTorch"
        subtitle={lookup.report.graph}
        side="torch"
        graph={torch}
        selection={selection}
        locate={locateNode}
      />
      <GraphPane
        title={lookup.report.converter.ir}
        side="ir"
        graph={ir}
        selection={selection}
        locate={locateBindings}
      />
    </div>
  );
}
