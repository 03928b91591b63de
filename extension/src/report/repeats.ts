/** Tells when ops are one thing, met again in each layer. explorer/report/repeats.py does the same. */
import type { Finding, Source } from "./schema";

const NUMBERS = /_?\d+/g; // sizes, and what tells `select_1` from `select`

function gist({ kind, message }: Finding): string {
  if (kind === "shape" || kind === "value") return ""; // only this repeat's sizes or elements
  return kind === "dtype" ? message : message.replace(NUMBERS, "");
}

/** Equal for the same `traits` at the same expression. Null where the place is not known. */
export const sameness = (source: Source | null, ...traits: unknown[]) =>
  source && JSON.stringify([source.file, source.line, source.columns, ...traits]);

/** Equal for two ops whose findings are the same faults. */
export const faultsOf = (findings: Finding[]) =>
  sameness(
    findings[0]?.source ?? null,
    ...findings.map((finding) => [finding.kind, finding.op, finding.cause?.rule, gist(finding)]),
  );

/** In the order of each group's first item. An item whose key is null stays alone. */
export function grouped<T>(items: T[], keyOf: (item: T) => string | null): T[][] {
  const groups = new Map<string | number, T[]>();
  items.forEach((item, place) => {
    const key = keyOf(item) ?? place;
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  });
  return [...groups.values()];
}
