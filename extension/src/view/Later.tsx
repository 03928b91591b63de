/** Draws its children in a task of their own, so that a long report does not block the page. */
import type { ComponentChild } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

import { pause } from "../report/slices";

export function Later({ when, children }: { when: boolean; children: ComponentChild }) {
  const [waits, setWaits] = useState(when);
  useLayoutEffect(() => {
    if (waits) void pause().then(() => setWaits(false));
  }, []);
  return <>{!waits && children}</>;
}
