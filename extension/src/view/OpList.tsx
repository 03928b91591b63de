/** The findings and the indexing ops, or what a search has found, as a list box. */
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { number } from "../report/format";
import type { Lookup } from "../report/lookup";
import { type Entry, FINDINGS, type Group, nodeEntry } from "./entries";
import { listKeys, onKeys } from "./keys";
import type { Navigation } from "./navigation";
import { OpRow, type Row } from "./OpRow";
import { search } from "./search";
import { SearchBox } from "./SearchBox";
import { sameSubject, type Target } from "./selection";
import { useScrollWindow } from "./useScrollWindow";

// The heights that ops.css gives them. Only the rows near the visible ones are drawn.
const HEADING = 28;
const ROW = 42;

const STEPPING = "Press n for the next finding and p for the previous. Shift stops at each repeat.";

interface Section {
  title: string;
  /** Of ops, whether or not each has a row. */
  total: number;
  rows: Row[];
}

function sectionsOf(lookup: Lookup, groups: Group[], expanded: ReadonlySet<string>): Section[] {
  const rowsOf = (entry: Entry): Row[] => {
    if (!entry.repeats.length) return [{ entry }];
    const isOpen = expanded.has(entry.op);
    const repeats = isOpen ? entry.repeats.map((node) => nodeEntry(lookup, node)) : [];
    return [
      { entry, isOpen },
      ...repeats.map((each) => ({ entry: each, head: entry, placed: true })),
    ];
  };
  return groups.map(({ title, entries }) => ({
    title,
    total: entries.reduce((sum, { repeats }) => sum + 1 + repeats.length, 0),
    rows: entries.flatMap(rowsOf),
  }));
}

function matches(lookup: Lookup, query: string): Section[] {
  const rows = search(lookup, query).map((node) => ({
    entry: nodeEntry(lookup, node),
    placed: true,
  }));
  return [{ title: rows.length ? "Matches" : "No match", total: rows.length, rows }];
}

/** A row whose repeats are not listed stands for them too. */
const standsFor = ({ entry, isOpen }: Row, target: Target | null) =>
  sameSubject(target, entry.target) ||
  (isOpen === false && !!target?.node && entry.repeats.includes(target.node));

interface Props {
  lookup: Lookup;
  groups: Group[];
  navigation: Navigation;
}

export function OpList({ lookup, groups, navigation }: Props) {
  const { selection } = navigation;
  const [query, expanded] = [navigation.query.value.trim(), navigation.expanded.value];
  const sections = useMemo(
    () => (query ? matches(lookup, query) : sectionsOf(lookup, groups, expanded)),
    [lookup, groups, query, expanded],
  );
  const rows = useMemo(() => sections.flatMap((section) => section.rows), [sections]);
  const [selected, hovered] = [selection.selected.value, selection.hovered.value];
  const at = useMemo(() => rows.findIndex((row) => standsFor(row, selected)), [rows, selected]);

  let before = 0;
  const placed = sections.map((section, i) => {
    const first = before;
    before += section.rows.length;
    return { ...section, first, top: (i + 1) * HEADING + first * ROW };
  });

  const box = useRef<HTMLDivElement>(null);
  const [top, bottom] = useScrollWindow(box);
  useLayoutEffect(() => box.current!.scrollTo(0, 0), [query]);
  useLayoutEffect(() => {
    const list = box.current!;
    const section = placed.findLast(({ first }) => first <= at);
    if (!section || !list.clientHeight) return;
    const y = section.top + (at - section.first) * ROW;
    list.scrollTop = Math.max(Math.min(list.scrollTop, y - HEADING), y + ROW - list.clientHeight);
  }, [selection.moves, query]);

  const select = (index: number) => selection.select(rows[index]!.entry.target);
  const step = (by: number) => {
    if (rows.length) select((Math.max(at, by < 0 ? 0 : -1) + by + rows.length) % rows.length);
  };
  const expand = (row: Row | undefined, open: boolean) => {
    const entry = row?.head ?? row?.entry;
    if (entry?.repeats.length) navigation.expand(entry.op, open);
  };
  const keys = [
    listKeys(at, rows.length, select),
    onKeys({ ArrowRight: () => expand(rows[at], true), ArrowLeft: () => expand(rows[at], false) }),
  ];
  return (
    <div class="ops">
      {lookup.report.nodes.length > 0 && <SearchBox query={navigation.query} step={step} />}
      <div
        ref={box}
        class="op-rows"
        role="listbox"
        aria-label="Ops"
        aria-activedescendant={at < 0 ? undefined : `op-${at}`}
        tabIndex={0}
        onKeyDown={(event) => keys.forEach((handle) => handle(event))}
      >
        {placed.map(({ title, total, rows, first, top: start }) => {
          const within = (y: number) =>
            Math.max(0, Math.min(rows.length, Math.ceil((y - start) / ROW)));
          const [from, to] = [within(top), within(bottom)];
          return (
            <div key={title} role="group" aria-label={title}>
              <h3 role="presentation">
                {title}
                {title === FINDINGS && total > 1 && (
                  <span class="hint" title={STEPPING}>
                    <kbd>n</kbd> <kbd>p</kbd>
                  </span>
                )}
                {total > (query ? 0 : 1) && <span class="total">{number(total)}</span>}
              </h3>
              <div style={{ paddingTop: `${from * ROW}px`, height: `${rows.length * ROW}px` }}>
                {rows.slice(from, to).map((row, i) => (
                  <OpRow
                    {...row}
                    key={from + i}
                    id={`op-${first + from + i}`}
                    selected={first + from + i === at}
                    hovered={standsFor(row, hovered)}
                    selection={selection}
                    toggle={() => expand(row, !row.isOpen)}
                  />
                ))}
              </div>
            </div>
          );
        })}
        {query && !rows.length && (
          <p class="empty">
            Try an op, a module, a shape such as <code>(2, 8)</code> or a line such as{" "}
            <code>:42</code>.
          </p>
        )}
      </div>
    </div>
  );
}
