/** Puts a view into an element. */
import { type ComponentChild, render } from "preact";

import { CompareView } from "../compare/CompareView";
import { LessonView } from "../lesson/LessonView";
import { type Document, isChanges, isLesson, isScoreboard } from "../report/document";
import { Runs } from "../run/runs";
import type { FetchRow } from "../survey/reports";
import { SurveyView } from "../survey/SurveyView";
import { Explorer } from "./Explorer";
import type { Kernel } from "./kernel";
import { Mark } from "./Mark";
import { attachRoot } from "./shadow";

export interface Options {
  kernel: Kernel;
  /** Take the parent's whole height, as in a tab, and not a cell output's fixed one. */
  fill?: boolean;
  /** For a survey whose reports are in the kernel. */
  fetchRow?: FetchRow;
}

export interface View {
  /** Draw what `read` returns, or the error that it throws. */
  show: (read: () => Document) => void;
  /** Draw this run, as the kernel sent it, in place of the report's own. */
  showRun: (data: unknown) => void;
  /** Start over with another converter's kernel, and without the runs so far. */
  connect: (kernel: Kernel) => void;
  dispose: () => void;
}

function Failure({ error }: { error: unknown }) {
  return (
    <div class="failure" role="alert">
      <Mark status="finding" label="error" />
      <div>
        <strong>IR Explorer cannot show this report</strong>
        <p>{error instanceof Error ? error.message : String(error)}</p>
      </div>
    </div>
  );
}

export function mount(parent: HTMLElement, { kernel, fill = false, fetchRow }: Options): View {
  const { root, detach } = attachRoot(parent, fill ? "fill" : undefined);
  let runs = new Runs(kernel);
  return {
    show(read) {
      let content: ComponentChild;
      try {
        const data = read();
        content = isLesson(data) ? (
          <div class="sheet">
            <LessonView lesson={data} />
          </div>
        ) : isChanges(data) ? (
          <CompareView changes={data} />
        ) : isScoreboard(data) ? (
          <SurveyView board={data} fetchRow={fetchRow} />
        ) : (
          <Explorer report={data} kernel={kernel} runs={runs} />
        );
      } catch (error) {
        content = <Failure error={error} />;
      }
      render(content, root);
    },
    showRun: (data) => runs.receive(data),
    connect(next) {
      kernel = next;
      runs = new Runs(kernel);
    },
    dispose: detach,
  };
}
