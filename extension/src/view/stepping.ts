/** Which finding is the next, or the previous. */
import type { Lookup } from "../report/lookup";
import type { Entry } from "./entries";
import { sameSubject, type Target } from "./selection";

/**
 * From a finding it goes on through the list, and from any other op along the graph. It wraps
 * around. It stops at the first of each fault, or at every repeat with `eachRepeat` or when there
 * is only one fault.
 */
export function nextFinding(
  lookup: Lookup,
  findings: Entry[],
  from: Target | null,
  by: 1 | -1,
  eachRepeat: boolean,
): Target | undefined {
  const stops = findings.flatMap(({ target, repeats }): Target[][] => {
    const all = [target, ...repeats.map((node) => ({ node }))];
    return eachRepeat || findings.length === 1 ? all.map((each) => [each]) : [all];
  });
  const at = stops.findIndex((targets) => targets.some((target) => sameSubject(from, target)));
  if (at >= 0) return stops.at((at + by) % stops.length)![0];

  const order = new Map(lookup.report.nodes.map((node, i) => [node.name, i]));
  const placeOf = (target: Target | null) => (order.get(target?.node?.name ?? "") ?? -1) * by;
  const targets = stops.map(([first]) => first!).sort((a, b) => placeOf(a) - placeOf(b));
  return targets.find((target) => placeOf(target) > placeOf(from)) ?? targets[0];
}
