/** Which module calls are open. Both graphs of a view share it. */
import { batch, signal } from "@preact/signals";

import type { Node } from "#model";
import { type Call, callsOf } from "./modules";

export class Folds {
  /** By their ids. */
  readonly open = signal<ReadonlySet<number>>(new Set());
  /** What the user last opened or folded, until the selection moves. The graphs look at it. */
  readonly toggled = signal<Call | null>(null);
  private readonly calls: Map<string, Call>;
  /** Opened only to show the selection, and folded again when it leaves for a folded place. */
  private passing: number[] = [];

  constructor(nodes: Node[]) {
    this.calls = callsOf(nodes);
  }

  get isEmpty(): boolean {
    return this.calls.size === 0;
  }

  callOf(node: Node | undefined): Call | undefined {
    return node && this.calls.get(node.name);
  }

  /** The folded call that stands for a node, if the node is not drawn itself. */
  hiding(node: Node | undefined): Call | undefined {
    const open = this.open.value;
    for (const call of this.callOf(node)?.chain ?? []) if (!open.has(call.id)) return call;
    return undefined;
  }

  reveal(node: Node | undefined): void {
    if (!this.hiding(node)) return;
    const kept = [...this.open.value].filter((id) => !this.passing.includes(id));
    this.passing = this.callOf(node)!.chain.flatMap(({ id }) => (kept.includes(id) ? [] : id));
    this.open.value = new Set([...kept, ...this.passing]);
  }

  toggle(call: Call): void {
    const open = new Set(this.open.value);
    const chain = call.chain.map(({ id }) => id);
    if (chain.every((id) => open.has(id))) {
      open.delete(call.id);
    } else {
      for (const id of chain) open.add(id);
      this.passing = this.passing.filter((id) => !chain.includes(id));
    }
    this.set(open, call);
  }

  /** Open these, and fold all the others. */
  set(open: Iterable<number>, toggled: Call | null = null): void {
    batch(() => {
      this.open.value = new Set(open);
      this.toggled.value = toggled;
    });
  }
}
