/** What to run and where, the buttons, and a line on what is happening. */
import type { ComponentChild } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { Node } from "#model";
import { infoOf, outlook } from "./order";
import type { Order, Runs } from "./runs";

const TARGETS = ["auto", "cpu", "cuda", "opencl"];
const STATES = { runs: "", compiles: " (compiles only)", unavailable: " (unavailable)" };

interface FieldProps {
  label: string;
  value: string;
  /** Each value with its words. */
  options: [string, string][];
  onPick: (value: string) => void;
}

function Field({ label, value, options, onPick }: FieldProps) {
  return (
    <label>
      <span>{label}</span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onPick(event.currentTarget.value)}
      >
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

function Elapsed({ since }: { since: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = window.setInterval(() => setNow(Date.now()), 250);
    return () => window.clearInterval(timer);
  }, []);
  // Hidden from screen readers, which would announce every second.
  return <span aria-hidden="true"> {Math.floor(Math.max(0, now - since) / 1000)} s</span>;
}

function Happening({ runs }: { runs: Runs }): ComponentChild {
  const now = runs.activity.value;
  if (!now) return null;
  if (now.is === "cancelled") return <strong>Cancelled.</strong>;
  if (now.is === "failed") {
    return (
      <span class="run-error">
        <strong>Could not run it.</strong> {now.text}
      </span>
    );
  }
  return (
    <span class="working">
      {now.text}
      <Elapsed since={now.since} />
    </span>
  );
}

interface Props {
  runs: Runs;
  order: Order;
  /** The selected op, if it is one that can run alone. */
  op: Node | undefined;
  /** Those of the report on screen. */
  lowerings: string;
}

export function Controls({ runs, order, op, lowerings }: Props) {
  useEffect(() => void runs.findTargets(), [runs]);
  const targets = runs.targets.value;
  const choice = runs.choice.value;
  const where = outlook(order, targets);
  const canRun = !runs.underWay && where.state !== "unavailable";

  const targetText = (name: string) => {
    const info = order.remote ? undefined : infoOf(targets, name);
    return name + (!info ? "" : name === "auto" ? ` (${info.name})` : STATES[info.state]);
  };
  const offered = new Set(["stock", "repaired", lowerings, order.lowerings]);
  const same = (names: string[]) => names.map((name): [string, string] => [name, name]);
  const subjects: [string, string][] = [["program", "Whole program"]];
  if (op) subjects.unshift(["op", "This op"]);

  return (
    <form
      class="run-controls"
      onSubmit={(event) => {
        event.preventDefault();
        if (canRun) void runs.start(order);
      }}
    >
      <div class="run-fields">
        <Field
          label="Compile"
          value={order.node === null ? "program" : "op"}
          options={subjects}
          onPick={(value) => runs.choose({ whole: value === "program" })}
        />
        <Field
          label="Lowerings"
          value={order.lowerings}
          options={same(runs.lowerings.filter((name) => offered.has(name)))}
          onPick={(name) => runs.choose({ lowerings: name === lowerings ? "" : name })}
        />
        <Field
          label="Target"
          value={order.target}
          options={TARGETS.map((name) => [name, targetText(name)])}
          onPick={(target) => runs.choose({ target })}
        />
        {order.target === "cuda" && (
          <Field
            label="Architecture"
            value={choice.arch}
            options={[["", "default"], ...same(infoOf(targets, "cuda")?.architectures ?? [])]}
            onPick={(arch) => runs.choose({ arch })}
          />
        )}
        <label>
          <span>Remote</span>
          <input
            value={choice.remote}
            placeholder="host:port"
            title="A TVM RPC server. Leave it empty for this machine."
            spellcheck={false}
            autocomplete="off"
            onInput={(event) => runs.choose({ remote: event.currentTarget.value })}
          />
        </label>
      </div>
      {/* Not `disabled`, which would drop the focus from a button that was just pressed. */}
      <div class="run-buttons">
        <button type="submit" class="action primary" aria-disabled={!canRun}>
          Run
        </button>
        <button
          type="button"
          class="action"
          aria-disabled={runs.underWay?.is !== "running"}
          onClick={() => runs.cancel()}
        >
          Cancel
        </button>
      </div>
      <div class="run-lines">
        <p class="run-outlook" data-state={where.state}>
          {where.text}
        </p>
        <p class="run-activity" role="status">
          <Happening runs={runs} />
        </p>
      </div>
    </form>
  );
}
