/** From bytes or JSON to a document, or to an error that says what is wrong. */
import * as v from "valibot";

import { inconsistency, inRun } from "./consistency";
import { type Document, KINDS } from "./document";
import { revised, Revision } from "./revision";
import { type Report, RunRecord } from "./schema";

const FORMAT = "ir-explorer";
const VERSION = 1;

export function checkVersion(data: unknown, name: string): asserts data is Record<string, unknown> {
  if (!v.is(v.looseObject({ format: v.literal(FORMAT) }), data)) {
    throw new Error(`${name} is JSON, but not an IR Explorer report.`);
  }
  const { version } = data;
  if (typeof version !== "number" || !Number.isInteger(version) || version < 1) {
    throw new Error(`${name} is damaged: it has no valid format version.`);
  }
  if (version > VERSION) {
    throw new Error(
      `${name} has format version ${version}, and this release reads up to ${VERSION}. ` +
        "Upgrade ir-explorer to open it.",
    );
  }
}

/** The schema that the data's envelope asks for. */
export function schemaOf(data: unknown, name: string) {
  checkVersion(data, name);
  const { kind = "report" } = data;
  if (typeof kind !== "string" || !Object.hasOwn(KINDS, kind)) {
    throw new Error(`${name} holds no report, lesson, comparison or survey. Upgrade ir-explorer.`);
  }
  return KINDS[kind as keyof typeof KINDS];
}

export const fromJson = (data: unknown, name = "The data"): Document =>
  checked(schemaOf(data, name), inconsistency, data, name);

/** A run that comes apart from its report, as a live view's do. */
export const runFromJson = (data: unknown, name: string) => checked(RunRecord, inRun, data, name);

/** A draft, with the next revision that the kernel sent. */
export function withRevision(draft: Report, data: unknown, name: string): Report {
  const problemIn = (revision: v.InferOutput<typeof Revision>) =>
    inconsistency(revised(draft, revision));
  return revised(draft, checked(Revision, problemIn, data, name));
}

function checked<Schema extends v.GenericSchema>(
  schema: Schema,
  problemIn: (parsed: v.InferOutput<Schema>) => string | null,
  data: unknown,
  name: string,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, data, { abortEarly: true });
  if (!result.success) {
    const field = v.getDotPath(result.issues[0]) ?? "a field";
    throw new Error(`${name} is damaged: ${field} is missing or has the wrong type.`);
  }
  const problem = problemIn(result.output);
  if (problem) throw new Error(`${name} is damaged: ${problem}.`);
  return result.output;
}

export function jsonOf(bytes: Uint8Array, name: string): unknown {
  // Editors and shells add a BOM, and some write UTF-16.
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${name} ${whyUnreadable(text.slice(0, 200).trim())}`);
  }
}

function whyUnreadable(start: string): string {
  if (!start) return "is empty. Save the report again.";
  if (start.startsWith("{") && start.includes(FORMAT)) {
    return "is cut short or damaged. Save or download it again.";
  }
  return "is not an IR Explorer report: a .irx file is JSON written by report.save().";
}
