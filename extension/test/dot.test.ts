import assert from "node:assert/strict";
import { test } from "node:test";

import { Graphviz } from "@hpcc-js/wasm-graphviz";

import { fromJson, toDot } from "../src/graph/dot";

const graphviz = await Graphviz.load();

test("boxes keep their order and sizes, and edges point down to their heads", () => {
  const sizes = [80, 200, 120].map((width) => ({ width, height: 40 }));
  const dot = toDot(sizes, [
    [2, 0],
    [0, 1],
  ]);
  const { boxes, edges, bounds } = fromJson(graphviz.layout(dot, "json"), sizes);
  assert.deepEqual(
    boxes.map((box) => box.width),
    [80, 200, 120],
  );
  assert.ok(boxes[2]!.y < boxes[0]!.y && boxes[0]!.y < boxes[1]!.y);
  assert.ok(Math.abs(bounds.width - 200) < 1);
  assert.equal(edges.length, 2);
  for (const { to, arrow } of edges) {
    const tipY = Number(/^M[^,]+,([^L]+)/.exec(arrow)![1]);
    assert.ok(Math.abs(tipY - boxes[to]!.y) < 2);
  }
});

test("an empty graph has an empty layout", () => {
  const { boxes, edges } = fromJson(graphviz.layout(toDot([], []), "json"), []);
  assert.deepEqual([boxes, edges], [[], []]);
});
