import assert from "node:assert/strict";
import { test } from "node:test";

import { httpsLink, shapeText } from "../src/report/format";

test("shapes print as they do in Python", () => {
  const shapes = [[], [0], ["?", null, "2*n"], null];
  assert.deepEqual(shapes.map(shapeText), ["()", "(0,)", "(?, _, 2*n)", "(…)"]);
});

test("only https links are offered", () => {
  assert.equal(httpsLink("https://example.org/1")?.href, "https://example.org/1");
  for (const link of [
    null,
    "",
    "http://example.org",
    " JavaScript:f()//https://",
    "//a",
    "data:,",
  ]) {
    assert.equal(httpsLink(link), null);
  }
});
