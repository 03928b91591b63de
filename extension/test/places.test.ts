import assert from "node:assert/strict";
import { test } from "node:test";

import { lineIn, tailsOf } from "../src/lab/places";

test("a line is found by its text, nearest to where it was", () => {
  const text = "y = x[0]\n\n\n    y = x[0]\r\nz = 1";
  const find = (line: number, wanted: string) => lineIn(text, { line, text: wanted });
  assert.deepEqual([find(2, "y = x[0]"), find(3, "y = x[0]"), find(99, "z = 1")], [0, 3, 4]);
  assert.deepEqual([find(1, "y = x[1]"), find(2, "")], [undefined, undefined]);
});

test("a path is tried by its tails, none of which is hidden or leaves the folder", () => {
  assert.deepEqual(tailsOf("/code/net/model.py"), [
    "code/net/model.py",
    "net/model.py",
    "model.py",
  ]);
  assert.deepEqual(tailsOf("C:\\a\\.venv\\lib\\x.py"), ["lib/x.py", "x.py"]);
  assert.deepEqual(tailsOf("../../x.py"), ["x.py"]);
});
