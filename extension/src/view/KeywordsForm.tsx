/** The fields for the converter's options and runtime, which convert the program again. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Kernel, Keywords } from "./kernel";
import type { Rerun } from "./Picker";

const FIELDS = [
  ["options", "Options", "key=value, … for the converter's own call"],
  ["runtime", "Runtime", "key=value, … for what builds and runs it"],
] as const;

interface Props {
  keywords: NonNullable<Kernel["keywords"]>;
  rerun: Rerun;
}

export function KeywordsForm({ keywords: { current, apply }, rerun }: Props) {
  const [edits, setEdits] = useState<Keywords>({});
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector("input")?.focus({ preventScroll: true }), []);
  const typed = { ...current, ...edits };
  const submit = (event: Event) => {
    event.preventDefault();
    rerun.start({ picker: "keywords", value: "" }, "these options", apply(typed));
  };
  return (
    <form class="keywords" ref={form} onSubmit={submit}>
      {FIELDS.filter(([name]) => name in current).map(([name, label, hint]) => (
        <label key={name}>
          {label}
          <input
            type="text"
            autocomplete="off"
            spellcheck={false}
            placeholder={hint}
            value={typed[name]}
            onInput={(event) => setEdits({ ...edits, [name]: event.currentTarget.value })}
          />
        </label>
      ))}
      <button type="submit" disabled={Boolean(rerun.pending)}>
        Apply
      </button>
    </form>
  );
}
