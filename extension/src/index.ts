/** The view bundle: what the JupyterLab extension, the widget and the standalone page all load. */
import { mountPage } from "./hosts/standalone";

export { mountWidget } from "./hosts/widget";
export { mountPlayground, mountSavedPlayground } from "./playground/mount";
export { fromBase64 } from "./report/packed";
export { read, readFile } from "./report/read";
export { mountDraft } from "./view/draft";
export { mount } from "./view/mount";

mountPage();
