/** What outputs share that are a live widget while a kernel holds it, and saved JSON otherwise. */
import type { IConsoleTracker } from "@jupyterlab/console";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";

export const WIDGET = "application/vnd.jupyter.widget-view+json";
// The lowest rank wins. ipywidgets, at -10, would show "model not found" in a reopened notebook.
export const RANK = -20;
// No signal says that a comm was restored after a reload, or lost in a restart.
export const POLL_MS = 500;

/** The registry that can draw a widget, if some kernel still holds it. */
export type FindOwner = (modelId: string) => IRenderMimeRegistry | undefined;

export function ownerFinder(
  notebooks: INotebookTracker | null,
  consoles: IConsoleTracker | null,
): FindOwner {
  return (id) => {
    const holds = (panel: Pick<NotebookPanel, "sessionContext">) =>
      panel.sessionContext.session?.kernel?.hasComm(id) ?? false;
    const owner = notebooks?.find(holds)?.content ?? consoles?.find(holds)?.console;
    return owner?.rendermime.getFactory(WIDGET) ? owner.rendermime : undefined;
  };
}
