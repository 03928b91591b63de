"""Whether two reports ran an op on the same inputs. On others, its fault may just not show."""

import re
from itertools import product

from explorer.report.model import Finding, Node, Report

_NEEDS_DATA = "value", "run", "crash"  # the kinds of finding that other elements can hide
_ONE_INTEGER = re.compile(r"\w+\[(?::, )*(-?\d+)\]")

_Indices = dict[tuple[int, tuple[int, ...]], str]


def needs_data(finding: Finding) -> bool:
    return finding.kind in _NEEDS_DATA


def difference(
    faulty: Report, xs: list[Node], findings: list[Finding], sound: Report, ys: list[Node]
) -> str | None:
    """What differs, of all that the findings on `xs` may depend on. `ys` are their partners."""
    here, there = faulty.examples, sound.examples
    if here and there and here.numbers != there.numbers:
        return "arguments"
    mine, theirs = _integers(faulty, xs), _integers(sound, ys)
    if len(mine) == len(theirs) == 1 and mine != theirs:  # such as a global that has changed
        return "indices"
    names = {finding.node for finding in findings if needs_data(finding)}
    for x in (node for node in xs if node.name in names):
        drawn = _indices(faulty, x)
        shown = [other for y in ys if (other := _indices(sound, y)).keys() & drawn.keys()]
        if shown and not any(_alike(drawn, other) for other in shown):
            return "indices"
        if here and there and here.integers != there.integers:
            return "indices"
        if here and there and here.floats != there.floats and not _only_moves_floats(faulty, x):
            return "inputs or weights"
    return None


def _integers(report: Report, nodes: list[Node]) -> list[str]:
    written = (report.lessons[n.lesson].expression for n in nodes if n.lesson is not None)
    return [found[1] for found in map(_ONE_INTEGER.fullmatch, written) if found]


def _only_moves_floats(report: Report, op: Node) -> bool:
    """Whether it is an indexing op, with no index or mask that is computed from floats."""
    named = {node.name: node for node in report.nodes}
    pending = {name for name in op.inputs if not _has_floats(named[name])}
    for node in reversed(report.nodes):
        if node.name in pending:
            if _has_floats(node):
                return False
            pending.update(node.inputs)
    return op.indexing


def _has_floats(node: Node) -> bool:
    return any("float" in (each.dtype or "") for each in node.expected)


def _alike(here: _Indices, there: _Indices) -> bool:
    return all(here[place] == there[place] for place in here.keys() & there.keys())


def _indices(report: Report, node: Node) -> _Indices:
    """The elements of the op's index tensors that its lesson shows, by tensor and position."""
    picture = None if node.lesson is None else report.lessons[node.lesson].picture
    return {
        (number, position): cell
        for number, grid in enumerate(picture.indices if picture else [])
        if not grid.made_up
        for position, cell in zip(product(*grid.shown), grid.cells, strict=True)
    }
