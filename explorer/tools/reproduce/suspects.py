"""Ties a report to the sketch of its program: the step behind a finding, and the dynamic axes."""

import dataclasses

from explorer.capture.captured import Captured
from explorer.capture.graph import node_type
from explorer.report.model import Finding, Report
from explorer.tools.reproduce.sketch import AUTO, Sketch, Step

_MOST = 3


def suspects(sketch: Sketch, report: Report, finding: Finding) -> list[int]:
    """The places of the steps that may have made the finding's node, the likeliest first."""
    node = next((node for node in report.nodes if node.name == finding.node), None)
    ops = [op for op in ((node.op, node.origin) if node else ()) if op]
    names = {part.strip("_") for op in ops for part in op.replace("::", ".").split(".")}

    def likeness(step: Step) -> tuple[bool, ...]:
        here, there = step.source, finding.source
        on_line = bool(here and there and (here.file, here.line) == (there.file, there.line))
        named = step.name.strip("_") in names
        return on_line and here == there, on_line, named, step.shape == finding.expected

    scores = {p: likeness(step) for p, step in enumerate(sketch.steps) if not step.is_number}
    likely = [place for place, score in scores.items() if any(score[:3])]
    best = [place for place in likely if scores[place] == max(scores.values())]
    if not node or not best:
        return best[:_MOST]
    # A line in a loop made several nodes and several steps, in the same order.
    twins = [n.name for n in report.nodes if (n.source, n.op) == (node.source, node.op)]
    guess = best[(2 * twins.index(node.name) + 1) * len(best) // (2 * len(twins))]
    likely.sort(key=lambda place: abs(place - guess))
    return sorted(likely, key=scores.__getitem__, reverse=True)[:_MOST]


def with_dynamic_axes(sketch: Sketch, captured: Captured) -> Sketch:
    graph, symbols = captured.graph, captured.symbols
    inputs = [n for n in graph.nodes if n.op == "placeholder"] if graph else []
    types = [node_type(node) for node in inputs if graph and node.name not in graph.weights]
    declared = {}
    tensors = (each for each in types if each.is_tensor)
    for var, each in zip(sketch.operands, tensors, strict=False):
        dims = {}
        for axis, size in enumerate(each.dims or ()):
            if size in symbols.names:
                low, high = symbols.ranges[size].lower, symbols.ranges[size].upper
                bounds = f", min={low}" * bool(low > 2) + f", max={high}" * bool(high.is_Integer)
                dims[axis] = f"Dim({str(symbols.names[size])!r}{bounds})"
            elif size is not None and not size.is_Integer:
                dims[axis] = AUTO
        declared[var] = dims
    return sketch.with_operands(
        lambda var, operand: dataclasses.replace(operand, dynamic=declared.get(var, {}))
    )
