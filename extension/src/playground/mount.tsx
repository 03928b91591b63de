/** Puts a playground into an element. */
import { render } from "preact";

import { readAs, typed } from "../report/read";
import { attachRoot } from "../view/shadow";
import { Playground } from "./Playground";
import { Session } from "./session";

export interface Mounted {
  session: Session;
  focus: () => void;
  dispose: () => void;
}

export function mountPlayground(parent: HTMLElement, { fill = false } = {}): Mounted {
  const { root, detach } = attachRoot(parent, fill ? "playground-tab" : undefined);
  const session = new Session();
  render(<Playground session={session} />, root);
  return {
    session,
    focus: () => root.querySelector("input")?.focus(),
    dispose() {
      session.disconnect({ text: "Closed." });
      detach();
    },
  };
}

/** Show what a notebook kept of a playground. The notebook may be anybody's. */
export function mountSavedPlayground(parent: HTMLElement, data: unknown): Mounted {
  const mounted = mountPlayground(parent);
  let text = "No kernel holds this playground, so it shows what was saved.";
  try {
    const saved = typed("playground", structuredClone(data), "It");
    if (saved.sheet.lesson) readAs("lesson", saved.sheet.lesson);
    if (saved.report) readAs("report", saved.report);
    mounted.session.restore(saved);
  } catch {
    text = "This saved playground is damaged, or comes from a newer release.";
  }
  mounted.session.disconnect({ text: `${text} Run the cell again to edit.` });
  return mounted;
}
