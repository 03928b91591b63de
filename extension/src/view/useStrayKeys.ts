/** In a tab or a page of its own, a view's shortcuts work before anything in it is clicked. */
import type { RefObject } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";

import { HostContext } from "./host";

export function useStrayKeys(
  view: RefObject<HTMLElement | null>,
  handle: (event: KeyboardEvent) => void,
): void {
  const { fill } = useContext(HostContext);
  useLayoutEffect(() => {
    if (!fill) return;
    const listen = (event: KeyboardEvent) => {
      const element = view.current!;
      const { host } = element.getRootNode() as ShadowRoot;
      const isAround = event.target !== host && (event.target as Node).contains(host);
      if (!isAround || !element.offsetParent || event.defaultPrevented) return;
      handle(event);
    };
    document.addEventListener("keydown", listen);
    return () => document.removeEventListener("keydown", listen);
  }, [fill, handle]);
}
