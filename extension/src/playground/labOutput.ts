/** A playground as a cell's output, which keeps the notebook's copy of it up to date. */
import { CHANGED } from "../hosts/bridge";
import type * as View from "../index.js";
import { type Data, type FindOwner, LiveOrSaved } from "../lab/liveWidget";

export const PLAYGROUND = "application/vnd.ir-explorer.playground+json";

export class PlaygroundOutput extends LiveOrSaved {
  constructor(findOwner: FindOwner) {
    super(findOwner);
    this.node.addEventListener(CHANGED, (event) =>
      this.keep(PLAYGROUND, (event as CustomEvent).detail),
    );
  }

  protected showSaved(view: typeof View, node: HTMLElement, data: Data): () => void {
    return view.mountSavedPlayground(node, data[PLAYGROUND]).dispose;
  }
}
