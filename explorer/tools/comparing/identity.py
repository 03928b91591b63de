"""Tells whether two reports are of one program, and if not, names the first difference."""

import itertools
import re
from collections.abc import Iterator

from explorer.converters.registry import CONVERTERS
from explorer.report.model import Node, Report, Source
from explorer.report.shape import ValueType
from explorer.tools.comparing.likeness import could_be_alike, expression, same_types

_NAME = re.compile(r"\b[^\W\d]\w*\b(?![=(])")  # neither a keyword nor the op


def difference(a: Report, b: Report) -> str | None:
    return next(_differences(a, b), None)


def steps(report: Report) -> list[Node]:
    """The nodes that the program itself accounts for. Guards come and go with the exporter."""
    return [node for node in report.nodes if node.role != "guard"]


def same_capture(a: Report, b: Report) -> bool:
    """Whether both graphs are of one kind. A converter's release may decide what is decomposed."""
    entry = CONVERTERS.get(a.converter.name)
    guided = entry is not None and entry.graph.asks_worker and a.versions != b.versions
    from_outside = {bool(each.nodes) and not each.bindings for each in (a, b)}
    unlike = len(from_outside) > 1 and a.graph != b.graph
    return a.converter.name == b.converter.name and not guided and not unlike


def captured_alike(a: Report, b: Report) -> bool:
    """Then one program gives one graph, and any difference between the graphs is the program's."""
    return same_capture(a, b) and a.versions.get("torch") == b.versions.get("torch")


def _differences(a: Report, b: Report) -> Iterator[str]:
    if not a.nodes or not b.nodes:
        if a.title != b.title:
            yield f"a is of {a.title} and b of {b.title}"
        return
    if not same_capture(a, b):
        yield from _across_converters(a, b)
        return
    yield from _in_inputs(a, b)
    if captured_alike(a, b):
        yield from _in_graphs(a, b, arguments=True)
    elif [node.name for node in steps(a)] == [node.name for node in steps(b)]:
        # Releases of torch spell default arguments differently.
        yield from _in_graphs(a, b, arguments=False)
    yield from _in_results(a, b)
    if not captured_alike(a, b):
        yield from _in_sources(a, b)


def _across_converters(a: Report, b: Report) -> Iterator[str]:
    """A capture may reorder inputs, drop unused ones, and fold lines and results away."""
    here, there = _inputs(a), _inputs(b)
    named = {node.name: node for node in there}
    for x in here:
        if (y := named.get(x.name)) and not _fit(x.expected, y.expected):
            yield f"the input {x.name} is {_types(x)} in a and {_types(y)} in b"
    if not _fit(*([t for node in nodes for t in node.expected] for nodes in (here, there))):
        yield f"a takes {', '.join(map(_types, here))} and b takes {', '.join(map(_types, there))}"
    if not _fit(_results(a), _results(b)):
        yield _returns(a, b)
    yield from _in_edits(a, b)


def _fit(here: list[ValueType], there: list[ValueType]) -> bool:
    """Whether each type of the shorter list is in the longer."""
    few, many = sorted((here, there), key=len)
    return all(any(could_be_alike(x, y) for y in many) for x in few)


def _in_edits(a: Report, b: Report) -> Iterator[str]:
    """Each graph may have lines of its own. Two that stand in each other's place are an edit."""
    here, there = _sources(a), _sources(b)
    known = [{source.text for source in sources} for sources in (here, there)]
    only_a = [source for source in here if source.text not in known[1]]
    only_b = [source for source in there if source.text not in known[0]]
    for x, y in itertools.product(only_a, only_b):
        in_place = x.line == y.line and (x.file == y.file or x.label != y.label)
        if in_place or (here[x] and there[y]) or known[0].isdisjoint(known[1]):
            yield f"only a has the line `{x.text}`, and only b has `{y.text}`"


def _sources(report: Report) -> dict[Source, bool]:
    """The places that made its ops, and whether each indexes."""
    nodes = sorted(report.nodes, key=lambda node: node.indexing)
    return {n.source: n.indexing for n in nodes if n.role == "op" and n.source and n.source.text}


def _inputs(report: Report) -> list[Node]:
    return [n for n in report.nodes if n.role == "input" and any(t.is_tensor for t in n.expected)]


def _in_inputs(a: Report, b: Report) -> Iterator[str]:
    here, there = _inputs(a), _inputs(b)
    if len(here) != len(there):
        yield f"a takes {_names(here)} and b takes {_names(there)}"
    for x, y in zip(here, there, strict=False):
        if not same_types(x.expected, y.expected):
            yield f"the input {x.name} is {_types(x)} in a and {_types(y)} in b"


def _in_graphs(a: Report, b: Report, *, arguments: bool) -> Iterator[str]:
    here, there = steps(a), steps(b)
    for x, y, x_call, y_call in zip(here, there, _calls(a), _calls(b), strict=False):
        if x.op != y.op:
            yield f"where a has {_described(x, x.op)}, b has {_described(y, y.op)}"
        elif arguments and x_call != y_call:
            yield f"where a has {_described(x, x.call)}, b has {_described(y, y.call)}"
        elif not same_types(x.expected, y.expected):
            yield f"{_described(x, x.op)} is {_types(x)} in a and {_types(y)} in b"


def _calls(report: Report) -> Iterator[str]:
    """Each step's call, with places in the graph for the names of its inputs."""
    places = {node.name: f"%{place}" for place, node in enumerate(steps(report))}
    for node in steps(report):
        given = {name: places.get(name, "%") for name in node.inputs}
        yield "" if node.role in ("input", "weight") else _renamed(node.call, given)


def _renamed(call: str, names: dict[str, str]) -> str:
    return _NAME.sub(lambda name: names.get(name[0], name[0]), call)


def _in_results(a: Report, b: Report) -> Iterator[str]:
    if not same_types(_results(a), _results(b)):
        yield _returns(a, b)


def _results(report: Report) -> list[ValueType]:
    # The fallback capture returns tensors only.
    return [t for n in report.nodes if n.role == "output" for t in n.expected if t.is_tensor]


def _returns(a: Report, b: Report) -> str:
    first, second = (", ".join(map(str, _results(each))) or "no tensor" for each in (a, b))
    return f"a returns {first} and b returns {second}"


def _in_sources(a: Report, b: Report) -> Iterator[str]:
    """One graph may lack a line that was folded away. A line of its own in each is an edit."""
    here, there = _lines_missing_from(b, a), _lines_missing_from(a, b)
    if here and there:
        yield f"only a has the line `{here[0]}`, and only b has `{there[0]}`"


def _lines_missing_from(other: Report, report: Report) -> list[str]:
    known = {node.source.text for node in other.nodes if node.source}
    lines = [node.source.text for node in report.nodes if node.source and node.role == "op"]
    return [line for line in lines if line and line not in known] if any(known) else []


def _described(node: Node, otherwise: str) -> str:
    if node.role == "output":
        return f"`{node.call}`"
    if node.role != "op":
        return f"the {node.role} {node.call}"
    if node.source and node.source.expression:
        return f"`{expression(node)}` ({otherwise}, line {node.source.line})"
    return f"`{node.call}`"


def _types(node: Node) -> str:
    return ", ".join(map(str, node.expected))


def _names(nodes: list[Node]) -> str:
    return f"({', '.join(node.name for node in nodes)})"
