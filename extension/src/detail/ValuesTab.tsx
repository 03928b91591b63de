/** PyTorch's values against the converter's, or the reason that they were not compared. */
import { KIND_WORDS, type Values, type Window } from "#model";
import { count, number } from "../report/format";
import { isGiven } from "../report/lookup";
import { Mark } from "../view/Mark";
import type { SubjectProps } from "./Account";

function whyUnchecked({ lookup, node, findings }: SubjectProps): string {
  const gaps = node ? lookup.gapsOf(node) : [];
  const [finding] = findings;
  if (gaps.length) return gaps.map((gap) => gap.reason).join("; ");
  if (finding) return `there was nothing to compare (${KIND_WORDS[finding.kind]}).`;
  if (node && isGiven(node)) return "both sides are given this value.";
  if (lookup.isDraft) return "the check has not come this far.";
  if (node?.causes.length) return `it inherits a bad input from ${node.causes.join(", ")}.`;
  if (lookup.report.check === "shapes") return 'check="shapes" runs nothing.';
  if (node?.role === "output") return "the whole program was not run.";
  if (node?.indexing) return "this op was not run.";
  return "this op does no indexing and was not run alone. The output node has the whole program's result.";
}

/** The subscript that takes the window out of the result, such as "[0, 2:6, 0:8]". */
function subscript({ origin, expected }: Window): string {
  const sizes = [expected.length, expected[0]?.length ?? 0];
  const terms = origin.map((start, axis) => {
    const size = sizes[axis - origin.length + 2];
    return size === undefined ? start : `${start}:${start + size}`;
  });
  return terms.length ? `[${terms.join(", ")}]` : "";
}

function Grid(props: { label: string; window: Window; side: "expected" | "actual" }) {
  const { origin, differs } = props.window;
  const rows = props.window[props.side];
  const [top, left] = [origin.at(-2), origin.at(-1)];
  return (
    <table class="grid" data-side={props.side}>
      <caption>
        {props.label} <code>{subscript(props.window)}</code>
      </caption>
      <tbody>
        {left !== undefined && (
          <tr>
            {top !== undefined && <th />}
            {rows[0]?.map((_, j) => (
              <th scope="col">{left + j}</th>
            ))}
          </tr>
        )}
        {rows.map((row, i) => (
          <tr>
            {top !== undefined && <th scope="row">{top + i}</th>}
            {row.map((value, j) => (
              <td>{differs[i]?.[j] ? <mark>{value}</mark> : value}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Mismatches({ values, converter }: { values: Values; converter: string }) {
  return (
    <table class="mismatches">
      <caption>
        {values.first.length < values.differing ? "First mismatches" : "Mismatches"}
      </caption>
      <tbody>
        <tr>
          <th scope="col">Position</th>
          <th scope="col">PyTorch</th>
          <th scope="col">{converter}</th>
        </tr>
        {values.first.map(({ position, expected, actual }) => (
          <tr>
            <td>[{position.join(", ")}]</td>
            <td>{expected}</td>
            <td>{actual}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function tally({ total, differing }: Values): string {
  const all = count(total, "element");
  if (differing) return `${number(differing)} of ${all} ${differing === 1 ? "differs" : "differ"}.`;
  if (!total) return "Both results are empty.";
  return total === 1 ? "The one element matches." : `All ${all} match.`;
}

export function ValueTables({ values, converter }: { values: Values; converter: string }) {
  return (
    <div class="tables">
      {values.window && <Grid label="PyTorch" window={values.window} side="expected" />}
      {values.window && <Grid label={converter} window={values.window} side="actual" />}
      {values.first.length > 0 && <Mismatches values={values} converter={converter} />}
    </div>
  );
}

export function ValuesTab(props: SubjectProps) {
  const { lookup, node, findings } = props;
  const values = findings.find((finding) => finding.values)?.values ?? node?.values;
  const converter = lookup.report.converter.label;
  if (!values) {
    return (
      <div class="values">
        <p class="tally">
          <Mark status="unchecked" />
          <span>
            <strong>Values not compared:</strong> {whyUnchecked(props)}
          </span>
        </p>
      </div>
    );
  }
  const scope =
    node && node.role !== "output" ? "This op alone, on PyTorch's inputs" : "The whole program";
  return (
    <div class="values" tabIndex={0}>
      <p class="tally">
        <Mark status={values.differing ? "finding" : "ok"} />
        <span>
          <strong>{tally(values)}</strong> {scope}, compared {values.rule}.
        </span>
      </p>
      <ValueTables values={values} converter={converter} />
    </div>
  );
}
