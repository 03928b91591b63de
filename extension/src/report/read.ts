/** From a file's bytes or an output's JSON to a report, or to an error that says what is wrong. */
import * as v from "valibot";

import { Report } from "./schema";

const FORMAT = "ir-explorer";
const VERSION = 1;

export function fromJson(data: unknown, name = "The data"): Report {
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
  const result = v.safeParse(Report, data, { abortEarly: true });
  if (!result.success) {
    const field = v.getDotPath(result.issues[0]) ?? "a field";
    throw new Error(`${name} is damaged: ${field} is missing or has the wrong type.`);
  }
  const problem = inconsistency(result.output);
  if (problem) throw new Error(`${name} is damaged: ${problem}.`);
  return result.output;
}

export function fromBytes(bytes: Uint8Array, name: string): Report {
  // Editors and shells add a BOM, and some write UTF-16.
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes);
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    throw new Error(`${name} ${whyUnreadable(text.slice(0, 200).trim())}`);
  }
  return fromJson(data, name);
}

function whyUnreadable(start: string): string {
  if (!start) return "is empty. Save the report again.";
  if (start.startsWith("{") && start.includes(FORMAT)) {
    return "is cut short or damaged. Save or download it again.";
  }
  return "is not an IR Explorer report: a .irx file is JSON written by report.save().";
}

/** A reference that leads nowhere, or a verdict that the findings contradict. */
function inconsistency({ nodes, bindings, findings, summary }: Report): string | null {
  const unknown = (used: string[], held: { name: string }[]) => {
    const names = new Set(held.map((item) => item.name));
    return used.find((name) => !names.has(name));
  };
  const usedNodes = [
    ...nodes.flatMap((node) => [...node.inputs, ...node.causes]),
    ...bindings.map((binding) => binding.node),
    ...findings.flatMap((finding) => finding.node ?? []),
  ];
  const usedBindings = [
    ...bindings.flatMap((binding) => binding.inputs),
    ...nodes.flatMap((node) => node.result),
  ];
  const name = unknown(usedNodes, nodes) ?? unknown(usedBindings, bindings);
  if (name !== undefined) return `it refers to '${name}', which it does not hold`;
  if (findings.length > 0 !== (summary.state === "findings")) {
    return "its verdict contradicts its findings";
  }
  return null;
}
