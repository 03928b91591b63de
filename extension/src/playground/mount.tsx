/** Puts a playground into an element, in a shadow tree as a report's view is. */
import { render } from "preact";
import * as v from "valibot";

import { shareKeys } from "../view/keys";
import { followTheme } from "../view/theme";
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
  const host = document.createElement("div");
  host.className = "ir-explorer";
  if (fill) host.style.height = "100%";
  host.addEventListener("keydown", shareKeys);

  const style = document.createElement("style");
  style.textContent = STYLES;
  const root = document.createElement("div");
  root.className = fill ? "root playground-tab" : "root";
  host.attachShadow({ mode: "open" }).append(style, root);
  parent.append(host);
  const stopFollowing = followTheme(root);

  const session = new Session();
  render(<Playground session={session} />, root);
  return {
    session,
    focus: () => root.querySelector("input")?.focus(),
    dispose() {
      session.disconnect({ text: "Closed." });
      stopFollowing();
      render(null, root);
      host.remove();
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
