/** The modules that the selected op lies in. Each one folds or opens from here. */
import type { Node } from "#model";
import type { Folds } from "./folds";

export function ModulePath({ folds, node }: { folds: Folds; node?: Node }) {
  const chain = folds.callOf(node)?.chain ?? [];
  const depth = folds.hiding(node)?.chain.length ?? Infinity;
  return (
    <nav class="title-bar module-path" aria-label="Modules">
      <button type="button" class="fold-all" onClick={() => folds.set([])}>
        Fold all
      </button>
      {chain.map((call) => {
        const open = call.chain.length < depth;
        return (
          <button
            type="button"
            aria-expanded={open}
            title={`${open ? "Fold" : "Open"} ${call.path}`}
            onClick={() => folds.toggle(call)}
          >
            {call.label}
          </button>
        );
      })}
      <span class="extent">{node?.name}</span>
    </nav>
  );
}
