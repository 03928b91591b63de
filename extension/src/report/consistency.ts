/** Checks that what a file holds fits together, beyond the types of its fields. */
import type { Grid, Lesson, Misread, Picture } from "./lesson";
import { type Document, isLesson, type Report } from "./schema";

const MAX_RANK = 64; // PyTorch's own limit. Grids nest one level for each axis

/** A reference that leads nowhere, or a verdict that the findings contradict. */
export const inconsistency = (document: Document) =>
  isLesson(document) ? inLesson(document) : inReport(document);

function inReport({ nodes, bindings, findings, summary, lessons }: Report): string | null {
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
  const lost = nodes.find(({ lesson }) => lesson !== null && !lessons[lesson]);
  if (lost) return `it refers to lesson ${lost.lesson}, which it does not hold`;
  for (const { node, cause } of findings) {
    if (!cause?.reads.length) continue;
    const picture = lessons[nodes.find(({ name }) => name === node)?.lesson ?? -1]?.picture;
    const drawn = (read: Misread) =>
      holds(picture?.result, read.result) && holds(picture?.source, read.source);
    if (!cause.reads.every(drawn)) return "a cause refers to cells that it does not hold";
  }
  return lessons.map(inLesson).find(Boolean) ?? null;
}

function inLesson({ shape, error, picture, numpy }: Lesson): string | null {
  if (!shape === !error) return "a lesson must have either a shape or an error";
  if ([picture, numpy?.picture].some((each) => each && !fits(each))) {
    return "a picture refers to cells that it does not hold";
  }
  return null;
}

const holds = (grid: Grid | null | undefined, cell: number | null) =>
  cell === null || grid?.cells[cell] !== undefined;

const isWhole = ({ axes, shown, cells }: Grid) =>
  axes.length <= MAX_RANK &&
  axes.length === shown.length &&
  shown.reduce((product, positions) => product * positions.length, 1) === cells.length;

function fits({ source, result, value, indices, links, collisions }: Picture): boolean {
  return (
    [source, result, value, ...indices].every((grid) => !grid || isWhole(grid)) &&
    collisions.every((cell) => holds(result, cell)) &&
    links.every(
      (link) =>
        holds(result, link.result) &&
        holds(source, link.source) &&
        holds(value, link.value) &&
        link.entries.every(([grid, cell]) => holds(indices[grid], cell)),
    )
  );
}
