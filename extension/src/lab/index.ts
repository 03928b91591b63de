/** The JupyterLab plugins. */
import { page } from "../hosts/bridge";
import { documentPlugin } from "./document";
import { playgroundTabPlugin } from "./playground";
import { outputPlugin } from "./renderers";

page.irExplorerView = () => import("../index.js");

export default [outputPlugin, documentPlugin, playgroundTabPlugin];
