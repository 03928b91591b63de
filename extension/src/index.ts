/** The view bundle: what the JupyterLab extension, the widget and the standalone page all load. */
import { mountPage } from "./hosts/standalone";

export { mountWidget } from "./hosts/widget";
export { mountPlayground, mountSavedPlayground } from "./playground/mount";
export { jsonOf } from "./report/read";
export { inSlices } from "./report/slices";
export { mountDraft } from "./view/draft";
export { mount } from "./view/mount";

mountPage();
