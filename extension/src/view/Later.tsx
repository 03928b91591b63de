/** Draws its children in a task of their own, so that a long report does not block the page. */
import type { ComponentChild } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

import type { Report } from "#model";
import { startGraphviz } from "../graph/graphviz";

const LONG = 2000; // nodes

/** A timer would be slowed to one a second in a tab that is not in front. */
function inNextTask(action: () => void): void {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    action();
  };
  port2.postMessage(null);
}

export function Later({ report, children }: { report: Report; children: ComponentChild }) {
  const [waits, setWaits] = useState(report.nodes.length > LONG);
  useLayoutEffect(() => {
    if (!waits) return;
    startGraphviz(); // it gets ready meanwhile
    inNextTask(() => setWaits(false));
  }, []);
  return <>{!waits && children}</>;
}
