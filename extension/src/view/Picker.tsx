/** The converter and lowerings pickers, which convert the program again in the kernel. */
import type { ComponentChild } from "preact";
import { useState } from "preact/hooks";

import type { Report } from "#model";
import type { Kernel, Offer } from "./kernel";

interface Pick {
  picker: "converter" | "lowerings" | "keywords";
  value: string;
}

export interface Rerun {
  pending?: Pick;
  error?: string;
  start: (pick: Pick, name: string, work: Promise<void>) => void;
}

export function useRerun(): Rerun {
  const [state, setState] = useState<Omit<Rerun, "start">>({});
  const start: Rerun["start"] = (pick, name, work) => {
    setState({ pending: pick });
    // Only the latest request may end the wait.
    const finish = (error?: string) => setState((now) => (now.pending === pick ? { error } : now));
    work.then(
      () => finish(),
      (error: Error) => finish(`Could not switch to ${name}. ${error.message}`),
    );
  };
  return { ...state, start };
}

interface Props {
  kernel: Kernel;
  report: Report;
  rerun: Rerun;
}

const pendingIn = ({ pending }: Rerun, picker: Pick["picker"]) =>
  pending?.picker === picker ? pending.value : undefined;

/** One that is not available can be picked too: the kernel then says what to install. */
const option = ({ key, converter, lack }: Offer) => (
  <option key={key} value={key} title={lack ?? undefined}>
    {lack ? `${converter} (not available)` : converter}
  </option>
);

function ConverterPicker({ kernel, report, rerun }: Props) {
  const { name } = report.converter;
  const live = kernel.converters?.offers.length ? kernel.converters : null;
  const offers = live?.offers ?? [{ key: name, converter: name, place: "", lack: null }];
  const places = [...new Set(offers.map(({ place }) => place))];
  const value = pendingIn(rerun, "converter") ?? live?.current ?? name;
  const pick = (key: string) => {
    const offer = offers.find((each) => each.key === key);
    if (live && offer)
      rerun.start({ picker: "converter", value: key }, offer.converter, live.pick(key));
  };
  return (
    <label>
      Converter
      <select value={value} disabled={!live} onChange={(event) => pick(event.currentTarget.value)}>
        {places.map((place) => {
          const options = offers.filter((offer) => offer.place === place).map(option);
          return place ? <optgroup label={place}>{options}</optgroup> : options;
        })}
      </select>
    </label>
  );
}

function LoweringsPicker({ kernel, report: { lowerings }, rerun }: Props) {
  const choices = new Set([...(kernel.choices ?? []), lowerings.name]);
  const pick = (value: string) => {
    if (kernel.rerun) rerun.start({ picker: "lowerings", value }, value, kernel.rerun(value));
  };
  return (
    <label>
      Lowerings
      <select
        value={pendingIn(rerun, "lowerings") ?? lowerings.name}
        // The converter that is on its way may take none.
        disabled={!kernel.rerun || pendingIn(rerun, "converter") !== undefined}
        title={lowerings.description}
        onChange={(event) => pick(event.currentTarget.value)}
      >
        {[...choices].map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Pickers({ children, ...props }: Props & { children: ComponentChild }) {
  const { kernel, report, rerun } = props;
  const { converters, off } = kernel;
  const place = converters?.offers.find(({ key }) => key === converters.current)?.place;
  return (
    <div class="picker">
      <div>
        {(off || converters) && <ConverterPicker {...props} />}
        {report.takes_lowerings && <LoweringsPicker {...props} />}
        {children}
      </div>
      <p role="status" class={rerun.pending ? "busy" : undefined}>
        {off ?? (rerun.pending ? "Converting and checking…" : place)}
      </p>
    </div>
  );
}
