/** The two shapes, one over the other, with matching axes in one column. */
import type { AxisPair, Finding, Node, Report, Shape, ValueType } from "#model";
import { converterSide, dimText, typesText } from "../report/format";

type Side = "expected" | "actual";

interface Aligned {
  axes: AxisPair[];
  expected: Shape;
  actual: Shape;
}

function aligned(node: Node, findings: Finding[]): Aligned | null {
  const shapeOf = (types: ValueType[] | null) => (types?.length === 1 ? types[0]!.shape : null);
  const { axes, expected, actual } = findings.find((f) => f.expected && f.actual) ?? {
    axes: node.axes,
    expected: shapeOf(node.expected),
    actual: shapeOf(node.actual),
  };
  return axes.length && expected && actual ? { axes, expected, actual } : null;
}

function Axes({ diff, side }: { diff: Aligned; side: Side }) {
  const shape = diff[side];
  return (
    <>
      <td class="bracket">(</td>
      {diff.axes.map((pair) => {
        const axis = pair[side];
        if (axis === null) return <td class="axis absent" aria-label="no such axis" />;
        const text = dimText(shape[axis]);
        return (
          <td class="axis" title={`axis ${axis}`}>
            {pair.differs ? <mark>{text}</mark> : text}
            <span class="comma">{(axis < shape.length - 1 || shape.length === 1) && ","}</span>
          </td>
        );
      })}
      <td class="bracket">)</td>
    </>
  );
}

function legend({ expected, actual }: Aligned): string {
  const dims = [...expected, ...actual];
  const keys = [
    dims.includes("?") && "? depends on the data",
    dims.includes(null) && "_ is unknown",
  ];
  return keys.filter(Boolean).join(" · ");
}

interface Props {
  node: Node;
  findings: Finding[];
  report: Report;
}

export function ShapeDiff({ node, findings, report }: Props) {
  const diff = aligned(node, findings);
  // A converter with no graph tells no types, which is not the same as giving no result.
  const isKnown = report.bindings.length > 0 || node.actual !== null || diff !== null;
  const dtypeDiffers = findings.some((finding) => finding.kind === "dtype");
  const row = (label: string, side: Side) => {
    const types = node[side];
    const dtype = types?.length === 1 ? types[0]!.dtype : "";
    const whole = types ? typesText(types) : "no result";
    const marked = (text: string, differs: boolean) => (differs ? <mark>{text}</mark> : text);
    return (
      <tr data-side={side}>
        <th scope="row">{label}</th>
        {diff ? (
          <>
            <Axes diff={diff} side={side} />
            <td class="dtype">{marked(dtype, dtypeDiffers)}</td>
          </>
        ) : (
          <td class={types ? "whole" : "whole dtype"}>
            {marked(whole, dtypeDiffers || node.match === "diverge")}
          </td>
        )}
      </tr>
    );
  };
  return (
    <div class="shapes">
      <table aria-label="Shapes">
        <tbody>
          {row("PyTorch", "expected")}
          {isKnown && row(converterSide(report), "actual")}
        </tbody>
      </table>
      {diff && <small>{legend(diff)}</small>}
    </div>
  );
}
