/** A report, a lesson, a comparison or a survey as a cell's output. */
import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { IConsoleTracker } from "@jupyterlab/console";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";

import { RAN } from "../hosts/bridge";
import type * as View from "../index.js";
import { type Data, type FindOwner, LiveOrSaved, ownerFinder, RANK } from "./liveWidget";

const REPORT = "application/vnd.ir-explorer.report+json";
const NO_KERNEL = "Off: needs a kernel. Run the cell again.";

/** The same text for equal data. Saving a notebook sorts its keys. */
const canonical = (data: unknown) =>
  JSON.stringify(data, (_, value: unknown) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );

/** What can be told of a document before it is read and checked. */
interface Outline {
  kind: string;
  programs: ({ reports?: unknown } | null)[];
}

class ReportOutput extends LiveOrSaved {
  constructor(findOwner: FindOwner) {
    super(findOwner);
    this.node.addEventListener(RAN, (event) => this.keep((event as CustomEvent<never>).detail));
  }

  /** Put a run from the live view into the notebook's copy of the report. */
  private keep(run: never): void {
    const report = this.model?.data[REPORT] as { run?: never } | undefined;
    if (!report || canonical(report.run) === canonical(run)) return;
    this.model?.setData({ data: { ...this.model.data, [REPORT]: { ...report, run } } });
  }

  protected override widgetId(data: Data): string | undefined {
    // The JSON is enough for all but a report, and a survey that had no room for all of its own.
    const { kind = "report", programs } = (data[REPORT] ?? {}) as Partial<Outline>;
    const lacks = Array.isArray(programs) && programs.some((row) => row?.reports === null);
    return kind === "report" || lacks ? super.widgetId(data) : undefined;
  }

  protected showSaved({ mount, fromJson }: typeof View, node: HTMLElement, data: Data): () => void {
    const view = mount(node, { kernel: { off: NO_KERNEL } });
    view.show(() => fromJson(data[REPORT], "This output"));
    return view.dispose;
  }
}

export const outputPlugin: JupyterFrontEndPlugin<void> = {
  id: "ir-explorer:output",
  description: "Shows IR Explorer reports, lessons and comparisons in notebooks and consoles.",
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
