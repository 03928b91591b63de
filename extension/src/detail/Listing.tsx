/** Numbered, highlighted code. A long text is shown a few hundred lines at a time. */
import type { ComponentChild, HTMLAttributes } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { count, number } from "../report/format";
import { reveal } from "../view/reveal";
import { type Language, type Token, tokens } from "./tokens";

const PAGE = 100;
const LONGEST = 600; // characters. A model's signature lists every weight on one line

interface Props {
  label: string;
  text: string;
  language?: Language;
  /** For an excerpt, the number to show beside each line. */
  numbers?: (number | "")[];
  /** The line to bring into view, from 1. */
  focus?: number;
  /** Handlers and attributes for a line. */
  line?: (number: number) => HTMLAttributes<HTMLDivElement> | undefined;
  /** Draws a name as something more than text. It must stay the same function. */
  name?: (text: string) => ComponentChild;
}

/** The end of a long line, which is shown on demand and without highlighting. */
function Rest({ text }: { text: string }) {
  const [shown, show] = useState(false);
  if (shown) return <>{text}</>;
  return (
    <button type="button" class="node-link" onClick={() => show(true)}>
      … {count(text.length, "more character")}
    </button>
  );
}

function highlight(line: string, language: Props["language"], name: Props["name"]): ComponentChild {
  const draw = ({ kind, text }: Token) => {
    if (kind === "name") return name?.(text) ?? text;
    return kind === "plain" ? text : <span class={`token-${kind}`}>{text}</span>;
  };
  // Half the indent, as a margin, so that a wrapped line hangs under its own start.
  const indent = line.length - line.trimStart().length;
  const cut = line.indexOf(" ", indent + LONGEST);
  const end = cut < 0 ? indent + 2 * LONGEST : Math.min(cut, indent + 2 * LONGEST);
  return (
    <code style={{ marginLeft: `${indent / 2}ch` }}>
      {tokens(line.slice(indent, end), language).map(draw)}
      {end < line.length && <Rest text={line.slice(end)} />}
    </code>
  );
}

export function Listing({ label, text, language, numbers, focus, line, name }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const lines = useMemo(() => text.trimEnd().split("\n"), [text]);
  const page = Math.floor(Math.min((focus ?? 1) - 1, lines.length) / PAGE);
  const [extra, setExtra] = useState({ page, before: 0, after: 0 });
  const { before, after } = extra.page === page ? extra : { before: 0, after: 0 };
  const start = Math.max(0, (page - 1 - before) * PAGE);
  const end = Math.min(lines.length, (page + 2 + after) * PAGE);
  const code = useMemo(
    () => lines.slice(start, end).map((text) => highlight(text, language, name)),
    [lines, start, end, language, name],
  );

  useLayoutEffect(() => {
    const show = () => reveal(box.current, "[data-current=true]", "middle");
    // The view may be drawn before it is on the page, where nothing has a size yet.
    const observer = new ResizeObserver(show);
    observer.observe(box.current!);
    show();
    return () => observer.disconnect();
  }, [focus]);

  return (
    <div ref={box} class="listing" role="group" aria-label={label} tabIndex={0}>
      {start > 0 && (
        <button type="button" onClick={() => setExtra({ page, before: before + 1, after })}>
          Show more of the {number(start)} lines above
        </button>
      )}
      {code.map((content, i) => {
        const at = start + i + 1;
        return (
          <div key={at} class="line" data-current={at === focus} {...line?.(at)}>
            <span class="line-number">{numbers?.[at - 1] ?? at}</span>
            {content}
          </div>
        );
      })}
      {end < lines.length && (
        <button type="button" onClick={() => setExtra({ page, before, after: after + 1 })}>
          Show more of the {number(lines.length - end)} lines below
        </button>
      )}
    </div>
  );
}
