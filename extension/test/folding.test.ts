import assert from "node:assert/strict";
import { test } from "node:test";

import { fold } from "../src/graph/folding";
import { Folds } from "../src/graph/folds";
import { callsOf } from "../src/graph/modules";
import { torchSide } from "../src/graph/sides";
import { Lookup } from "../src/report/lookup";
import { given, layers, model, names, op, reportOf } from "./reports";

function folded(lookup: Lookup) {
  const folds = new Folds(lookup.report.nodes);
  const graph = () => fold(torchSide(lookup), folds).graph;
  const labels = () => graph().vertices.map(({ name, folded }) => folded?.label ?? name);
  return { folds, graph, labels };
}

test("a folded model is a chain of its layers, which hold their weights", () => {
  const { graph, labels } = folded(new Lookup(reportOf(layers(2))));
  assert.deepEqual(labels(), ["x", "layers.0", "layers.1", "output"]);
  const { vertices } = graph();
  assert.deepEqual(
    vertices.flatMap(({ inputs }) => inputs),
    names(vertices.slice(0, -1)),
  );
  assert.equal(vertices[1]!.op, "4 nodes");
});

test("a weight that nothing uses folds with the one before it", () => {
  const nodes = layers(2).toSpliced(1, 0, given("counter", "weight"));
  assert.equal(callsOf(nodes).get("counter")?.path, "layers.0.attention");
});

test("a module that is called twice folds twice, and so makes no cycle", () => {
  const run = (module: string, n: number, input: string) => [
    op(`a_${n}`, module, [input]),
    op(`b_${n}`, module, [`a_${n}`]),
  ];
  const nodes = [
    given("x", "input"),
    ...run("f", 0, "x"),
    ...run("g", 1, "b_0"),
    ...run("f", 2, "b_1"),
  ];
  assert.deepEqual(folded(new Lookup(reportOf(nodes))).labels(), ["x", "f", "g", "f"]);
});

test("lone ops, wrappers and ops with no history make no level of their own", () => {
  const calls = callsOf([
    op("a", "net.encoder.block", []),
    op("guard", "other", [], { role: "guard" }),
    op("size", "", [], { source: null }),
    op("b", "net.encoder.block.act", []),
    op("c", "net.head", []),
  ]);
  assert.deepEqual([...calls.keys()], ["a", "guard", "size", "b"]);
  assert.equal(new Set(calls.values()).size, 1);
  assert.deepEqual(
    calls.get("b")!.chain.map(({ label }) => label),
    ["encoder.block"],
  );
});

test("what the selection opened folds again, and what the user opened stays", () => {
  const lookup = model();
  const { folds, labels } = folded(lookup);
  const adds = () => labels().filter((label) => label.startsWith("add"));
  folds.toggle(folds.callOf(lookup.nodes.get("add_1"))!);
  folds.reveal(lookup.nodes.get("mm_5"));
  folds.reveal(lookup.nodes.get("add_1"));
  assert.deepEqual(adds(), ["add_1", "add_5"]);
  folds.reveal(lookup.nodes.get("mm_7"));
  assert.deepEqual(adds(), ["add_1", "add_7"]);
  assert.ok(labels().includes("w_7"));
});

test("a folded module has its worst mark, and a tick only if every op has one", () => {
  const lookup = model("mm_0");
  for (const name of ["select_1", "mm_1", "add_1", "select_2"])
    lookup.nodes.get(name)!.status = "ok";
  const modules = folded(lookup).graph().vertices.slice(1, 5);
  assert.deepEqual(
    modules.map(({ mark }) => mark),
    ["finding", "ok", null, "unchecked"],
  );
  assert.equal(modules[0]!.target.node?.name, "mm_0");
});
