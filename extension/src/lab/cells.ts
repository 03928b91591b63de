/** Adds a cell to a notebook. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { NotebookPanel } from "@jupyterlab/notebook";
import type { Widget } from "@lumino/widgets";

/** Below the cell that holds `output`, or else below the active one. It is not run. */
export function insertBelow(
  output: Widget,
  panel: NotebookPanel | undefined,
  source: string,
  app: JupyterFrontEnd,
): boolean {
  const notebook = panel?.content;
  if (!panel || panel.isDisposed || !notebook?.model || notebook.model.readOnly) return false;
  const own = notebook.widgets.findIndex((cell) => cell.node.contains(output.node));
  const index = (own < 0 ? notebook.activeCellIndex : own) + 1;
  notebook.model.sharedModel.insertCell(index, { cell_type: "code", source });
  app.shell.activateById(panel.id);
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  void notebook.scrollToItem(index);
  return true;
}
