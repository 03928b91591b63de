/** The source elements that PyTorch read, beside those that the converter read. */
import { useMemo } from "preact/hooks";

import type { Grid, Misread, Picture } from "#model";
import { cellName, isElided, subscript } from "./cells";
import { GridView } from "./GridView";
import { gridsOf, indexRole, Numbering, Swatch, threadOf } from "./PictureView";
import { cellsOf, type Spot, type Thread, usePointing } from "./pointing";
import { Prose } from "./text";

interface Props {
  picture: Picture;
  reads: Misread[];
  converter: string;
}

/** One result cell, and where each side took it from. */
interface Pair {
  read: Misread;
  expected: number | null;
  wrong: boolean;
  thread: Thread;
}

/** Whatever lies beyond the source's memory, drawn as one cell so that it can be pointed at. */
const OUTSIDE: Grid = {
  name: "",
  axes: [],
  shown: [],
  cells: ["?"],
  is_mask: false,
  made_up: false,
};

function pairUp({ links }: Picture, reads: Misread[]): Pair[] {
  const byResult = new Map(links.map((link) => [link.result, link]));
  return reads.map((read) => {
    const link = byResult.get(read.result);
    const thread = link ? threadOf(link) : [{ role: "result", cell: read.result }];
    thread.push({ role: "got", cell: read.result });
    if (read.source !== null) thread.push({ role: "converter", cell: read.source });
    if (!read.position) thread.push({ role: "outside", cell: 0 });
    const expected = link?.source ?? null;
    return { read, expected, wrong: !read.position || read.source !== expected, thread };
  });
}

/** The result as the converter's reads make it. */
function resultOf({ source, result }: Picture, reads: Misread[]): Grid {
  const cells = result.cells.map(() => "…");
  for (const read of reads) {
    cells[read.result] = read.position ? (source.cells[read.source ?? -1] ?? "…") : "?";
  }
  return { ...result, cells };
}

function compare({ source, result }: Picture, converter: string, pair: Pair): string {
  const { read, expected, wrong } = pair;
  const right = expected === null ? "an element not shown" : `\`${cellName(source, expected)}\``;
  const got = read.position ? `\`${subscript(source.name, read.position)}\`` : "outside the buffer";
  const cell = `\`${cellName(result, read.result)}\``;
  if (!wrong && expected !== null) return `For ${cell} both read ${right}.`;
  return `For ${cell} PyTorch read ${right}, and ${converter} read ${got}.`;
}

export function Misreads({ picture, reads, converter }: Props) {
  const { grids, pairs, threads, wrong } = useMemo(() => {
    const grids: Record<string, Grid> = {
      ...gridsOf(picture),
      converter: picture.source,
      got: resultOf(picture, reads),
      outside: OUTSIDE,
    };
    const pairs = pairUp(picture, reads);
    const wrong = pairs.filter((pair) => pair.wrong).map((pair) => pair.thread);
    return { grids, pairs, threads: pairs.map((pair) => pair.thread), wrong };
  }, [picture, reads]);
  // It rests on a wrong cell, so that there is an example before anyone points.
  const drawn = wrong.find((thread) => thread.some((spot) => spot.role === "converter"));
  const pointing = usePointing(grids, threads, (drawn ?? wrong[0] ?? threads[0])?.[0]);
  const part = (role: string) => ({ role, grid: grids[role]!, pointing });

  const say = ({ role, cell }: Spot) => {
    const through = pointing.through.map((i) => pairs[i]!);
    const example = through.find((pair) => pair.wrong) ?? through[0];
    const more = through.length > 1 ? ` It is one of ${through.length} that are lit.` : "";
    if (example) return compare(picture, converter, example) + more;
    const name = `\`${cellName(grids[role]!, cell)}\``;
    const scope = isElided(picture.result) ? " for the cells shown" : "";
    if (role === "result" || role === "got")
      return `What ${converter} read for ${name} is not known.`;
    if (role.startsWith("index")) return `${name} chooses nothing${scope}.`;
    return `${role === "source" ? "PyTorch" : converter} did not read ${name}${scope}.`;
  };

  return (
    <div class="picture misreads" role="group" aria-label="What each side read">
      <p class="readout" role="status">
        <span>{pointing.spot && <Prose text={say(pointing.spot)} />}</span>
      </p>
      <div class="tensors">
        <GridView
          {...part("source")}
          label="as PyTorch read it"
          used={cellsOf(threads, "source")}
        />
        <GridView
          {...part("converter")}
          label={`as ${converter} read it`}
          used={cellsOf(threads, "converter")}
          flagged={cellsOf(wrong, "converter")}
        />
        {reads.some((read) => !read.position) && (
          <GridView {...part("outside")} label="Outside the buffer" flagged={new Set([0])} />
        )}
        {picture.indices.map((_, i) => (
          <GridView {...part(indexRole(i))} />
        ))}
        <div class="together">
          <GridView {...part("result")} label="in PyTorch" />
          <GridView {...part("got")} label={`in ${converter}`} flagged={cellsOf(wrong, "got")} />
        </div>
      </div>
      <p class="key">
        <Swatch used>read</Swatch>
        <Swatch>not read</Swatch>
        <Swatch used flagged>{`${converter} read the wrong element`}</Swatch>
        <Numbering grid={picture.source} />
      </p>
    </div>
  );
}
