/** What the playground and its kernel say to each other. explorer/apps/playground/session.py answers. */
import * as v from "valibot";

const text = v.string();

/** What was typed. An operand that is missing or blank gets a default. */
export const Draft = v.object({
  expression: text,
  operands: v.record(text, text),
  lowerings: text,
});

const Field = v.object({
  name: text,
  /** What stands in the field while nothing is typed there. */
  default: text,
  summary: text,
  problem: v.nullable(text),
  /** A mask written out as a list, if it is small enough for that. */
  mask: v.nullable(v.object({ shape: v.array(v.number()), text })),
});

/** The quick answer to a draft: a lesson, or the reason that there is none. */
const Sheet = v.object({
  fields: v.nullable(v.array(Field)), // null while the expression does not parse
  lesson: v.unknown(),
  problem: v.nullable(text),
});

/** What a notebook keeps of a playground. */
export const Saved = v.object({ draft: Draft, sheet: Sheet, report: v.unknown() });

export type Draft = v.InferOutput<typeof Draft>;
export type Field = v.InferOutput<typeof Field>;
export type Sheet = v.InferOutput<typeof Sheet>;
export type Saved = v.InferOutput<typeof Saved>;

export interface Example {
  title: string;
  expression: string;
  operands: Record<string, string>;
}

export interface Group {
  title: string;
  examples: Example[];
}

/** Every view of a widget hears every answer, so each message names its view. */
export type Request = { view: string } & (
  { type: "open" } | { type: "ask"; serial: number; draft: Draft }
);

export type Answer = { view: string } & (
  | { type: "start"; draft: Draft; gallery: Group[]; lowerings: string[] }
  | { type: "sheet"; serial: number; sheet: Sheet }
  | { type: "verdict"; serial: number; report: unknown; problem: string | null }
);

export interface Channel {
  send: (request: Request) => void;
  /** Returns a function that stops listening. */
  listen: (receive: (answer: Answer) => void) => () => void;
}
