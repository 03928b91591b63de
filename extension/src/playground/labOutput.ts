/** A playground as a cell's output: live while its kernel holds it, else as it was last saved. */
import type { IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Panel, Widget } from "@lumino/widgets";

import { CHANGED } from "../hosts/bridge";
import { type FindOwner, POLL_MS, WIDGET } from "../lab/liveWidget";

export const PLAYGROUND = "application/vnd.ir-explorer.playground+json";

export class PlaygroundOutput extends Panel implements IRenderMime.IRenderer {
  private model?: IRenderMime.IMimeModel;
  private shown?: { id?: string; owner?: IRenderMimeRegistry };
  private readonly timer = window.setInterval(() => void this.draw(), POLL_MS);

  constructor(private readonly findOwner: FindOwner) {
    super();
    this.node.addEventListener(CHANGED, (event) => {
      const saved = (event as CustomEvent<never>).detail;
      if (JSON.stringify(saved) === JSON.stringify(this.model?.data[PLAYGROUND])) return;
      this.model?.setData({ data: { ...this.model.data, [PLAYGROUND]: saved } });
    });
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this.model = model;
    // Saving calls this too, and must leave a live view and its focus alone.
    if (!this.shown?.owner) this.shown = undefined;
    return this.draw();
  }

  override dispose(): void {
    window.clearInterval(this.timer);
    super.dispose();
  }

  private async draw(): Promise<void> {
    const { model, shown } = this;
    if (!model) return;
    const id = (model.data[WIDGET] as { model_id?: string } | undefined)?.model_id;
    const owner = id && model.trusted ? this.findOwner(id) : undefined;
    if (shown && shown.id === id && shown.owner === owner) return;
    this.shown = { id, owner };
    for (const child of [...this.widgets]) child.dispose();
    if (owner) {
      const live = owner.createRenderer(WIDGET);
      this.addWidget(live);
      return live.renderModel(model);
    }
    const saved = new Widget();
    this.addWidget(saved);
    const { mountSavedPlayground } = await import("../index.js");
    if (saved.isDisposed) return;
    saved.disposed.connect(mountSavedPlayground(saved.node, model.data[PLAYGROUND]).dispose);
  }
}
