/** The line that says what the pointed cell has to do with the others. Code is in backticks. */
import type { Grid, Lesson, Link, Picture } from "#model";
import { count } from "../report/format";
import { cellName, isElided, positionOf, subscript } from "./cells";
import type { Spot } from "./pointing";

const LISTED = 3;

const valued = (grid: Grid, cell: number) => `${cellName(grid, cell)} = ${grid.cells[cell]}`;

const some = (items: string[]) =>
  items.slice(0, LISTED).join(", ") + (items.length > LISTED ? ", …" : "");

/** Where a link reads or writes, and in which grid. */
function placeOf({ source, result }: Picture, action: Lesson["action"], link: Link) {
  if (action === "write") return positionOf(result, link.result);
  return link.source === null ? null : positionOf(source, link.source);
}

/**
 * The source axis that each index grid addresses. The format does not say, so it is the one axis
 * on which every link agrees with the grid's entries; undefined where there is not just one.
 */
function addressedAxes(picture: Picture, action: Lesson["action"]): (number | undefined)[] {
  const { source, indices, links } = picture;
  const candidates = indices.map((grid) => (grid.is_mask ? [] : [...source.axes.keys()]));
  for (const link of links) {
    const place = placeOf(picture, action, link);
    if (!place) continue;
    for (const [grid, cell] of link.entries) {
      const entry = Number(indices[grid]!.cells[cell]);
      candidates[grid] = candidates[grid]!.filter(
        (axis) => place[axis] === (entry < 0 ? entry + (source.axes[axis]!.size ?? NaN) : entry),
      );
    }
  }
  const only = candidates.map((axes) => (axes.length === 1 ? axes[0] : undefined));
  return only.map((axis) => (only.indexOf(axis) === only.lastIndexOf(axis) ? axis : undefined));
}

export class Readout {
  private readonly axes: (number | undefined)[];

  constructor(
    private readonly picture: Picture,
    private readonly action: Lesson["action"],
    private readonly grids: Record<string, Grid>,
  ) {
    this.axes = addressedAxes(picture, action);
  }

  /** What to say of a spot, given the links that run through it. */
  of(spot: Spot, links: Link[]): string {
    const { source, result } = this.picture;
    const writes = this.action === "write";
    const grid = this.grids[spot.role]!;
    const subject = `\`${valued(grid, spot.cell)}\``;
    const [first] = links;
    if (!first) return `${subject} ${this.idle(spot)}`;
    if (links.length === 1) return writes ? this.write(first) : this.read(first);
    const targets = [...new Set(links.map((link) => link.result))];
    if (writes && (spot.role === "source" || spot.role === "result")) {
      const place = subscript(source.name, positionOf(result, first.result));
      const writers = some(links.map((link) => this.writer(link)));
      return `\`${place}\` ${this.change(first)}. These writes collide on it: ${writers}`;
    }
    const name = (cell: number) =>
      writes ? subscript(source.name, positionOf(result, cell)) : cellName(result, cell);
    const verb = grid === source ? "is read into" : spot.role === "value" ? "goes to" : "chooses";
    const extent = count(targets.length, "cell") + (isElided(result) ? " of those shown" : "");
    return `${subject} ${verb} ${extent}: ${some(targets.map((cell) => `\`${name(cell)}\``))}`;
  }

  private idle({ role, cell }: Spot): string {
    const grid = this.grids[role]!;
    const partial = isElided(this.picture.result);
    if (role.startsWith("index")) {
      if (grid.cells[cell] === "False") return "chooses nothing.";
      return partial ? "chooses none of the cells shown." : "chooses nothing.";
    }
    if (role === "value") return partial ? "goes to none of the cells shown." : "is not used.";
    if (this.action === "write") return "is not written.";
    if (role === "result") return "";
    return partial ? "is read into none of the cells shown." : "is not read.";
  }

  /** `x[0, p[1]=3, 2]`, and the entries that could not be put in their place. */
  private address(link: Link): { code: string | null; chosen: string } {
    const { source, indices } = this.picture;
    const terms: (number | string)[] | null = placeOf(this.picture, this.action, link);
    const apart = [];
    for (const [index, cell] of link.entries) {
      const grid = indices[index]!;
      const axis = this.axes[index];
      if (!terms || axis === undefined || typeof terms[axis] !== "number") {
        apart.push(`\`${valued(grid, cell)}\``);
        continue;
      }
      const entry = grid.cells[cell]!;
      const wrapped = Number(entry) < 0 ? `→${terms[axis]}` : "";
      terms[axis] = `${cellName(grid, cell)}=${entry}${wrapped}`;
    }
    const chosen = apart.length ? `, chosen by ${[...new Set(apart)].join(" and ")}` : "";
    return { code: terms && subscript(source.name, terms), chosen };
  }

  private read(link: Link): string {
    const { source, result } = this.picture;
    const { code, chosen } = this.address(link);
    const own = valued(result, link.result);
    if (link.source === null)
      return `\`${own}\` is from a part of \`${source.name}\` not shown${chosen}`;
    const value = result.cells[link.result];
    // `nonzero` gives an element's coordinates, not the element.
    if (value !== source.cells[link.source]) {
      return `\`${own}\` comes from \`${valued(source, link.source)}\`${chosen}`;
    }
    return `\`${cellName(result, link.result)} = ${code} = ${value}\`${chosen}`;
  }

  private write(link: Link): string {
    const { code, chosen } = this.address(link);
    const value = this.valueOf(link);
    return `\`${code}\` ${this.change(link)}${value ? `, with ${value}` : ""}${chosen}`;
  }

  private valueOf({ value: cell }: Link): string | null {
    const { value } = this.picture;
    if (!value || cell === null) return null;
    // A literal is its own name.
    return `\`${value.cells[cell] === value.name ? value.name : valued(value, cell)}\``;
  }

  /** One of several writes to a cell. */
  private writer(link: Link): string {
    const { indices } = this.picture;
    const by = link.entries.map(([grid, entry]) => `\`${cellName(indices[grid]!, entry)}\``);
    const what = this.valueOf(link) ?? "a value not shown";
    return by.length ? `${what} by ${by.join(" and ")}` : what;
  }

  private change(link: Link): string {
    const { source, result } = this.picture;
    const before = link.source === null ? "" : ` from \`${source.cells[link.source]}\``;
    return `goes${before} to \`${result.cells[link.result]}\``;
  }
}
