/** The playground in JupyterLab: in a cell, and as a tab from the launcher or the palette. */
import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette, WidgetTracker } from "@jupyterlab/apputils";
import { IConsoleTracker } from "@jupyterlab/console";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { LabIcon } from "@jupyterlab/ui-components";

import { PLAYGROUND, PlaygroundOutput } from "../playground/labOutput";
import { PlaygroundTab, TITLE } from "../playground/labTab";
import svgstr from "../playground/icon.svg";
import { ownerFinder, RANK } from "./liveWidget";

const OPEN = "ir-explorer:open-playground";

const icon = new LabIcon({ name: "ir-explorer:playground", svgstr });

export const playgroundOutputPlugin: JupyterFrontEndPlugin<void> = {
  id: "ir-explorer:playground-output",
  description: "Shows the indexing playground in notebooks and consoles.",
  autoStart: true,
  requires: [IRenderMimeRegistry],
  optional: [INotebookTracker, IConsoleTracker],
  activate(
    _app,
    registry: IRenderMimeRegistry,
    notebooks: INotebookTracker | null,
    consoles: IConsoleTracker | null,
  ) {
    const createRenderer = () => new PlaygroundOutput(ownerFinder(notebooks, consoles));
    // Safe in untrusted notebooks: the view shows saved strings only as text.
    registry.addFactory({ safe: true, mimeTypes: [PLAYGROUND], createRenderer }, RANK);
  },
};

export const playgroundTabPlugin: JupyterFrontEndPlugin<void> = {
  id: "ir-explorer:playground-tab",
  description: "Opens the indexing playground from the launcher and the command palette.",
  autoStart: true,
  optional: [ILauncher, ICommandPalette, ILayoutRestorer],
  activate(
    app,
    launcher: ILauncher | null,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
  ) {
    const tracker = new WidgetTracker<PlaygroundTab>({ namespace: "ir-explorer-playground" });
    app.commands.addCommand(OPEN, {
      label: (args) => (args.isPalette ? `Open the ${TITLE}` : TITLE),
      caption: "Type a PyTorch index, and see why it gives its shape and what TVM makes of it",
      icon: (args) => (args.isPalette ? undefined : icon),
      describedBy: {
        args: {
          type: "object",
          properties: { path: { type: "string" }, isPalette: { type: "boolean" } },
        },
      },
      execute(args) {
        const fresh = `ir-explorer-playground-${Math.random().toString(36).slice(2)}`;
        const path = typeof args.path === "string" ? args.path : fresh;
        const tab = new PlaygroundTab(app.serviceManager, path);
        tab.id = path;
        Object.assign(tab.title, { label: TITLE, icon, closable: true });
        void tracker.add(tab);
        app.shell.add(tab, "main");
        app.shell.activateById(tab.id);
        return tab; // the launcher gives way to a widget
      },
    });
    launcher?.add({ command: OPEN, category: "IR Explorer" });
    palette?.addItem({ command: OPEN, category: "IR Explorer", args: { isPalette: true } });
    void restorer?.restore(tracker, {
      command: OPEN,
      args: ({ path }) => ({ path }),
      name: ({ path }) => path,
    });
  },
};
