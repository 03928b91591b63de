/** Leads from a report's source line to its cell or its file. */
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import type { INotebookTracker, Notebook, NotebookPanel } from "@jupyterlab/notebook";
import type { Widget } from "@lumino/widgets";

import type { Source } from "#model";
import type { Host } from "../view/host";
import { cellNumber, isCell, lineIn, tailsOf } from "./places";

type Editor = NonNullable<Notebook["widgets"][number]["editor"]>;
type Editing = Widget & { editor: Editor };

function goTo(editor: Editor, line: number): void {
  const column = Math.max(0, editor.getLine(line)?.search(/\S/) ?? 0);
  editor.focus();
  editor.setCursorPosition({ line, column });
  editor.revealPosition({ line, column });
}

export class Sources {
  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly notebooks: INotebookTracker | null,
  ) {}

  notebookOf(widget: Widget): NotebookPanel | undefined {
    return this.notebooks?.find((panel) => panel.node.contains(widget.node));
  }

  /** For a view in `widget`. Cells are looked for first in its notebook, or else in `home`. */
  openerNear(widget: Widget, home?: NotebookPanel): Host["openSource"] {
    return (source, read) => {
      this.open(source, this.notebookOf(widget) ?? home, read).catch((error: Error) => {
        // JupyterLab shows a notification's message as text.
        Notification.warning(`Cannot open ${source.label}. ${error.message}`, { autoClose: 8000 });
      });
    };
  }

  private async open(source: Source, home?: NotebookPanel, read?: () => Promise<string>) {
    if (await (isCell(source) ? this.openCell(source, home) : this.openFile(source))) return;
    if (read) return this.openCopy(source, await read());
    const where = isCell(source) ? "No open cell" : "No file in JupyterLab's folder";
    throw new Error(`${where} has that line, and there is no kernel to read it.`);
  }

  private async openCell(source: Source, home?: NotebookPanel): Promise<boolean> {
    const panels = home && !home.isDisposed ? [home] : (this.notebooks?.filter(() => true) ?? []);
    const found = panels.flatMap((panel) =>
      panel.content.widgets.flatMap((cell, index) => {
        const text = cell.model.sharedModel;
        const line = lineIn(text.getSource(), source);
        if (line === undefined || !("execution_count" in text)) return [];
        return { panel, cell, index, line, ran: text.execution_count === cellNumber(source) };
      }),
    );
    const best = found.find(({ ran }) => ran) ?? found[0];
    if (!best) return false;
    const { panel, cell, index, line } = best;
    this.app.shell.activateById(panel.id);
    panel.content.deselectAll();
    panel.content.activeCellIndex = index;
    cell.inputHidden = false;
    await panel.content.scrollToItem(index);
    await cell.ready;
    panel.content.mode = "edit";
    if (cell.editor) goTo(cell.editor, line);
    return true;
  }

  private async openFile(source: Source): Promise<boolean> {
    const { contents } = this.app.serviceManager;
    for (const path of tailsOf(source.file)) {
      const file = await contents
        .get(path, { type: "file", format: "text", content: true })
        .catch(() => null);
      const line = file ? lineIn(String(file.content), source) : undefined;
      if (line === undefined) continue;
      const opened = this.app.commands.execute("docmanager:open", { path, factory: "Editor" });
      const widget = (await opened) as IDocumentWidget<Editing>;
      await widget.revealed;
      // It may be open already, with edits.
      goTo(widget.content.editor, lineIn(widget.context.model.toString(), source) ?? line);
      return true;
    }
    return false;
  }

  /** A library's file, or a cell that has changed since, as the kernel has it. It is read-only. */
  private async openCopy(source: Source, content: string): Promise<void> {
    const viewer = { content, label: source.label, mimeType: "text/x-python" };
    const opened = this.app.commands.execute("code-viewer:open", viewer);
    const { editor } = (await opened) as Editing;
    const line = lineIn(content, source);
    if (line === undefined) return;
    goTo(editor, line);
    // Selected, since typing cannot replace it here.
    editor.setSelection({
      start: { line, column: editor.getLine(line)!.length },
      end: { line, column: 0 },
    });
  }
}
