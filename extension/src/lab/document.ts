/** A .irx file as a JupyterLab tab. */
import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { WidgetTracker } from "@jupyterlab/apputils";
import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import { LabIcon } from "@jupyterlab/ui-components";
import { Widget } from "@lumino/widgets";

import svgstr from "./icon.svg";

const FACTORY = "IR Explorer";
const FILE_TYPE = "ir-explorer-report";
const NO_KERNEL = "Off: a saved file has no kernel.";

const icon = new LabIcon({ name: "ir-explorer:report", svgstr });

async function draw(content: Widget, context: DocumentRegistry.Context): Promise<void> {
  const [{ mount, fromBytes }] = await Promise.all([import("../index.js"), context.ready]);
  if (content.isDisposed) return;
  const view = mount(content.node, { kernel: { off: NO_KERNEL }, fill: true });
  const show = () => {
    const binary = atob(context.model.toString());
    const bytes = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
    view.show(() => fromBytes(bytes, context.localPath));
  };
  context.model.contentChanged.connect(show, content);
  content.disposed.connect(view.dispose);
  show();
}

class ReportFactory extends ABCWidgetFactory<DocumentWidget> {
  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget {
    const content = new Widget();
    const widget = new DocumentWidget({ content, context, reveal: draw(content, context) });
    widget.title.icon = icon;
    return widget;
  }
}

export const documentPlugin: JupyterFrontEndPlugin<void> = {
  id: "ir-explorer:document",
  description: "Opens IR Explorer's .irx files.",
  autoStart: true,
  optional: [ILayoutRestorer],
  activate(app, restorer: ILayoutRestorer | null) {
    app.docRegistry.addFileType({
      name: FILE_TYPE,
      displayName: "IR Explorer report",
      extensions: [".irx"],
      mimeTypes: ["application/json"],
      icon,
    });
    const factory = new ReportFactory({
      name: FACTORY,
      fileTypes: [FILE_TYPE],
      defaultFor: [FILE_TYPE],
      // As bytes, so that a foreign file gets our explanation and not the server's refusal.
      modelName: "base64",
      readOnly: true,
    });
    app.docRegistry.addWidgetFactory(factory);

    const tracker = new WidgetTracker<DocumentWidget>({ namespace: "ir-explorer" });
    factory.widgetCreated.connect((_, widget) => {
      widget.context.pathChanged.connect(() => void tracker.save(widget));
      void tracker.add(widget);
    });
    void restorer?.restore(tracker, {
      command: "docmanager:open",
      args: (widget) => ({ path: widget.context.path, factory: FACTORY }),
      name: (widget) => widget.context.path,
    });
  },
};
