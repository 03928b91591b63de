/** The lines of a module that some torch nodes were lowered to. */
import type { Binding, Report } from "#model";

type Module = Pick<Report, "bindings" | "ir_text">;

export interface Excerpt {
  text: string;
  /** Each line's number in the whole module. */
  numbers: (number | "")[];
}

const indent = (line = "") => line.length - line.trimStart().length;

/** Stand-ins are left out: they are not the converter's work. */
export function excerpt({ bindings, ir_text }: Module, ...nodes: string[]): Excerpt {
  const lines = ir_text.split("\n");
  const signature = bindings[0]?.line ?? 0; // kernels come before it, and have names of their own
  const lineOf = ({ line, name }: Binding) =>
    line ?? lines.findIndex((s, i) => i >= signature && s.trimStart().startsWith(`${name} = `)) + 1;

  const shown: [number | "", string][] = [];
  for (const binding of bindings.filter((each) => nodes.includes(each.node) && !each.stand_in)) {
    const line = lineOf(binding);
    const first = lines[line - 1];
    if (first === undefined) {
      shown.push(["", `# ${binding.name}, a ${binding.op}, has no line in the module's text`]);
      continue;
    }
    // A binding such as an `if` goes on over the lines that are indented below it.
    for (let at = line; at === line || indent(lines[at - 1]) > indent(first); at++) {
      shown.push([at, lines[at - 1]!.slice(indent(first))]);
    }
  }
  return { text: shown.map(([, text]) => text).join("\n"), numbers: shown.map(([at]) => at) };
}
