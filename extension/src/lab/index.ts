/** The JupyterLab plugins. */
import { page } from "../hosts/bridge";
import { documentPlugin } from "./document";
import { outputPlugin } from "./output";
import { playgroundOutputPlugin, playgroundTabPlugin } from "./playground";

page.irExplorerView = () => import("../index.js");

export default [outputPlugin, documentPlugin, playgroundOutputPlugin, playgroundTabPlugin];
