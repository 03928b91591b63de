/** The screen: header, op list, two graphs and the selected op's detail. */
import { useMemo, useRef } from "preact/hooks";

import { Detail } from "../detail/Detail";
import { Graphs } from "../graph/Graphs";
import { isRepairable, Repair } from "../repair/repair";
import { RepairButton } from "../repair/RepairButton";
import { RepairPanel } from "../repair/RepairPanel";
import { Lookup } from "../report/lookup";
import type { Report } from "../report/schema";
import type { Runs } from "../run/runs";
import { groups } from "./entries";
import { Header } from "./Header";
import type { Kernel } from "./kernel";
import { OpList } from "./OpList";
import { Selection } from "./selection";

interface Props {
  report: Report;
  kernel: Kernel;
  /** Without it there is no Run tab. */
  runs?: Runs;
}

export function Explorer({ report, kernel, runs }: Props) {
  const generation = useRef(0);
  const { listed, repair, key, ...pane } = useMemo(() => {
    const lookup = new Lookup(report);
    const listed = groups(lookup);
    const selection = new Selection(listed[0]?.entries[0]?.target ?? null);
    return { lookup, selection, listed, repair: new Repair(), key: generation.current++ };
  }, [report]);

  // A new report starts the panes afresh. The header stays, so the picker keeps the focus.
  return (
    <section class="explorer" aria-label={`IR Explorer: ${report.title}`}>
      <Header {...pane} kernel={kernel} />
      <div class={report.nodes.length ? "panes" : "panes no-graph"} key={key}>
        <OpList selection={pane.selection} groups={listed} />
        {report.nodes.length ? (
          <Graphs {...pane} />
        ) : (
          <p class="graphs empty">There is no graph: PyTorch could not capture the program.</p>
        )}
        <Detail
          {...pane}
          runs={report.runs_kernels ? runs : undefined}
          offer={isRepairable(report) && <RepairButton repair={repair} kernel={kernel} />}
        />
        {repair.isOpen.value && (
          <RepairPanel repair={repair} kernel={kernel} selection={pane.selection} />
        )}
      </div>
    </section>
  );
}
