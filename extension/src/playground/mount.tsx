/** Puts a playground into an element. */
import { render } from "preact";
import * as v from "valibot";

import { attachRoot } from "../view/shadow";
import { Playground } from "./Playground";
import { Saved } from "./protocol";
import { readLesson, readReport } from "./read";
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
    const saved = v.parse(Saved, data);
    if (saved.sheet.lesson) readLesson(saved.sheet.lesson);
    if (saved.report) readReport(saved.report);
    mounted.session.restore(saved);
  } catch {
    text = "This saved playground is damaged, or comes from a newer release.";
  }
  mounted.session.disconnect({ text: `${text} Run the cell again to edit.` });
  return mounted;
}
