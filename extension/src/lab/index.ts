/** The JupyterLab plugins. */
import { page } from "../hosts/bridge";
import { documentPlugin } from "./document";
import { outputPlugin } from "./output";
import { playgroundOutputPlugin, playgroundTabPlugin } from "./playground";
import { progressPlugin } from "./progress";

page.irExplorerView = () => import("../index.js");

export default [
  outputPlugin,
  progressPlugin,
  documentPlugin,
  playgroundOutputPlugin,
  playgroundTabPlugin,
];
