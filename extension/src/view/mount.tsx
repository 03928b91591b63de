/** Puts a view into an element, in a shadow tree so that neither side's CSS reaches the other. */
import { type ComponentChild, render } from "preact";

import { LessonView } from "../lesson/LessonView";
import { type Document, isLesson } from "../report/schema";
import { Explorer } from "./Explorer";
import { shareKeys } from "./keys";
import { Mark } from "./Mark";
import type { Kernel } from "./Picker";
import { followTheme } from "./theme";

export interface Options {
  kernel: Kernel;
  /** Take the parent's whole height, as in a tab, and not a cell output's fixed one. */
  fill?: boolean;
}

export interface View {
  /** Draw what `read` returns, or the error that it throws. */
  show: (read: () => Document) => void;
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

export function mount(parent: HTMLElement, { kernel, fill = false }: Options): View {
  const host = document.createElement("div");
  host.className = "ir-explorer";
  if (fill) host.style.height = "100%";
  host.addEventListener("keydown", shareKeys);

  const style = document.createElement("style");
  style.textContent = STYLES;
  const root = document.createElement("div");
  root.className = fill ? "root fill" : "root";
  host.attachShadow({ mode: "open" }).append(style, root);
  parent.append(host);
  const stopFollowing = followTheme(root);

  return {
    show(read) {
      let content: ComponentChild;
      try {
        const data = read();
        content = isLesson(data) ? (
          <div class="sheet">
            <LessonView lesson={data} />
          </div>
        ) : (
          <Explorer report={data} kernel={kernel} />
        );
      } catch (error) {
        content = <Failure error={error} />;
      }
      render(content, root);
    },
    dispose() {
      stopFollowing();
      render(null, root);
      host.remove();
    },
  };
}
