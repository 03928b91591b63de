/** Small reports, written by hand and read as a file would be. */
import type { Finding, Node, Report, Shape } from "#model";
import { Lookup } from "../src/report/lookup";
import { fromJson } from "../src/report/read";

export const source = (line: number, expression = "") => ({
  file: "/code/model.py",
  label: "model.py",
  line,
  text: expression,
  expression,
  columns: null,
});

export const tensor = (...shape: Shape) => [{ shape, dtype: "float32", is_tensor: true }];

export const op = (name: string, module: string, inputs: string[], rest: Partial<Node> = {}) =>
  ({
    name,
    module,
    inputs,
    role: "op",
    op: `aten.${name.replace(/_\d+$/, "")}.default`,
    call: name,
    expected: tensor(2, 8),
    source: source(1),
    ...rest,
  }) as Node;

export const given = (name: string, role: Node["role"], ...inputs: string[]) =>
  op(name, "", inputs, { role, source: null });

export const finding = (node: Node, rest: Partial<Finding> = {}) =>
  ({
    kind: "value",
    node: node.name,
    op: node.op,
    source: node.source,
    message: "",
    ...rest,
  }) as Finding;

export function reportOf(nodes: Node[], findings: Finding[] = []): Report {
  return fromJson({
    format: "ir-explorer",
    version: 1,
    kind: "report",
    title: "Model",
    summary: { state: findings.length ? "findings" : "incomplete", headline: "", checked: "" },
    converter: { name: "tvm", label: "TVM", ir: "Relax", low_level_ir: "TIR" },
    lowerings: { name: "stock" },
    versions: {},
    check: "all",
    nodes,
    bindings: [],
    ir_text: "",
    findings,
    unchecked: [],
    notes: [],
    runs_kernels: true,
    takes_lowerings: true,
  }) as Report;
}

/** Each layer selects on line 5, takes a product with its weight, and adds on line 9. */
export function layers(length: number): Node[] {
  const numbers = Array.from({ length }, (_, i) => i);
  const ops = numbers.flatMap((i) => [
    op(`select_${i}`, `layers.${i}.attention`, [i ? `add_${i - 1}` : "x"], {
      indexing: true,
      source: source(5, "x[:, -1]"),
    }),
    op(`mm_${i}`, `layers.${i}.attention`, [`select_${i}`, `w_${i}`]),
    op(`add_${i}`, `layers.${i}`, [`mm_${i}`], { source: source(9, "x + y") }),
  ]);
  const weights = numbers.map((i) => given(`w_${i}`, "weight"));
  return [...weights, given("x", "input"), ...ops, given("output", "output", ops.at(-1)!.name)];
}

/** Thirty layers, with a finding on each of the named nodes. */
export function model(...faulty: string[]): Lookup {
  const nodes = layers(30);
  const findings = nodes.filter(({ name }) => faulty.includes(name)).map((node) => finding(node));
  return new Lookup(reportOf(nodes, findings));
}

export const names = (items: { name: string }[]) => items.map(({ name }) => name);
