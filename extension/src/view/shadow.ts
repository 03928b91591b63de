/** A shadow tree to render into, so that neither side's CSS reaches the other. */
import { render } from "preact";

import { shareKeys } from "./keys";
import { followTheme } from "./theme";

/** With a `fillClass` it takes the parent's whole height, as in a tab. */
export function attachRoot(
  parent: HTMLElement,
  fillClass?: string,
): { root: HTMLElement; fill: (name: string) => void; detach: () => void } {
  const host = document.createElement("div");
  host.className = "ir-explorer";
  host.addEventListener("keydown", shareKeys);

  const style = document.createElement("style");
  style.textContent = STYLES;
  const root = document.createElement("div");
  root.className = "root";
  const fill = (name: string) => {
    host.style.height = "100%";
    root.className = `root ${name}`;
  };
  if (fillClass) fill(fillClass);
  host.attachShadow({ mode: "open" }).append(style, root);
  parent.append(host);
  const stopFollowing = followTheme(root);
  return {
    root,
    fill,
    detach() {
      stopFollowing();
      render(null, root);
      host.remove();
    },
  };
}
