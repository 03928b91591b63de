/** A shadow tree to render into, so that neither side's CSS reaches the other. */
import { render } from "preact";

import { shareKeys } from "./keys";
import { followTheme } from "./theme";

/** With a `fillClass` it takes the parent's whole height, as in a tab. */
export function attachRoot(
  parent: HTMLElement,
  fillClass?: string,
): { root: HTMLElement; detach: () => void } {
  const host = document.createElement("div");
  host.className = "ir-explorer";
  if (fillClass) host.style.height = "100%";
  host.addEventListener("keydown", shareKeys);

  const style = document.createElement("style");
  style.textContent = STYLES;
  const root = document.createElement("div");
  root.className = fillClass ? `root ${fillClass}` : "root";
  host.attachShadow({ mode: "open" }).append(style, root);
  parent.append(host);
  const stopFollowing = followTheme(root);
  return {
    root,
    detach() {
      stopFollowing();
      render(null, root);
      host.remove();
    },
  };
}
