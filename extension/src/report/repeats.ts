/** Tells when ops are one thing, met again in each layer. */
import { fault } from "#generated/fault";
import type { Finding } from "#model";

/** Equal for two ops whose findings are the same faults. Null where the place is not known. */
export function faultsOf(findings: Finding[]): string | null {
  const faults = findings.map(fault);
  return faults[0] ? JSON.stringify(faults) : null;
}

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
