/** The evidence for a run's verdict, its times and its kernels. Whatever is wrong comes first. */
import type { ComponentChild } from "preact";

import type { Finding, Report, RunRecord, Values } from "#model";
import { tally, ValueTables } from "../detail/ValuesTab";
import { shapeText } from "../report/format";
import { Kernels } from "./Kernels";
import { Times } from "./Times";

function Fault({ finding, record }: { finding: Finding; record: RunRecord }) {
  const { kind, node, op, source, expected, actual, detail } = finding;
  // A whole program's fault may be that of one op in it.
  const elsewhere = record.node === null && op !== "output" && node;
  return (
    <>
      {elsewhere && (
        <p>
          At <code>{node}</code>
          {source && (
            <>
              , <code>{source.expression || source.text}</code> in {source.label}:{source.line}
            </>
          )}
          .
        </p>
      )}
      {kind === "shape" && expected && actual && (
        <p>
          PyTorch's shape is <code>{shapeText(expected)}</code>, and the kernel's{" "}
          <code>{shapeText(actual)}</code>.
        </p>
      )}
      {detail && (
        <details>
          <summary>Full error</summary>
          <pre>{detail}</pre>
        </details>
      )}
    </>
  );
}

function Elements({ values, converter }: { values: Values; converter: string }) {
  return (
    <section aria-label="Values">
      <h4>
        Values{" "}
        <span class="remark">
          {tally(values)} Compared {values.rule}.
        </span>
      </h4>
      <ValueTables values={values} converter={converter} />
    </section>
  );
}

interface Props {
  record: RunRecord;
  report: Report;
  offer: ComponentChild;
}

export function Result({ record, report, offer }: Props) {
  const { finding, matches, notes } = record;
  const converter = report.converter.label;
  const values = record.values ?? finding?.values;
  // Elements that agree are no evidence for a verdict of another kind.
  const differing = values && values.differing > 0 && (
    <Elements values={values} converter={converter} />
  );
  const agreeing = matches && values?.window && <Elements values={values} converter={converter} />;
  return (
    <div class="run-result" tabIndex={0}>
      {finding && <Fault finding={finding} record={record} />}
      {notes.map((note) => (
        <p class="remark">{note}</p>
      ))}
      {differing}
      {finding && offer}
      <Times record={record} converter={converter} />
      <Kernels record={record} />
      {agreeing}
    </div>
  );
}
