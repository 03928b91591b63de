/** One report's repair: whether it is on screen, and how far the kernel has got with it. */
import { signal } from "@preact/signals";

import type { Changes, Report } from "#model";
import { readAs } from "../report/read";
import type { Kernel, Request } from "../view/kernel";

export const REPAIRED = "repaired";

export interface Script {
  code: string;
  notes: string[];
}

type State =
  | { is: "waiting"; text: string }
  | { is: "failed"; text: string }
  | { is: "done"; changes: Changes; script: Script };

/** The repaired lowerings are Relax lowerings, and a report made with them has nothing to gain. */
export const isRepairable = ({ takes_lowerings, lowerings, nodes }: Report) =>
  takes_lowerings && lowerings.name !== REPAIRED && nodes.length > 0;

/** The way to ask for a repair, or the reason that there is none. */
export function repairWith(kernel: Kernel): Request | string {
  if ("off" in kernel) return kernel.off;
  if (!kernel.choices.includes(REPAIRED)) return "Off: this kernel has no repaired lowerings.";
  return kernel.request ?? `Off here: pick “${REPAIRED}” under Lowerings.`;
}

export class Repair {
  readonly isOpen = signal(false);
  readonly state = signal<State | null>(null);

  /** One run answers for every op, so the kernel is asked again only after a failure. */
  async open(request: Request): Promise<void> {
    this.isOpen.value = true;
    if (this.state.value && this.state.value.is !== "failed") return;
    const wait = (text: string) => (this.state.value = { is: "waiting", text });
    wait("Waiting for the kernel…");
    try {
      const answer = await request("repair", {}, wait);
      const { comparison, script } = answer as { comparison: unknown; script: Script };
      const changes = readAs("comparison", comparison, "The kernel's answer");
      this.state.value = { is: "done", changes, script };
    } catch (error) {
      this.state.value = { is: "failed", text: (error as Error).message };
    }
  }
}
