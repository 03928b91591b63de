/** From the controls and the selection to a run's arguments, and whether a record answers them. */
import type { Node, RunRecord, TargetInfo } from "#model";
import type { Lookup } from "../report/lookup";
import type { Choice, Order, Targets } from "./runs";
import { deviceText, sentence } from "./wording";

/** The op that runs for a node, if any. One of several results stands for the op that has them. */
export function opOf(lookup: Lookup, node: Node | undefined): Node | undefined {
  if (node?.role !== "op") return undefined;
  const source = node.op === "getitem" ? lookup.nodes.get(node.inputs[0] ?? "") : undefined;
  return source?.role === "op" ? source : node;
}

export function orderOf(choice: Choice, op: Node | undefined, lowerings: string): Order {
  return {
    node: choice.whole ? null : (op?.name ?? null),
    lowerings: choice.lowerings || lowerings,
    target: choice.target,
    arch: (choice.target === "cuda" && choice.arch) || null,
    remote: choice.remote.trim() || null,
  };
}

export function infoOf(targets: Targets, name: string): TargetInfo | undefined {
  if (targets.is !== "done") return undefined;
  return targets.result.find((each) => (name === "auto" ? each.best : each.name === name));
}

export interface Outlook {
  state: TargetInfo["state"] | "unknown";
  text: string;
}

/** Where an order would run, or why it would not. */
export function outlook({ target, remote }: Order, targets: Targets): Outlook {
  if (remote && target === "opencl") {
    return { state: "unavailable", text: "Unavailable: TVM's RPC server has no OpenCL runtime." };
  }
  if (remote) return { state: "unknown", text: `Will look for a TVM RPC server at ${remote}.` };
  if (targets.is === "failed") {
    return { state: "unknown", text: `Could not look for devices. ${targets.text}` };
  }
  const info = infoOf(targets, target);
  if (!info) return { state: "unknown", text: "Looking for devices…" };
  const text = {
    runs: `Runs on ${info.device ? deviceText(info.device) : info.name}.`,
    compiles: `Compiles, and does not run: ${sentence(info.reason)}`,
    unavailable: `Unavailable. ${sentence(info.reason)}`,
  }[info.state];
  return { state: info.state, text };
}

/** What sets a record apart from the run that the controls describe. */
export function mismatch(record: RunRecord, order: Order, targets: Targets): string | null {
  if (record.node !== order.node) {
    return order.node === null ? "Not the whole program" : "Not the selected op";
  }
  if (record.lowerings !== order.lowerings) return "Other lowerings";
  const named = order.target === "auto" ? undefined : order.target;
  const target = named ?? (order.remote ? undefined : infoOf(targets, "auto")?.name);
  const same =
    (target ?? record.target) === record.target &&
    (order.arch ?? record.arch) === record.arch &&
    order.remote === (record.device?.remote ?? null);
  return same ? null : "Another target";
}
