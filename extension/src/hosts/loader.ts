/**
 * The widget's `_esm`. anywidget sends it with every widget, so it holds no view. It takes the one
 * in the JupyterLab extension; elsewhere it asks the kernel for the bundle, once for each page.
 */
import type { AnyModel, RenderProps } from "@anywidget/types";

import type * as View from "../index.js";
import { page } from "./bridge";

function fetchFromKernel(model: AnyModel): Promise<typeof View> {
  return new Promise((resolve) => {
    const receive = (message: { type: string }, buffers: DataView[]) => {
      if (message.type !== "view") return;
      model.off("msg:custom", receive);
      const source = new Blob(buffers as BlobPart[], { type: "text/javascript" });
      resolve(import(URL.createObjectURL(source)) as Promise<typeof View>);
    };
    model.on("msg:custom", receive);
    model.send({ type: "view" });
  });
}

async function render({ model, el }: RenderProps) {
  if (!page.irExplorerView) {
    el.textContent = "IR Explorer is waiting for the kernel to send its view.";
    // Kept only once it has arrived: a request to a kernel that is gone must not block the next.
    const view = await fetchFromKernel(model);
    page.irExplorerView ??= () => Promise.resolve(view);
    el.textContent = "";
  }
  return (await page.irExplorerView()).mountWidget(el, model);
}

export default { render };
