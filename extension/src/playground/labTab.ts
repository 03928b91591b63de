/** A playground as a JupyterLab tab, with a kernel of its own. explorer/apps/playground/tab.py answers. */
import type { Kernel, ServiceManager, Session } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";

import type { Mounted } from "./mount";
import type { Answer, Channel } from "./protocol";

export const TITLE = "Indexing Playground";
const TARGET = "ir-explorer-playground";
const LISTEN = "import explorer; explorer.load_ipython_extension(get_ipython())";
const ENDED = new Set<Kernel.Status>(["restarting", "autorestarting", "dead"]);

async function openChannel(kernel: Kernel.IKernelConnection): Promise<Channel> {
  const { content } = await kernel.requestExecute({ code: LISTEN, silent: true }).done;
  if (content.status !== "ok") {
    const cause = content.status === "error" ? ` (${content.ename}: ${content.evalue})` : "";
    throw new Error(
      `The kernel "${kernel.name}" cannot import the explorer${cause}. Install ir-explorer in ` +
        "its environment, or run explorer.playground() in a notebook whose kernel has it.",
    );
  }
  const comm = kernel.createComm(TARGET);
  await comm.open().done;
  return {
    send: (request) => void comm.send(request as never),
    listen(receive) {
      comm.onMsg = ({ content }) => receive(content.data as Answer);
      return () => (comm.onMsg = () => undefined);
    },
  };
}

export class PlaygroundTab extends Widget {
  private view?: Mounted;
  private attempts = 0;
  private connection?: Session.ISessionConnection;

  /** `path` names the kernel's session, by which a reloaded page finds it again. */
  constructor(
    private readonly services: ServiceManager.IManager,
    readonly path: string,
  ) {
    super();
    this.node.tabIndex = -1;
    void import("../index.js").then(({ mountPlayground }) => {
      if (this.isDisposed) return;
      this.view = mountPlayground(this.node, { fill: true });
      return this.start(this.view);
    });
  }

  override dispose(): void {
    if (this.isDisposed) return;
    super.dispose();
    this.view?.dispose();
    void this.stop();
  }

  protected override onCloseRequest(): void {
    this.dispose();
  }

  protected override onActivateRequest(): void {
    this.node.focus();
    this.view?.focus();
  }

  private async start(view: Mounted): Promise<void> {
    const fail = (text: string) => {
      const remedy = { label: "Start a new kernel", run: () => void this.start(view) };
      view.session.disconnect({ text, remedy });
    };
    view.session.disconnect({ text: "Starting a kernel…", waiting: true });
    try {
      await this.stop();
      const connection = (this.connection = await this.connect());
      if (this.isDisposed) return await this.stop();
      const ended = () => {
        if (this.connection === connection)
          fail("The playground's kernel has died or was stopped.");
      };
      connection.disposed.connect(ended);
      connection.statusChanged.connect((_, status) => ENDED.has(status) && ended());
      view.session.connect(await openChannel(connection.kernel!));
      this.focusWhenReady(view);
    } catch (error) {
      await this.stop(); // first, or a quick retry would be handed this same kernel
      fail(`The playground cannot start. ${(error as Error).message}`);
    }
  }

  private focusWhenReady(view: Mounted): void {
    const stop = view.session.offline.subscribe((offline) => {
      if (offline) return;
      requestAnimationFrame(() => {
        stop();
        if (document.activeElement === this.node) view.focus();
      });
    });
  }

  private async connect(): Promise<Session.ISessionConnection> {
    const { sessions, kernelspecs } = this.services;
    await this.services.ready;
    // Later on, the list of sessions may still hold the one that was just stopped.
    const model = this.attempts++ ? undefined : await sessions.findByPath(this.path);
    if (model) return sessions.connectTo({ model });
    // python3 is the kernel of the server's own environment, from which this extension came.
    const specs = kernelspecs.specs;
    const name = specs?.kernelspecs.python3 ? "python3" : specs?.default;
    return sessions.startNew({
      path: this.path,
      name: TITLE,
      type: "playground",
      kernel: { name },
    });
  }

  private async stop(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    // It may be gone already.
    if (connection && !connection.isDisposed) await connection.shutdown().catch(() => undefined);
  }
}
