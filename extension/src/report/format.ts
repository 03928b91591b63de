/** A report's data as short text, written as Python's views write it. */
import type { Report, Shape, ValueType } from "#model";

export const dimText = (dim: Shape[number] | undefined) => String(dim ?? "_");

export function shapeText(shape: Shape | null): string {
  if (!shape) return "(…)";
  return `(${shape.map(dimText).join(", ")}${shape.length === 1 ? "," : ""})`;
}

export const typeText = (type: ValueType) =>
  type.is_tensor ? `${shapeText(type.shape)} ${type.dtype}` : type.dtype;

export const typesText = (types: ValueType[]) => types.map(typeText).join(", ") || "no value";

/** "float32" as "f32". */
export const shortDtype = (dtype: string) =>
  dtype.replace(/^(bf|f|i|u)(?:loat|nt|int)(\d+)$/, "$1$2");

/** "aten.index.Tensor" as "index". */
export const shortOp = (op: string) => /^(?:aten|prims)\.([^.]+)/.exec(op)?.[1] ?? op;

export const number = (n: number) => n.toLocaleString("en-US");

export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** The versions that a verdict rests on, such as "TVM 0.27.0". */
export const releases = ({ versions }: Pick<Report, "versions">) =>
  Object.entries(versions)
    .filter(([name]) => name !== "ir-explorer")
    .map((pair) => pair.join("\u00a0"));

/** The link, if it is one that is safe to offer. */
export function httpsLink(link: string | null): URL | null {
  try {
    const url = new URL(link ?? "");
    return url.protocol === "https:" ? url : null;
  } catch {
    return null;
  }
}

/** What to call the side that is set against PyTorch. */
export const converterSide = ({ bindings, converter }: Report) =>
  bindings.length ? converter.ir : converter.label;

/** As `Report.mark`: a tick says that the program ran, and gave the same. */
export const markOf = ({ summary: { state }, check }: Report) =>
  state === "ok" && check !== "all" ? "incomplete" : state;
