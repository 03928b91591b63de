/** A view of a report that is still being made. */
import { signal } from "@preact/signals";

import { isReport } from "../report/document";
import { withRevision } from "../report/read";
import type { Report } from "../report/schema";
import { inSlices } from "../report/slices";
import type { Step } from "./Checking";
import type { Host } from "./host";
import { mount } from "./mount";

const NAME = "The report so far";

/** As explorer/render/drafts.py sends them: the report, and then its revisions. */
export interface DraftMessage {
  report?: unknown;
  revision?: unknown;
}

export interface DraftView {
  /** Takes all the messages so far, and reads those that are new. */
  update: (step: Step, messages: DraftMessage[]) => void;
  dispose: () => void;
}

async function next(draft: Promise<Report> | undefined, { report, revision }: DraftMessage) {
  const data = draft ? withRevision(await draft, revision, NAME) : await inSlices(report, NAME);
  if (!isReport(data) || data.summary.state === "ok") throw new Error(`${NAME} is no draft.`);
  return data;
}

export function mountDraft(parent: HTMLElement, host: Host): DraftView {
  const steps = signal<Step>({ text: "" });
  const view = mount(parent, { kernel: { off: "Off: the check has not finished." }, host, steps });
  let draft: Promise<Report> | undefined;
  let read = 0;
  return {
    update(step, messages) {
      steps.value = step;
      if (read === messages.length) return;
      for (; read < messages.length; read++) draft = next(draft, messages[read]!);
      view.show(() => draft!);
    },
    dispose: view.dispose,
  };
}
