/** The JupyterLab plugins. */
import { page } from "../hosts/bridge";
import { documentPlugin } from "./document";
import { outputPlugin } from "./output";

page.irExplorerView = () => import("../index.js");

export default [outputPlugin, documentPlugin];
