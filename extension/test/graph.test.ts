import assert from "node:assert/strict";
import { test } from "node:test";

import { Graph, type Vertex } from "../src/graph/graph";

const vertex = (name: string, ...inputs: string[]) => ({ name, inputs }) as Vertex;
const names = (vertices: Vertex[]) => vertices.map(({ name }) => name);

/** n0 -> n1 -> ..., each of which also reads `shared`. */
const chain = (length: number, ...shared: string[]) =>
  Array.from({ length }, (_, i) => vertex(`n${i}`, `n${i - 1}`, ...shared));

test("an edge through hidden vertices joins their ends", () => {
  const all = [vertex("x"), vertex("g1", "x"), vertex("g2", "g1"), vertex("y", "g2", "x")];
  const graph = new Graph(all, ({ name }) => name.startsWith("g"));
  assert.deepEqual(names(graph.vertices), ["x", "y"]);
  assert.deepEqual(graph.neighbours("y"), ["x"]);
  assert.deepEqual(graph.usersOf("x"), ["y"]);
});

test("a window holds the nearest vertices, in graph order", () => {
  const window = new Graph(chain(10_000)).around(["n500"], 5);
  assert.deepEqual(names(window), ["n498", "n499", "n500", "n501", "n502"]);
});

test("a value that every layer reads does not pull far layers into the window", () => {
  const graph = new Graph([vertex("mask"), ...chain(1000, "mask")]);
  const window = graph.around(["n500"], 6);
  assert.deepEqual(names(window), ["mask", "n498", "n499", "n500", "n501", "n502"]);
  assert.equal(graph.around(["mask"], 80).length, 80);
});
