/** A survey. It mirrors explorer/report/scoreboard.py, which documents it. */
import * as v from "valibot";

import { list, maybe, text } from "./fields";
import { Kind } from "./schema";

const Cell = v.object({
  state: v.picklist(["ok", "incomplete", "findings", "error", "not run"]),
  words: text,
  message: text,
  kinds: list(Kind),
});
const Column = v.object({ label: text, versions: v.optional(v.record(text, text), {}) });
const Entry = v.object({ name: text, code: text, cells: v.array(Cell), reports: maybe(text) });

export const Scoreboard = v.object({
  headline: text,
  columns: v.array(Column),
  programs: v.array(Entry),
});

export type Cell = v.InferOutput<typeof Cell>;
export type Column = v.InferOutput<typeof Column>;
export type Entry = v.InferOutput<typeof Entry>;
export type Scoreboard = v.InferOutput<typeof Scoreboard>;
