/** A comparison of two reports. It mirrors explorer/report/changes.py, which documents it. */
import * as v from "valibot";

import { int, list, maybe, text, words } from "./fields";
import { Report, Source } from "./schema";

/** In the order in which they deserve a look. */
export const CHANGES = ["broken", "still wrong", "fixed", "not known", "same"] as const;

const Outcome = v.object({
  status: v.picklist(["ok", "finding", "downstream", "unchecked", "unpaired"]),
  words: text,
  reason: words,
  node: maybe(text),
  findings: list(int),
  nodes: list(text),
});
const Row = v.object({
  subject: v.picklist(["op", "capture", "program"]),
  expression: text,
  a: Outcome,
  b: Outcome,
  change: v.picklist(CHANGES),
  note: words,
  source: maybe(Source),
});
const Side = v.object({ label: text, program: Outcome, report: Report });

export const Changes = v.object({
  headline: text,
  a: Side,
  b: Side,
  rows: v.array(Row),
  caveats: v.array(text),
});

export type Outcome = v.InferOutput<typeof Outcome>;
export type Row = v.InferOutput<typeof Row>;
export type Change = Row["change"];
export type Side = v.InferOutput<typeof Side>;
export type Changes = v.InferOutput<typeof Changes>;
