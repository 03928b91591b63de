/** Everything about the selected op: its account on one side, the tabs on the other. */
import type { PaneProps } from "../view/selection";
import { Account } from "./Account";
import { IrTab } from "./IrTab";
import { Tabs } from "./Tabs";
import { ValuesTab } from "./ValuesTab";

export function Detail(pane: PaneProps) {
  const { lookup, selection } = pane;
  const target = selection.selected.value;
  if (!target) return null;
  const findings = target.node ? lookup.findingsOf(target.node) : [target.finding];
  const aboutValues =
    findings.some((finding) => finding.kind === "value") ||
    Boolean(target.node?.role === "output" && target.node.values);
  return (
    <div class="detail">
      <Account {...pane} node={target.node} findings={findings} />
      {lookup.report.nodes.length > 0 && (
        <Tabs
          suggested={aboutValues ? "Values" : "IR"}
          tabs={{
            IR: <IrTab {...pane} target={target} />,
            Values: <ValuesTab {...pane} node={target.node} findings={findings} />,
          }}
        />
      )}
    </div>
  );
}
