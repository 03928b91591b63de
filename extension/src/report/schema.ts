/** The report format. It mirrors explorer/report/model.py and run.py, which document the fields. */
import * as v from "valibot";

import { flag, int, list, maybe, names, Shape, text, words } from "./fields";
import { Cause, Lesson } from "./lesson";

const ValueType = v.object({
  shape: v.nullable(Shape),
  dtype: text,
  is_tensor: v.optional(v.boolean(), true),
});
const AxisPair = v.object({
  expected: v.nullable(int),
  actual: v.nullable(int),
  differs: v.boolean(),
});
export const Source = v.object({
  file: text,
  line: int,
  label: text,
  text: words,
  expression: words,
  columns: maybe(v.tuple([int, int])),
});
const Window = v.object({
  origin: v.array(int),
  expected: v.array(v.array(text)),
  actual: v.array(v.array(text)),
  differs: v.array(v.array(v.boolean())),
});
const Values = v.object({
  total: int,
  differing: int,
  rule: text,
  first: list(v.object({ position: v.array(int), expected: text, actual: text })),
  window: maybe(Window),
});
const Node = v.object({
  name: text,
  role: v.picklist(["input", "weight", "op", "guard", "output"]),
  op: text,
  call: text,
  inputs: names,
  expected: v.array(ValueType),
  indexing: flag,
  origin: maybe(text),
  source: maybe(Source),
  module: words,
  actual: maybe(v.array(ValueType)),
  result: v.optional(names, []),
  match: maybe(v.picklist(["agree", "less precise", "diverge"])),
  axes: list(AxisPair),
  status: v.optional(v.picklist(["ok", "finding", "downstream", "unchecked"]), "unchecked"),
  causes: v.optional(names, []),
  values: maybe(Values),
  notes: list(text),
  low_level_ir: maybe(text),
  lesson: maybe(int),
});
const Binding = v.object({
  name: text,
  op: text,
  inputs: names,
  types: v.array(ValueType),
  node: text,
  line: maybe(int),
  stand_in: flag,
});
export const Kind = v.picklist([
  "capture",
  "convert",
  "shape",
  "dtype",
  "value",
  "build",
  "run",
  "crash",
]);
const Finding = v.object({
  kind: Kind,
  node: v.nullable(text),
  op: v.nullable(text),
  message: text,
  file: maybe(text),
  line: maybe(int),
  expected: maybe(Shape),
  actual: maybe(Shape),
  axes: list(AxisPair),
  values: maybe(Values),
  source: maybe(Source),
  detail: words,
  cause: maybe(Cause),
});

const amount = v.pipe(v.number(), v.finite(), v.minValue(0));
const Triple = v.strictTuple([int, int, int]);
export const Device = v.object({
  name: text,
  type: v.picklist(["cpu", "gpu", "accelerator"]),
  remote: maybe(text),
});
const Stage = v.object({
  name: text,
  language: v.picklist(["python", "llvm", "cuda", "opencl", "ptx"]),
  text,
  omitted_lines: v.optional(int, 0),
});
const DeviceKernel = v.object({
  name: text,
  launches: list(v.object({ grid: Triple, block: Triple, count: v.optional(int, 1) })),
  registers: maybe(int),
});
const Timing = v.object({ median: amount, low: amount, high: amount, samples: int });
const Speed = v.object({
  kernel: Timing,
  bytes_moved: int,
  gigabytes_per_second: amount,
  transfer: v.nullable(amount),
  threads: v.nullable(int),
  pytorch: v.nullable(Timing),
  pytorch_note: text,
});
export const RunRecord = v.object({
  node: v.nullable(text),
  lowerings: text,
  target: text,
  arch: v.nullable(text),
  device: v.nullable(Device),
  outcome: v.picklist([
    "matches",
    "not run",
    "not compared",
    "differs",
    "no kernel",
    "convert",
    "build",
    "run",
    "crash",
    "hang",
  ]),
  matches: v.nullable(v.boolean()),
  verdict: text,
  finding: maybe(Finding),
  values: maybe(Values),
  stages: list(Stage),
  kernels: list(DeviceKernel),
  compile_time: maybe(amount),
  cached: flag,
  speed: maybe(Speed),
  notes: list(text),
});

export const Report = v.object({
  title: text,
  summary: v.object({
    state: v.picklist(["ok", "incomplete", "findings"]),
    headline: text,
    checked: text,
  }),
  converter: v.object({ name: text, label: text, ir: text, low_level_ir: text }),
  lowerings: v.object({ name: text, description: words, replay: flag, link: maybe(text) }),
  versions: v.record(text, text),
  check: v.picklist(["shapes", "indexing", "all"]),
  nodes: v.array(Node),
  bindings: v.array(Binding),
  ir_text: text,
  findings: v.array(Finding),
  unchecked: v.array(v.object({ what: text, reason: text, node: maybe(text) })),
  notes: v.array(text),
  lessons: list(Lesson),
  run: maybe(RunRecord),
  graph: words,
  runs_kernels: v.optional(v.boolean(), true),
  takes_lowerings: v.optional(v.boolean(), true),
});

export type Shape = v.InferOutput<typeof Shape>;
export type ValueType = v.InferOutput<typeof ValueType>;
export type AxisPair = v.InferOutput<typeof AxisPair>;
export type Source = v.InferOutput<typeof Source>;
export type Window = v.InferOutput<typeof Window>;
export type Values = v.InferOutput<typeof Values>;
export type Node = v.InferOutput<typeof Node>;
export type Status = Node["status"];
export type Binding = v.InferOutput<typeof Binding>;
export type Finding = v.InferOutput<typeof Finding>;
export type Device = v.InferOutput<typeof Device>;
export type Stage = v.InferOutput<typeof Stage>;
export type DeviceKernel = v.InferOutput<typeof DeviceKernel>;
export type Timing = v.InferOutput<typeof Timing>;
export type Speed = v.InferOutput<typeof Speed>;
export type RunRecord = v.InferOutput<typeof RunRecord>;
export type Report = v.InferOutput<typeof Report>;
