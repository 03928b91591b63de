/** Checks that what a file holds fits together, beyond the types of its fields. */
import type { Change, Changes, Outcome } from "./changes";
import { type Document, isChanges, isLesson, isScoreboard } from "./document";
import type { Grid, Lesson, Misread, Picture } from "./lesson";
import type { Report, RunRecord } from "./schema";
import type { Cell, Scoreboard } from "./scoreboard";

const MAX_RANK = 64; // PyTorch's own limit. Grids nest one level for each axis

/** A reference that leads nowhere, or a verdict that the findings contradict. */
export function inconsistency(document: Document): string | null {
  if (isScoreboard(document)) return inScoreboard(document);
  if (isChanges(document)) return inChanges(document);
  return isLesson(document) ? inLesson(document) : inReport(document);
}

function inScoreboard({ columns, programs }: Scoreboard): string | null {
  if (programs.some(({ cells }) => cells.length !== columns.length)) {
    return "a row does not have one cell for each column";
  }
  const agrees = ({ state, words, kinds }: Cell) =>
    kinds.length > 0 === (state === "findings") && (words === "ok") === (state === "ok");
  return programs.every(({ cells }) => cells.every(agrees)) ? null : "a cell contradicts itself";
}

// The only evidence that earns each claim.
const CLAIMS: Record<string, Change> = {
  "ok finding": "broken",
  "finding finding": "still wrong",
  "finding ok": "fixed",
  "ok ok": "same",
};

function inChanges(changes: Changes): string | null {
  const unearned = changes.rows.find(
    ({ change, a, b }) => change !== "not known" && change !== CLAIMS[`${a.status} ${b.status}`],
  );
  if (unearned) return `it calls an op ${unearned.change} against its own evidence`;
  const inSide = (side: "a" | "b") => {
    const { report, program } = changes[side];
    const outcomes = [program, ...changes.rows.map((row) => row[side])];
    return inReport(report) ?? inOutcomes(outcomes, report);
  };
  return inSide("a") ?? inSide("b");
}

function inOutcomes(outcomes: Outcome[], report: Report): string | null {
  const statuses = new Map(report.nodes.map(({ name, status }) => [name, status]));
  const faulty = new Set(report.findings.filter((f) => f.kind !== "capture").map((f) => f.node));
  for (const { status, node: main, nodes, findings } of outcomes) {
    if (!findings.every((place) => report.findings[place])) {
      return "it refers to a finding that it does not hold";
    }
    for (const node of main === null ? nodes : [main, ...nodes]) {
      const own = statuses.get(node);
      if (!own) return `it refers to '${node}', which it does not hold`;
      if (status === "ok" && (faulty.has(node) || own === "downstream" || own === "unchecked")) {
        return `it calls '${node}' right, which its report does not`;
      }
    }
  }
  return null;
}

// What each outcome says of the result. For all the others, it is false.
const MATCHES: Record<string, true | null> = {
  matches: true,
  "not run": null,
  "not compared": null,
};

export function inRun({ outcome, matches, finding, device, values }: RunRecord): string | null {
  const earned =
    matches === (outcome in MATCHES ? MATCHES[outcome] : false) &&
    (finding !== null) === (matches === false) &&
    (!matches || (device !== null && values?.differing === 0));
  return earned ? null : "its run's verdict contradicts its evidence";
}

function inReport({ nodes, bindings, findings, summary, lessons, run }: Report): string | null {
  const unknown = (used: string[], held: { name: string }[]) => {
    const names = new Set(held.map((item) => item.name));
    return used.find((name) => !names.has(name));
  };
  const usedNodes = [
    ...nodes.flatMap((node) => [...node.inputs, ...node.causes]),
    ...bindings.map((binding) => binding.node),
    ...findings.flatMap((finding) => finding.node ?? []),
    ...(run && run.node !== null ? [run.node] : []),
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
  const taught = new Map<string | null, number | null>(nodes.map((n) => [n.name, n.lesson]));
  for (const { node, cause } of findings) {
    if (!cause?.reads.length) continue;
    const picture = lessons[taught.get(node) ?? -1]?.picture;
    const drawn = (read: Misread) =>
      holds(picture?.result, read.result) && holds(picture?.source, read.source);
    if (!cause.reads.every(drawn)) return "a cause refers to cells that it does not hold";
  }
  return (run && inRun(run)) ?? lessons.map(inLesson).find(Boolean) ?? null;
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
