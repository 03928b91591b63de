/** How far the kernel has got with each finding's script. explorer/apps/notebook/shrinker.py answers. */
import { type Signal, signal } from "@preact/signals";

import type { Finding, Report } from "#model";
import type { Request } from "../view/kernel";

export interface Result {
  account: string;
  isSmallest: boolean;
  script: string;
  cell: string;
  /** Null if the kernel's machine cannot run the script. */
  failure: string | null;
  issue: string;
}

type State =
  | { is: "idle" }
  | { is: "working"; text: string }
  | { is: "failed"; text: string }
  | { is: "done"; result: Result };

export class Reproductions {
  private readonly states = new Map<Finding, Signal<State>>();

  constructor(private readonly report: Report) {}

  of(finding: Finding): Signal<State> {
    const state = this.states.get(finding) ?? signal<State>({ is: "idle" });
    this.states.set(finding, state);
    return state;
  }

  stop(finding: Finding, request: Request): void {
    request("stop-shrinking", this.order(finding)).catch(() => undefined);
  }

  private order({ node, kind }: Finding) {
    return { node, kind, lowerings: this.report.lowerings.name };
  }

  async start(finding: Finding, request: Request): Promise<void> {
    const state = this.of(finding);
    const work = (text: string) => (state.value = { is: "working", text });
    work("Waiting for the kernel…");
    try {
      state.value = {
        is: "done",
        result: (await request("reproduce", this.order(finding), work)) as Result,
      };
    } catch (error) {
      state.value = { is: "failed", text: (error as Error).message };
    }
  }
}
