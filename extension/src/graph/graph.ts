/** A directed graph of cards, and the part of it that is small enough to lay out. */
import type { Status, ValueType } from "#model";
import type { Target } from "../view/selection";
import type { Call } from "./modules";

export interface Vertex {
  name: string;
  op: string;
  types: ValueType[];
  /** The axes of its shape at which the two sides differ. */
  differing: number[];
  inputs: string[];
  mark: Status | null;
  look: "op" | "end" | "stand-in" | "module";
  target: Target;
  /** It may get a mark later, and keeps room for one so that nothing moves then. */
  pending?: boolean;
  /** The call that it stands for. */
  folded?: Call;
  /** The open call that it is drawn in. */
  within?: Call;
}

export class Graph {
  readonly vertices: Vertex[];
  readonly byName = new Map<string, Vertex>();
  private readonly users = new Map<string, string[]>();

  /** Takes vertices in graph order. An edge through a hidden one joins its two ends. */
  constructor(all: Vertex[], hidden: (vertex: Vertex) => boolean = () => false) {
    const ends = new Map<string, string[]>();
    for (const vertex of all) if (!hidden(vertex)) this.users.set(vertex.name, []);
    for (const vertex of all) {
      const found = new Set<string>();
      for (const name of vertex.inputs) {
        if (this.users.has(name)) found.add(name);
        else for (const end of ends.get(name) ?? []) found.add(end);
      }
      const inputs = [...found];
      if (!this.users.has(vertex.name)) {
        ends.set(vertex.name, inputs);
        continue;
      }
      this.byName.set(vertex.name, { ...vertex, inputs });
      for (const input of inputs) this.users.get(input)!.push(vertex.name);
    }
    this.vertices = [...this.byName.values()];
  }

  usersOf(name: string): string[] {
    return this.users.get(name) ?? [];
  }

  neighbours(name: string): string[] {
    return [...(this.byName.get(name)?.inputs ?? []), ...this.usersOf(name)];
  }

  /** At most `limit` vertices, the nearest to `centre` first, returned in graph order. */
  around(centre: string[], limit: number): Vertex[] {
    const kept = new Set(centre.slice(0, limit));
    for (const name of kept) {
      const next = this.neighbours(name);
      // A mask that every layer reads would otherwise fill the window with unrelated ops.
      if (next.length > HUB && !centre.includes(name)) continue;
      for (const neighbour of next) if (kept.size < limit) kept.add(neighbour);
    }
    return this.vertices.filter((vertex) => kept.has(vertex.name));
  }
}

const HUB = 8;
