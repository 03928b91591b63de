/** Where the user is in a report: the selection, the folds and the state of the op list. */
import { signal } from "@preact/signals";

import type { Report } from "#model";
import { Folds } from "../graph/folds";
import type { Lookup } from "../report/lookup";
import { sameSubject, Selection, type Target } from "./selection";

const identity = ({ title, converter, lowerings, nodes }: Report) =>
  JSON.stringify([title, converter.name, lowerings.name, nodes.length]);

interface Place {
  identity: string;
  target: Target | null;
  open: ReadonlySet<number>;
  query: string;
  expanded: ReadonlySet<string>;
}

/** For the next view of the same report: its tab, or the finished report after its draft. */
let handedOver: Place | undefined;

export class Navigation {
  readonly folds: Folds;
  readonly query = signal("");
  /** The entries whose repeats are listed, by the name of their first node. */
  readonly expanded = signal<ReadonlySet<string>>(new Set());
  readonly selection = new Selection(({ node }, reveal) => {
    this.hasMoved = true;
    this.folds.toggled.value = null;
    if (reveal) this.folds.reveal(node);
  });
  private readonly identity: string;
  private hasMoved = false;

  constructor(lookup: Lookup) {
    this.identity = identity(lookup.report);
    this.folds = new Folds(lookup.isLarge ? lookup.report.nodes : []);
    const earlier = handedOver;
    if (earlier?.identity !== this.identity || lookup.isDraft) return;
    handedOver = undefined;
    this.hasMoved = true;
    this.query.value = earlier.query;
    this.expanded.value = earlier.expanded;
    this.folds.set(earlier.open);
    this.selection.selected.value = earlier.target;
  }

  /** Whether the user has gone anywhere that would be missed. */
  private get isTouched(): boolean {
    return this.hasMoved || this.folds.toggled.peek() !== null || this.query.peek() !== "";
  }

  /** Take up a report, or a revision of it. Until the user moves, `first` is selected. */
  settle(lookup: Lookup, first: Target | undefined): void {
    const { selected, hovered } = this.selection;
    const was = selected.peek();
    const node = was?.node && lookup.nodes.get(was.node.name);
    const binding = lookup.bindings.get(was?.binding?.name ?? "");
    const kept = node && { node, binding };
    hovered.value = null;
    if (kept && (this.isTouched || !first || sameSubject(kept, first))) {
      selected.value = kept;
    } else if (first) {
      this.selection.select(first);
      this.hasMoved = false;
    }
  }

  handOver(): void {
    if (!this.isTouched) return;
    handedOver = {
      identity: this.identity,
      target: this.selection.selected.peek(),
      open: this.folds.open.peek(),
      query: this.query.peek(),
      expanded: this.expanded.peek(),
    };
  }

  expand(name: string, open: boolean): void {
    const names = new Set(this.expanded.value);
    if (open) names.add(name);
    else names.delete(name);
    this.expanded.value = names;
  }
}
