/** The lines for the user's own conversion script, with a button that copies them. */
import { useRef, useState } from "preact/hooks";

import { Prose } from "../lesson/text";
import type { Script } from "./repair";

interface Props {
  title: string;
  script: Script;
  /** Further buttons. Each says what came of it. */
  actions?: Record<string, () => string>;
}

export function Paste({ title, script, actions = {} }: Props) {
  const code = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState("");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(script.code);
      setOutcome("Copied.");
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(code.current!);
      setOutcome("Selected. Press Ctrl+C or ⌘C to copy.");
    }
  };
  return (
    <section class="paste" aria-label="Lines to paste">
      <div>
        <h4>{title}</h4>
        <span role="status" class="remark">
          {outcome}
        </span>
        <button type="button" class="action" onClick={() => void copy()}>
          Copy
        </button>
        {Object.entries(actions).map(([name, act]) => (
          <button type="button" class="action" onClick={() => setOutcome(act())}>
            {name}
          </button>
        ))}
      </div>
      <pre ref={code}>{script.code}</pre>
      {script.notes.map((note) => (
        <p class="remark">
          <Prose text={note} />
        </p>
      ))}
    </section>
  );
}
