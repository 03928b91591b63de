import assert from "node:assert/strict";
import { test } from "node:test";

import { type Box, type Frame, frameAll, frameReadably, READABLE } from "../src/graph/framing";

const pane = { width: 400, height: 300 };
const tall = { x: 0, y: 0, width: 300, height: 9000 };
const card = (y: number) => ({ x: 100, y, width: 100, height: 40 });

const shows = ({ x, y, k }: Frame, box: Box) =>
  box.x * k + x >= 0 &&
  box.y * k + y >= 0 &&
  (box.x + box.width) * k + x <= pane.width &&
  (box.y + box.height) * k + y <= pane.height;

test("a small graph is shown whole", () => {
  const whole = { ...tall, height: 320 };
  assert.ok(shows(frameReadably([whole, card(0)], whole, pane), whole));
});

test("a large graph is framed on the selection at a readable size", () => {
  for (const y of [0, 4000, 8960]) {
    const frame = frameReadably([tall, card(y)], tall, pane);
    assert.ok(frame.k >= READABLE && shows(frame, card(y)));
  }
});

test("a selection at the end of the graph leaves no half-empty pane", () => {
  assert.ok(shows(frameReadably([tall, card(8960)], tall, pane), card(8720)));
});

test("fit shows everything, however small that makes it", () => {
  assert.ok(shows(frameAll(tall, pane), tall));
});
