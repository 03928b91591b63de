/** Follows the host's light or dark theme. Where no host declares one, the browser's applies. */

function hostScheme(): string {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  if (jpThemeLight) return jpThemeLight === "true" ? "light" : "dark";
  if (vscodeThemeKind) return vscodeThemeKind.endsWith("light") ? "light" : "dark";
  return "auto";
}

/** Keep `data-scheme` on the element current. Returns a function that stops. */
export function followTheme(element: HTMLElement): () => void {
  const update = () => {
    element.dataset.scheme = hostScheme();
    element.toggleAttribute("data-jupyter", "jpThemeLight" in document.body.dataset);
  };
  const observer = new MutationObserver(update);
  observer.observe(document.body, {
    attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"],
  });
  update();
  return () => observer.disconnect();
}
