/** A report or lesson as an output: the live widget while its kernel holds it, else the JSON. */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { IConsoleTracker } from "@jupyterlab/console";
import { INotebookTracker } from "@jupyterlab/notebook";
import { type IRenderMime, IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { Panel, Widget } from "@lumino/widgets";

import { type FindOwner, ownerFinder, POLL_MS, RANK, WIDGET } from "./liveWidget";

const REPORT = "application/vnd.ir-explorer.report+json";
const NO_KERNEL = "Off: needs a kernel. Run the cell again.";

class ReportOutput extends Panel implements IRenderMime.IRenderer {
  private timer?: number;

  constructor(private readonly findOwner: FindOwner) {
    super();
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    // A lesson asks nothing of the kernel, so its JSON is always enough.
    const isLesson = (model.data[REPORT] as { kind?: string } | null)?.kind === "lesson";
    const id = !isLesson && (model.data[WIDGET] as { model_id?: string } | undefined)?.model_id;
    const owner = () => (id && model.trusted ? this.findOwner(id) : undefined);
    let current = owner();
    window.clearInterval(this.timer);
    if (id) {
      this.timer = window.setInterval(() => {
        if (owner() === current) return;
        current = owner();
        void this.draw(model, current);
      }, POLL_MS);
    }
    return this.draw(model, current);
  }

  override dispose(): void {
    window.clearInterval(this.timer);
    super.dispose();
  }

  private async draw(model: IRenderMime.IMimeModel, owner?: IRenderMimeRegistry): Promise<void> {
    for (const child of [...this.widgets]) child.dispose();
    if (owner) {
      const live = owner.createRenderer(WIDGET);
      this.addWidget(live);
      return live.renderModel(model);
    }
    const saved = new Widget();
    this.addWidget(saved);
    const { mount, fromJson } = await import("../index.js");
    if (saved.isDisposed) return;
    const view = mount(saved.node, { kernel: { off: NO_KERNEL } });
    saved.disposed.connect(view.dispose);
    view.show(() => fromJson(model.data[REPORT], "This output"));
  }
}

export const outputPlugin: JupyterFrontEndPlugin<void> = {
  id: "ir-explorer:output",
  description: "Shows IR Explorer reports and lessons in notebooks and consoles.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  optional: [INotebookTracker, IConsoleTracker],
  activate(
    _app,
    registry: IRenderMimeRegistry,
    notebooks: INotebookTracker | null,
    consoles: IConsoleTracker | null,
  ) {
    const createRenderer = () => new ReportOutput(ownerFinder(notebooks, consoles));
    // Safe in untrusted notebooks: the view shows a report's strings only as text.
    registry.addFactory({ safe: true, mimeTypes: [REPORT], createRenderer }, RANK);
  },
};
