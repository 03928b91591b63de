/** The view in a page of its own. explorer/render/html.py writes the page. */
import { read } from "../report/read";
import { mount } from "../view/mount";

/** Draw the report or lesson that the page embeds, if it is such a page. */
export function mountPage(): void {
  const data = document.querySelector("body > main > script#ir-explorer-report");
  if (!data?.parentElement) return;
  const kernel = { off: "Off: a saved page has no kernel." };
  mount(data.parentElement, { kernel, host: { fill: true } }).show(() =>
    read(JSON.parse(data.textContent), "This page's report"),
  );
}
