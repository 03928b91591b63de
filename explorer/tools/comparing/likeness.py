"""When two graphs' nodes can be the same op. Node names are no evidence: they shift."""

from collections.abc import Sequence

from explorer.report.model import Node
from explorer.report.shape import DATA_DEPENDENT, Dim, ValueType


def same_types(a: Sequence[ValueType], b: Sequence[ValueType]) -> bool:
    return len(a) == len(b) and all(map(_same_type, a, b))


def _same_type(a: ValueType, b: ValueType) -> bool:
    if a.dtype != b.dtype:
        return False
    if a.shape is None or b.shape is None:
        return True
    return len(a.shape) == len(b.shape) and all(map(_same_size, a.shape, b.shape))


def could_be_alike(a: ValueType, b: ValueType) -> bool:
    """For two kinds of graph, one of which may hold the example's size for a dynamic one."""
    if a.dtype != b.dtype or a.shape is None or b.shape is None:
        return a.dtype == b.dtype
    sizes = zip(a.shape, b.shape, strict=False)
    fit = all(x == y or not (isinstance(x, int) and isinstance(y, int)) for x, y in sizes)
    return fit and len(a.shape) == len(b.shape)


def _same_size(a: Dim, b: Dim) -> bool:
    # A tracer records a number where export records `?`, and each names its symbols as it likes.
    vague = bool({a, b} & {None, DATA_DEPENDENT})
    return a == b or vague or (isinstance(a, str) and isinstance(b, str))


def could_be_one(a: Node, b: Node) -> bool:
    """False when their types, or the places that made them, rule it out."""
    if not same_types(a.expected, b.expected):
        return False
    here, there = a.source, b.source
    if here is None or there is None:
        return True
    if here.expression and there.expression and here.expression != there.expression:
        return False
    return here.text == there.text if here.text and there.text else here.line == there.line


def expression(node: Node) -> str:
    return (node.source and node.source.expression) or node.call
