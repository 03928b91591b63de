import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";

import { Graphviz } from "@hpcc-js/wasm-graphviz";

import { fromJson, toDot } from "../src/graph/dot";
import { type Box, union } from "../src/graph/framing";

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

test("a frame holds its boxes and inner frames, and edges keep their ends", () => {
  const sizes = [0, 1, 2].map(() => ({ width: 80, height: 40 }));
  const label = { width: 150, height: 18 };
  const clusters = [
    { label, parent: -1, members: [2] },
    { label, parent: 0, members: [1] },
  ];
  const dot = toDot(sizes, [[0, 2]], clusters);
  const { boxes, frames, edges } = fromJson(graphviz.layout(dot, "json"), sizes);
  const holds = (frame: Box) => (box: Box) =>
    isDeepStrictEqual(union([frame, box]), union([frame]));
  assert.deepEqual([...boxes, frames[1]!].map(holds(frames[0]!)), [false, true, true, true]);
  assert.deepEqual(boxes.map(holds(frames[1]!)), [false, true, false]);
  assert.ok(frames[1]!.width >= label.width && boxes[1]!.y - frames[1]!.y >= label.height);
  assert.deepEqual(
    edges.map(({ from, to }) => [from, to]),
    [[0, 2]],
  );
});
