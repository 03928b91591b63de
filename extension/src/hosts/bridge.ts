/** How the widget's loader finds a view that is already on the page. */
import type * as View from "../index.js";

export const page = globalThis as { irExplorerView?: () => Promise<typeof View> };
