/** Puts a view into an element. */
import { render } from "preact";

import type { Report } from "../report/schema";

export function mount(parent: HTMLElement, _options: object) {
  return {
    show: (read: () => Report) => render(<p>{read().summary.headline}</p>, parent),
    dispose: () => render(null, parent),
  };
}
