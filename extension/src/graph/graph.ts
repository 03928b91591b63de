/** A directed graph of cards, and the part of it that is small enough to lay out. */
import type { Status, ValueType } from "../report/schema";
import type { Target } from "../view/selection";

export interface Vertex {
  name: string;
  op: string;
  types: ValueType[];
  /** The axes of its shape at which the two sides differ. */
  differing: number[];
  inputs: string[];
  mark: Status | null;
  look: "op" | "end" | "stand-in";
  target: Target;
}

export class Graph {
  readonly vertices: Vertex[];
  readonly byName = new Map<string, Vertex>();
  private readonly users = new Map<string, string[]>();

  /** Takes vertices in graph order. An edge through a hidden one joins its two ends. */
  constructor(all: Vertex[], hidden: (vertex: Vertex) => boolean = () => false) {
    const ends = new Map<string, string[]>();
    for (const vertex of all) {
      const inputs = [...new Set(vertex.inputs.flatMap((name) => ends.get(name) ?? []))];
      if (hidden(vertex)) {
        ends.set(vertex.name, inputs);
        continue;
      }
      ends.set(vertex.name, [vertex.name]);
      this.byName.set(vertex.name, { ...vertex, inputs });
      this.users.set(vertex.name, []);
      for (const input of inputs) this.users.get(input)?.push(vertex.name);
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
