/** The lesson format. It mirrors explorer/report/lesson.py, which documents the fields. */
import * as v from "valibot";

import { flag, int, list, maybe, Shape, text, words } from "./fields";

const Span = v.tuple([int, int]);
const Axis = v.object({
  size: v.nullable(int),
  colour: int,
  kind: v.picklist(["source", "new", "index"]),
  from_data: flag,
});
const Step = v.object({ rule: text, text, axes: v.array(Axis), spans: list(Span) });
const Grid = v.object({
  name: text,
  axes: v.array(Axis),
  shown: v.array(v.array(int)),
  cells: v.array(text),
  is_mask: flag,
  made_up: flag,
});
const Link = v.object({
  result: int,
  source: v.nullable(int),
  entries: list(v.tuple([int, int])),
  value: maybe(int),
});
const Picture = v.object({
  source: Grid,
  result: Grid,
  links: v.array(Link),
  indices: list(Grid),
  value: maybe(Grid),
  collisions: list(int),
});
const Misread = v.object({
  result: int,
  position: v.nullable(v.array(int)),
  source: v.nullable(int),
});

export const Lesson = v.object({
  expression: text,
  action: v.picklist(["read", "write"]),
  steps: v.array(Step),
  shape: v.nullable(Shape),
  is_view: flag,
  picture: maybe(Picture),
  error: maybe(v.object({ rule: text, term: text, text, span: maybe(Span) })),
  numpy: maybe(v.object({ text, shape: v.nullable(Shape), picture: maybe(Picture) })),
  notes: list(text),
});

export const Cause = v.object({
  rule: text,
  title: text,
  text,
  evidence: words,
  reads: list(Misread),
});

export type Span = v.InferOutput<typeof Span>;
export type Axis = v.InferOutput<typeof Axis>;
export type Step = v.InferOutput<typeof Step>;
export type Grid = v.InferOutput<typeof Grid>;
export type Link = v.InferOutput<typeof Link>;
export type Picture = v.InferOutput<typeof Picture>;
export type Misread = v.InferOutput<typeof Misread>;
export type Lesson = v.InferOutput<typeof Lesson>;
export type Cause = v.InferOutput<typeof Cause>;
