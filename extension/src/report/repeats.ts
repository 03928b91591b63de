/** Tells when ops are one thing, met again in each layer. */
import { group } from "d3-array";

import { fault } from "#generated/fault";
import type { Finding } from "#model";

/** Equal for two ops whose findings are the same faults. Null where the place is not known. */
export function faultsOf(findings: Finding[]): string | null {
  const faults = findings.map(fault);
  return faults[0] ? JSON.stringify(faults) : null;
}

/** In the order of each group's first item. An item whose key is null stays alone. */
export function grouped<T>(items: T[], keyOf: (item: T) => string | null): T[][] {
  return [...group(items, (item, place) => keyOf(item) ?? place).values()];
}
