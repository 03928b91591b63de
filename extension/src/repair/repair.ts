/** One report's repair: whether it is on screen, and how far the kernel has got with it. */
import { signal } from "@preact/signals";

import type { Changes, Report } from "#model";
import { readAs } from "../report/read";
import { type Kernel, Question, type Request } from "../view/kernel";

export const REPAIRED = "repaired";

export interface Script {
  code: string;
  notes: string[];
}

/** The repaired lowerings are Relax lowerings, and a report made with them has nothing to gain. */
export const isRepairable = ({ takes_lowerings, lowerings, nodes }: Report) =>
  takes_lowerings && lowerings.name !== REPAIRED && nodes.length > 0;

/** The way to ask for a repair, or the reason that there is none. */
export function repairWith(kernel: Kernel): Request | string {
  if (kernel.off) return kernel.off;
  if (!kernel.choices?.includes(REPAIRED)) return "Off: this kernel has no repaired lowerings.";
  return kernel.request ?? `Off here: pick “${REPAIRED}” under Lowerings.`;
}

export class Repair {
  readonly isOpen = signal(false);
  readonly question = new Question<{ changes: Changes; script: Script }>();

  /** One run answers for every op, so the kernel is asked again only after a failure. */
  async open(request: Request): Promise<void> {
    this.isOpen.value = true;
    if (!this.question.isOpen) return;
    await this.question.ask(async (onProgress) => {
      const answer = await request("repair", {}, onProgress);
      const { comparison, script } = answer as { comparison: unknown; script: Script };
      return { changes: readAs("comparison", comparison, "The kernel's answer"), script };
    });
  }
}
